import shutil

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from toy import compute_accuracy, make_toy_pairs, write_pairs

from gnmt_tf import GNMT, Scorer, Translator, UserError
from gnmt_tf.config import load_settings
from gnmt_tf.data.corpus import Corpus
from gnmt_tf.inference.backends.tflite_file import update_checksum
from gnmt_tf.inference.embedded_run import EmbeddedRun
from gnmt_tf.quantization import pack_nibbles, quantize_matrix
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.text.lexicon import Lexicon
from gnmt_tf.text.vocabulary import Vocabulary
from gnmt_tf.training.train import train
from gnmt_tf.training.warm_start import WarmStart, merge_lexicons


def change_punctuation(pairs):
    return [(source, target.replace("!", ".")) for source, target in pairs]


@pytest.fixture
def new_corpus(tmp_path):
    source, target = write_pairs(tmp_path, change_punctuation(make_toy_pairs(400, seed=5)))
    return Corpus([source], [target])


def make_settings(*overrides):
    return load_settings(None, ["training.batch_pieces=256", *overrides])


@pytest.mark.usefixtures("shared_traces")
@pytest.mark.slow
def test_init_from_fine_tunes_without_modifying_parent(toy_run, new_corpus, unseen_pairs, tmp_path):
    expected_mtimes = {path: path.stat().st_mtime_ns for path in toy_run.rglob("*")}
    settings = make_settings("training.max_steps=120", "model.label_smoothing=0")
    train(settings, new_corpus, None, tmp_path / "run", init_from=toy_run)
    assert expected_mtimes == {path: path.stat().st_mtime_ns for path in toy_run.rglob("*")}
    parent, child = RunDirectory.open(toy_run), RunDirectory.open(tmp_path / "run")
    assert (child.load_vocabulary(), child.load_settings().search) == (
        parent.load_vocabulary(),
        parent.load_settings().search,
    )
    assert child.load_settings().training.initial_delta == 1
    assert child.load_settings().training.learning_rate < parent.load_settings().training.learning_rate
    translations = Translator.load(child.path).translate(source for source, _ in unseen_pairs)
    assert (
        compute_accuracy(translations, change_punctuation(unseen_pairs)) > 0.8
    )  # unreachable in 120 steps from scratch

    other_parent = shutil.copytree(child.path, tmp_path / "other")
    with pytest.raises(UserError, match="did not start from"):
        train(settings, new_corpus, None, child.path, init_from=other_parent)


def test_initial_weights_remain_best_until_early_stop(toy_run, new_corpus, fake_backend, tmp_path, capsys):
    fake_backend.bleu_by_step = {0: 50, 3: 40, 6: 45}
    settings = make_settings("training.patience=2", "training.dev_interval=3")
    for _ in range(2):
        train(settings, new_corpus, None, tmp_path / "run", init_from=toy_run, validate_initial_weights=True)
    assert "has finished its 6 steps. Raise training.patience" in capsys.readouterr().err
    run = RunDirectory.open(tmp_path / "run")
    assert run.load_metadata().dev_scores == [(0, 50), (3, 40), (6, 45)]
    assert run.model_path.read_text() == "0"


def test_vocabulary_from_shares_only_vocabulary(toy_run, new_corpus, fake_backend, tmp_path):
    train(
        make_settings("training.max_steps=1", "model.width=8"),
        new_corpus,
        None,
        tmp_path / "run",
        vocabulary_from=toy_run,
    )
    first, member = RunDirectory.open(toy_run), RunDirectory.open(tmp_path / "run")
    assert member.load_vocabulary() == first.load_vocabulary()
    assert member.load_settings().model.width == 8
    assert member.load_settings().training.seed != first.load_settings().training.seed


@pytest.mark.parametrize(
    ("option", "setting"), [("init_from", "model.width=32"), ("vocabulary_from", "text.vocabulary_size=999")]
)
def test_conflicting_settings_are_rejected(toy_run, new_corpus, tmp_path, option, setting):
    with pytest.raises(UserError, match=setting.replace("=", r" is \d+, not ")):
        train(make_settings(setting), new_corpus, None, tmp_path / "run", **{option: toy_run})
    assert not (tmp_path / "run").exists()
    with pytest.raises(UserError, match="is only read"):
        train(make_settings(), new_corpus, None, toy_run, **{option: toy_run})


@pytest.mark.slow
def test_grown_run_starts_as_its_parent(toy_run, unseen_pairs, tmp_path):
    source, target = write_pairs(tmp_path, make_toy_pairs(100, seed=5) + [("xylophone", "Xylophon")] * 3)
    sizes = ["model.width=64", "model.encoder_layers=3", "model.attention_width=20", "text.vocabulary_size=999"]
    settings = make_settings(*sizes, "training.max_steps=1", "training.learning_rate=1e-9", "text.clean=false")
    train(settings, Corpus([source], [target]), None, tmp_path / "run", init_from=toy_run)
    parent, grown = (RunDirectory.open(path).load_vocabulary().learned for path in (toy_run, tmp_path / "run"))
    assert grown[: len(parent)] == parent
    assert " Xylophon" in grown[len(parent) :]
    expected, actual = (Scorer.load(path).score(unseen_pairs) for path in (toy_run, tmp_path / "run"))
    np.testing.assert_allclose(actual, expected, atol=0.5)  # the new pieces take a little probability


def test_grown_run_has_the_learning_rate_of_a_new_one(toy_run, new_corpus, fake_backend, tmp_path):
    train(
        make_settings("training.max_steps=1", "model.width=250"), new_corpus, None, tmp_path / "run", init_from=toy_run
    )
    assert RunDirectory.open(tmp_path / "run").load_settings().training.learning_rate == 1 / 250


def test_new_layer_without_a_residual_connection_is_rejected(tmp_path):
    parent = WarmStart(tmp_path, True, make_settings("model.residuals_from=4"), Vocabulary(()))
    assert parent.inherit_settings(make_settings("model.encoder_layers=4")).model.encoder_layers == 4
    with pytest.raises(UserError, match=r"model.decoder_layers=4 adds a layer .* no residual connection"):
        parent.inherit_settings(make_settings("model.decoder_layers=4"))


@pytest.mark.usefixtures("shared_traces")
@pytest.mark.slow
def test_model_recovered_from_export_reproduces_it(toy_run, toy_tflite, unseen_pairs):
    parent, exported = (WarmStart.from_options(path, None, toy_run / "new") for path in (toy_run, toy_tflite))
    assert exported.vocabulary.get_config() == parent.vocabulary.get_config()
    assert exported.inherit_settings(make_settings()) == parent.inherit_settings(make_settings())
    np.testing.assert_equal(exported.load_lexicon(), parent.load_lexicon())
    for actual, expected in zip(exported.load_weights(), parent.load_weights(), strict=True):
        max_error = np.abs(expected).max(axis=1, keepdims=True) / 253 if expected.ndim == 2 else 0  # half an int8 step
        assert actual.dtype == np.float32
        assert np.all(np.abs(actual - expected) <= max_error)
    model = GNMT(vocabulary=exported.vocabulary, **exported.settings.model.model_dump())
    model.set_weights(exported.load_weights())
    sources = [source for source, _ in unseen_pairs]
    assert model.generate(sources) == Translator.load(toy_tflite).translate(sources)


@pytest.mark.parametrize("precision", ["float32", "int8", "int4"])
def test_embedded_run_reuses_the_arrays_of_the_graph(precision):
    kernel, bias = np.array([[7, -7, 3, -1], [-14, 2, 0, 14]], np.float32), np.array([5, 6], np.float32)
    values, scales = quantize_matrix(kernel, precision)
    values = pack_nibbles(values) if precision == "int4" else values
    tensor = schema.TensorT(buffer=1, quantization=schema.QuantizationParametersT(scale=scales))
    buffers = [schema.BufferT(), schema.BufferT(data=values.view(np.uint8).ravel())]
    model = schema.ModelT(subgraphs=[schema.SubGraphT(tensors=[tensor])], buffers=buffers)
    entry = EmbeddedRun(make_settings(), Vocabulary((" a",)), None, [kernel, bias]).encode(model, precision, {0})
    assert [buffer.data.tobytes() for buffer in model.buffers[2:]] == [bias.tobytes()]
    recovered = EmbeddedRun.decode(entry, model)
    np.testing.assert_allclose(recovered.weights[0], kernel, atol=14 / 254 if precision == "int8" else 0)


def test_run_starts_from_bundled_model_and_resumes(toy_tflite, new_corpus, fake_backend, tmp_path, monkeypatch):
    monkeypatch.setattr("gnmt_tf.training.warm_start.BUNDLED_MODEL", toy_tflite)
    monkeypatch.chdir(tmp_path)
    for step_count in 1, 2:
        train(make_settings(f"training.max_steps={step_count}"), new_corpus, None, "run", init_from="bundled")
    run, exported = RunDirectory.open("run"), EmbeddedRun.load(toy_tflite)
    assert (run.load_vocabulary(), run.load_settings().model) == (exported.vocabulary, exported.settings.model)
    assert set(run.load_lexicon().common_ids) >= set(exported.lexicon.common_ids)
    with pytest.raises(UserError, match="did not start from"):
        train(make_settings(), new_corpus, None, "run", vocabulary_from="bundled")


def test_export_without_embedded_run_is_rejected(toy_tflite, new_corpus, tmp_path):
    content = bytearray(toy_tflite.read_bytes().replace(b"gnmt_run\0", b"gnmt_old\0"))
    update_checksum(content)
    (tmp_path / "old.tflite").write_bytes(content)
    with pytest.raises(UserError, match=r"old.tflite was exported by gnmt 0.3 or earlier.*export that run again"):
        train(make_settings(), new_corpus, None, tmp_path / "run", init_from=tmp_path / "old.tflite")
    assert not (tmp_path / "run").exists()


def test_merged_lexicon_is_union_without_duplicates():
    first = Lexicon(np.array([0, 10, 3]), np.array([[0, 0], [4, 5], [6, 0]]))
    second = Lexicon(np.array([0, 10, 4]), np.array([[0, 0], [5, 7], [3, 0]]))
    merged = merge_lexicons(first, second)
    assert merged.common_ids.tolist() == [0, 10, 3, 4]
    assert merged.candidate_ids.tolist() == [[0, 0], [7, 5], [6, 0]]
