"""What holds by construction: an int8 file with random weights, in the stock interpreter."""

import re
from collections import Counter
from dataclasses import replace
from xml.etree import ElementTree

import keras
import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from hypothesis import given
from hypothesis import strategies as st

from gnmt_tf import GNMT, Vocabulary, save_run
from gnmt_tf.export.export import export
from gnmt_tf.export.verification import VerificationResult

PAIRS = [
    (
        "We paid $5 or €60 (7%) for the 1,234.89 km <trip>.",
        "Wir zahlten 5 $ oder 60 € (7 %) für die 1.234,89 km <Reise>.",
    ),
    ("It is -3 at 10:30, \x01 said to \x02!", "Es ist -3 um 10:30, sagte \x01 zu \x02!"),
] * 30
WORDS = st.sampled_from(["We", "paid", "for", "the", "trip", "said", "it", "is"])
NUMBERS = st.one_of(
    st.from_regex(r"[$€£]?[1-9][0-9]{0,2}(,[0-9]{3})?(\.[0-9]{2})?", fullmatch=True),
    st.from_regex(r"-?[1-9][0-9]{0,8}(%| km| mg|°F)?", fullmatch=True),
    st.sampled_from(["10-20", "2027-01-06", "1.2.30", "14:30", "+44 20 7946 0958"]),
)
SPANS = st.sampled_from(
    [
        "https://a.example/b?c=d",
        "s3://x/y.txt",
        "a.b@example.org",
        "/usr/bin",
        "%s",
        "{name}",
        "`a  b`",
        "😀",
        "Łukasz",
        "Привет",
    ]
)


@pytest.fixture(scope="module")
def translate(tmp_path_factory):
    directory = tmp_path_factory.mktemp("random")
    vocabulary = Vocabulary.learn(PAIRS, 300)
    vocabulary = vocabulary.with_source_profile(replace(vocabulary.source_profile, max_sentence_bytes=200))
    keras.utils.set_random_seed(0)
    model, rng = GNMT(len(vocabulary), width=8, attention_width=4, encoder_layers=2), np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign(rng.normal(0, 1, weight.shape))
    # It favours the pieces that could do harm: sentinels, digits, signs, markup and broken UTF-8.
    harmful = np.isin(np.arange(len(vocabulary)), list(b"\x01\x02\x03015$-,.%(<>/ \xc3\xa4"))
    model.output_projection.bias.assign(3.0 * harmful)
    save_run(directory / "run", model, vocabulary, PAIRS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gnmt_tf.export.export.compare_translators", lambda *_: VerificationResult(0, 0, 0))
        export(directory / "run", directory / "model.tflite", overrides={"search.beam_size": 2})
    runner = Interpreter(str(directory / "model.tflite")).get_signature_runner("translate")

    def translate(text):
        data = text if isinstance(text, bytes) else text.encode()
        outputs = runner(text=np.array([data], "S1024").view(np.uint8)[np.newaxis])
        return outputs["text"].tobytes().rstrip(b"\0").decode()

    return translate


def find_numbers(text):
    """Return each number's sign, digit groups and unit, in a form that ignores localized separators."""
    pattern = r"((?<![\w.,/-])-|\+)?([$€£] ?)?(\d+(?:[-.,:]\d+|(?<=\+44) 20 7946 0958)*)(%| km\b| mg\b|°F)?"
    return Counter(
        (sign, currency, tuple(re.split("[.,]", digits)), unit)
        for sign, currency, digits, unit in re.findall(pattern, text)
    )


@given(st.lists(st.tuples(WORDS, NUMBERS), min_size=1, max_size=10))
def test_no_number_changes(translate, items):
    text = " ".join(f"{word} {number}" for word, number in items) + " today."
    assert find_numbers(translate(text)) == find_numbers(text)


@given(st.lists(st.tuples(WORDS, SPANS), min_size=1, max_size=12))
def test_each_protected_span_is_copied_once(translate, items):
    output = translate(" ".join(f"{word} {span}" for word, span in items) + ".")
    assert {span: output.count(span) for _, span in items} == Counter(span for _, span in items)


def wrap(children):
    pairs = st.sampled_from([("<b>", "</b>"), ("<i>", "</i>"), ('<a href="x">', "</a>"), ("(", ")"), ("", "")])
    return st.builds(lambda pair, items: pair[0] + " ".join(items) + pair[1], pairs, st.lists(children, max_size=3))


def describe_tree(text):
    root = ElementTree.fromstring("<r>" + text.replace("(", "<p>").replace(")", "</p>") + "</r>")

    def describe(element):
        return element.tag, sorted(map(describe, element))

    return describe(root)


@given(st.recursive(WORDS | st.just("it. We"), wrap, max_leaves=12))
def test_tags_and_brackets_stay_nested(translate, text):
    assert describe_tree(translate(f"We {text}")) == describe_tree(text)


@given(st.binary(max_size=40) | st.text(max_size=40).map(str.encode) | st.lists(SPANS | NUMBERS | WORDS).map("".join))
def test_any_input_gives_valid_utf8(translate, data):
    assert "\x01" not in translate(data)  # decoding the output would raise


@given(WORDS)
def test_word_gives_a_result(translate, word):
    assert any(map(str.isalnum, translate(word)))


@pytest.mark.parametrize("unit", ["a", "1 ", "a. ", "(a", "<b>a", "`", "\n", "😀", "a %s ", "\u0301"])
def test_full_input_of_one_unit_is_handled(translate, unit):
    count = 1023 // len(unit.encode())
    output, marker = translate(unit * count), unit.strip("a. ")
    assert output.count(marker) == count if marker else any(map(str.isalnum, output))
