import re
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest
import sacrebleu
from shared_traces import install_shared_traces
from toy import compute_accuracy

from gnmt_tf import Translator, UserError
from gnmt_tf.cli import main
from gnmt_tf.inference.backends.base import BackendHypothesis
from gnmt_tf.inference.translator import BUNDLED_MODEL
from gnmt_tf.limits import INPUT_BYTES, MAX_LINE_CHARACTERS


class EchoBackend:
    beam_size = 1

    def __init__(self, *, has_text_rules):
        self.description, self.inputs = {"familiarity": {"text_rules": True}} if has_text_rules else {}, []

    def search(self, sentences, beam_size, n_best):
        self.inputs += sentences
        return [BackendHypothesis(text, -1.0, False, np.arange(len(text.encode()))) for text in sentences]


@pytest.fixture(params=["toy_run", "toy_saved_model", "toy_tflite"], scope="module")
def translator(request):
    path = request.getfixturevalue(request.param)
    with pytest.MonkeyPatch.context() as patch:
        install_shared_traces(patch.setattr)
        return Translator.load(path)


def test_lines_come_back_in_order(translator, unseen_pairs):
    pairs = [("", ""), *unseen_pairs, (" \t", " \t"), *unseen_pairs[:3]]
    assert compute_accuracy(translator.translate([source for source, _ in pairs]), pairs) >= 0.95
    assert translator.translate([]) == []


def test_n_best_list_is_distinct_and_ranked(translator):
    (hypotheses,) = translator.search(["big red dog."], beam_size=7, n_best=5)
    assert hypotheses[0].text == "Hund rot groß!"
    assert len({hypothesis.text for hypothesis in hypotheses}) == 5
    assert hypotheses == sorted(hypotheses, key=lambda hypothesis: -hypothesis.score)
    assert translator.translate(["big red dog."], beam_size=1) == ["Hund rot groß!"]


def test_threads_can_share_a_translator(translator, unseen_pairs):
    sources = [source for source, _ in unseen_pairs[:20]]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda line: translator.translate([line])[0], sources))
    assert results == translator.translate(sources)


def test_paragraph_is_translated_whole_and_aligned(translator):
    ((best,),) = translator.align(["  - big red dog. old 😀 <b>green</b> cat.\tBLUE TREE. red me@example.org cat.\n"])
    assert best.text == "  - Hund rot groß! Katze <b>grün</b> alt 😀!\tBAUM BLAU! Katze me@example.org rot!\n"
    assert best.alignment == list(zip([0, 3, 2, 1, 7, 6, 4, 5, 9, 8, 12, 11, 10], range(13), strict=True))


def test_glossary_option_forces_a_term(toy_tflite, tmp_path, capsys):
    (tmp_path / "terms.tsv").write_text("green\tsmaragd\n")
    assert main(["translate", "old green cat.", f"--model={toy_tflite}", f"--glossary={tmp_path / 'terms.tsv'}"]) == 0
    assert capsys.readouterr().out == "Katze smaragd alt!\n"


def test_file_that_is_not_a_model_is_rejected(toy_tflite, tmp_path):
    content = toy_tflite.read_bytes()
    for name, corrupt in {"empty": b"", "text": b"not a model at all", "cut": content[: len(content) // 2]}.items():
        (tmp_path / name).write_bytes(corrupt)
    for path in [*tmp_path.iterdir(), tmp_path, tmp_path / "missing"]:
        with pytest.raises(UserError, match=path.name):
            Translator.load(path)


def test_oversize_line_is_cut_between_sentences_and_never_inside_a_span():
    sentences = [
        f"Dr. No{'o' * index} paid 1 250 € at <a title='Yes. No'>https://a.b/c.D</a> today." for index in range(40)
    ]
    backend = EchoBackend(has_text_rules=True)
    assert Translator(backend).translate([" ".join(sentences)]) == [" ".join(sentences)]
    assert all(chunk.startswith("Dr. No") and chunk.endswith("today.") for chunk in backend.inputs)
    assert max(len(chunk.encode()) for chunk in backend.inputs) < INPUT_BYTES


def test_export_without_text_rules_gets_one_sentence_at_a_time():
    backend = EchoBackend(has_text_rules=False)
    sentences = ["Mr. Smith paid $3.50.", '"Really?"', "go on.", "It rains.", "你好。", "Yes!"]
    line = "{} {} {} {}{}{}".format(*sentences).replace("rains.你", "rains. 你")
    assert Translator(backend).translate([line]) == [line]
    assert sorted(backend.inputs, key=line.find) == sentences
    with pytest.raises(UserError, match="Export the model's run again"):
        Translator(backend).translate([line], glossary={"a": "b"})


def test_n_best_list_of_several_chunks_equals_exhaustive_search():
    scores = {"Aa.": [-1, -1.5, -4], "Bb.": [-2, -5, -5.25], "Cc.": [-0.5, -0.625, -0.75], "Dd.": [-1, -9, -10]}
    backend = EchoBackend(has_text_rules=False)
    backend.search = lambda sentences, beam_size, n_best: [
        BackendHypothesis(f"{text}{rank}", score, False, None)
        for text in sentences
        for rank, score in enumerate(scores[text])
    ]
    (hypotheses,) = Translator(backend).search([" ".join(scores)], n_best=3)
    assert [hypothesis.score for hypothesis in hypotheses] == sorted(map(sum, product(*scores.values())))[:-4:-1]
    assert hypotheses[1].text == "Aa.0 Bb.0 Cc.1 Dd.0"


def test_line_past_the_limit_is_rejected():
    with pytest.raises(UserError, match="Line 2 has more than"):
        Translator(EchoBackend(has_text_rules=True)).translate(["", "a" * (MAX_LINE_CHARACTERS + 1)])


@pytest.mark.parametrize(
    "unit", ["Ab cd. ", "a", "1. ", "1", "a.b", "a 😀 ", "\u0301\u0316", '"(', "www.", "語。", "<a ", " "]
)
def test_huge_line_is_lossless_and_takes_linear_time(unit):
    line, start_time = "é@ " + unit * (100_000 // len(unit)), time.process_time()
    (output,) = Translator(EchoBackend(has_text_rules=True)).translate([line])
    assert time.process_time() - start_time < 10  # about a second; minutes if it were quadratic
    assert output.replace(" ", "") == line.replace(" ", "")


def test_bundled_model_is_small_and_close_to_reference_translations():
    assert BUNDLED_MODEL.stat().st_size <= 17_000_000
    pairs = {
        "The house is small.": "Das Haus ist klein.",
        "I have two cats.": "Ich habe zwei Katzen.",
        "He is sixty-eight years old.": "Er ist achtundsechzig Jahre alt.",
        "We have forty-seven books.": "Wir haben siebenundvierzig Bücher.",
        "Forty-two people came.": "Zweiundvierzig Leute kamen.",
        "The screen is 27 inches wide.": "Der Bildschirm ist 27 Zoll breit.",
    }
    # The untranslated sources score below 15.
    assert sacrebleu.corpus_chrf(Translator.load().translate(pairs), [list(pairs.values())]).score > 60


@pytest.mark.parametrize("word", ["very", "Monday"])
def test_bundled_model_does_not_expand_a_single_word_into_a_sentence(word):
    (translation,) = Translator.load().translate([word])
    assert translation.lower() != word.lower()
    assert re.fullmatch(r"\w+( \w+)?", translation)


@pytest.mark.parametrize(("source", "number"), [("She walked 300 yards.", "300"), ("It is 27 inches wide.", "27")])
def test_bundled_model_keeps_numbers_and_converts_no_unit(source, number):
    (translation,) = Translator.load().translate([source])
    assert re.findall(r"\d+", translation) == [number]
    assert not re.search(r"(?i)meter|\b[ck]?m\b", translation)
