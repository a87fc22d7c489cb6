import json
import shutil

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import softmax
from toy import write_pairs

from gnmt_tf import GNMT, Scorer, Translator, UserError, Vocabulary
from gnmt_tf.cli import main
from gnmt_tf.config import SearchSettings
from gnmt_tf.graph.translation import TranslationGraph
from gnmt_tf.inference.translator import BUNDLED_MODEL
from gnmt_tf.model import decoder
from gnmt_tf.model.saving import load_model, save_model
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.text.special_tokens import END

pytestmark = pytest.mark.usefixtures("shared_traces")

PAIRS = [("big red dog.", "Hund rot groß!"), ("old cat.", "Baum Baum Baum grün"), ("", "Haus"), ("tree", "")]


@pytest.fixture(scope="module")
def vocabulary(toy_run):
    return RunDirectory.open(toy_run).load_vocabulary()


@pytest.fixture(scope="module")
def runs(toy_run, vocabulary, tmp_path_factory):
    """The trained run, and an untrained member with another architecture."""
    other = RunDirectory(shutil.copytree(toy_run, tmp_path_factory.mktemp("member") / "run"))
    with other.replace_model(score=None) as path:
        save_model(GNMT(len(vocabulary), width=16, attention_width=8, encoder_layers=2, decoder_layers=3), path)
    return [toy_run, other.path]


@pytest.fixture(scope="module")
def models(runs):
    return [load_model(run / "model.keras") for run in runs]


@pytest.fixture(scope="module")
def ensemble_hypothesis(runs):
    ((best,),) = Translator.load(runs).search(["big red dog."])
    return best


def compute_log_probability(models, vocabulary, pair):
    """Return the log of the models' mean probability, from their own logits, and the target's piece count."""
    source, target = map(np.array, vocabulary.segment(list(pair)).to_list())
    probabilities = [softmax(model((source[None], target[None]))[0], axis=1) for model in models]
    return np.log(np.mean(probabilities, axis=0)[np.arange(len(target)), target]).sum(), len(target)


@pytest.mark.parametrize("member_count", [1, 2])
def test_score_command_prints_log_probabilities_and_perplexity(
    runs, models, vocabulary, member_count, tmp_path, capsys
):
    source, target = write_pairs(tmp_path, PAIRS)
    options = [f"--model={run}" for run in runs[:member_count]]
    assert main(["score", *options, f"--source={source}", f"--target={target}", "--json"]) == 0
    *scores, corpus = map(json.loads, capsys.readouterr().out.splitlines())
    expected = [compute_log_probability(models[:member_count], vocabulary, pair) for pair in PAIRS]
    totals, piece_counts = zip(*expected, strict=True)
    assert [score["log_probability"] for score in scores] == pytest.approx(totals, abs=1e-3)
    assert [score["pieces"] for score in scores] == list(piece_counts)
    assert corpus["perplexity"] == pytest.approx(np.exp(-sum(totals) / sum(piece_counts)), rel=1e-3)


@pytest.mark.parametrize(("member_count", "project_once_width"), [(1, 512), (2, 1)])
def test_forced_decoding_reproduces_beam_scores(models, vocabulary, member_count, project_once_width, monkeypatch):
    monkeypatch.setattr(decoder, "PROJECT_ONCE_WIDTH", project_once_width)
    scorer = Scorer(models[:member_count], vocabulary)
    sources = vocabulary.segment(["big red dog.", "old cat."])
    graph = TranslationGraph(models[:member_count], vocabulary, SearchSettings(alpha=0.6))
    results = graph.search(sources.to_tensor(), tf.constant(3), tf.constant(3))
    for source, rows, scores in zip(sources.to_list(), results.ids.numpy(), results.scores.numpy(), strict=True):
        rescored = scorer.score_pieces([source] * 3, [[*np.trim_zeros(ids, "f"), END] for ids in rows])
        assert [total / ((5 + count) / 6) ** 0.6 for total, count in rescored] == pytest.approx(scores, abs=1e-3)


@pytest.mark.slow
def test_translator_averages_the_probabilities_of_all_members(runs, models, vocabulary, ensemble_hypothesis):
    total, piece_count = compute_log_probability(models, vocabulary, PAIRS[0])
    first_member_total, _ = compute_log_probability(models[:1], vocabulary, PAIRS[0])
    assert total < first_member_total - 2  # the untrained member halves each probability
    expected_score = total / ((5 + piece_count) / 6) ** RunDirectory.open(runs[0]).load_settings().search.alpha
    assert ensemble_hypothesis.text == PAIRS[0][1]
    # The run's coverage penalty lowers the score further.
    assert expected_score - 0.5 < ensemble_hypothesis.score <= expected_score + 1e-3


@pytest.mark.parametrize("format", ["tflite", "saved-model"])
@pytest.mark.slow
def test_ensemble_exports_as_one_model(runs, ensemble_hypothesis, tmp_path, format):
    path, options = tmp_path / "model", ["--format", format, "--set", "search.shortlist=false"]
    assert main(["export", *map(str, runs), "--output", str(path), *options]) == 0
    ((exported,),) = Translator.load(path).search(["big red dog."])
    assert exported.text == ensemble_hypothesis.text
    assert exported.score == pytest.approx(ensemble_hypothesis.score, abs=0.05)


@pytest.mark.parametrize("load", [Translator.load, Scorer.load])
def test_exports_and_different_vocabularies_are_rejected_as_members(toy_run, vocabulary, tmp_path, load):
    other = RunDirectory(shutil.copytree(toy_run, tmp_path / "run"))
    other.save_vocabulary(Vocabulary(vocabulary.learned[::-1]))
    with pytest.raises(UserError, match=r"different vocabularies.*--vocabulary-from"):
        load([toy_run, other.path])
    with pytest.raises(UserError, match="not a run directory"):
        load([toy_run, BUNDLED_MODEL])
