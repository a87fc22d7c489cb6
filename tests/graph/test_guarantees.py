"""What holds by construction: an int8 file with random weights, and the bundled one, in the stock interpreter."""

import re
from collections import Counter
from dataclasses import replace
from xml.etree import ElementTree

import keras
import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from hypothesis import given, settings
from hypothesis import strategies as st

from gnmt_tf import GNMT, Vocabulary, save_run
from gnmt_tf.export.export import export
from gnmt_tf.export.verification import VerificationResult
from gnmt_tf.inference.translator import BUNDLED_MODEL

# The source has a decimal comma, unlike that of the bundled model.
PAIRS = [
    (
        "We paid $5 or €60 (7%) for the 1.234,89 km <trip>.",
        "Wir zahlten 5 $ oder 60 € (7 %) für die 1,234.89 km <Reise>.",
    ),
    ("It is -3 at 10:30, \x01 said to \x02!", "Es ist -3 um 10:30, sagte \x01 zu \x02!"),
] * 30
WORDS = st.sampled_from(["We", "paid", "for", "the", "trip", "said", "it", "is"])
AMOUNTS = st.builds(
    lambda template, number: template.format(number),
    st.sampled_from(["{}", "{}", "${}", "£{}", "-{}", "{}%", "{} km", "{} mAh", "{}°F"]),
    st.integers(0, 9999).map(str)
    | st.integers(1, 10**9).map("{:,}".format)
    | st.floats(0, 10**5).map("{:,.2f}".format),
)
IDENTIFIERS = st.builds(str.join, st.sampled_from(".:/"), st.lists(st.integers(0, 99).map(str), min_size=3, max_size=4))
PARTS = st.sampled_from(["app", "home", "is", "x", "Test"])
SPANS = st.one_of(
    st.builds("{}{}{}".format, PARTS, st.sampled_from("_/\\=@:#+|%$*^~7"), PARTS),
    st.builds("{}.{}".format, PARTS, PARTS.map(str.lower)),
    st.builds("{}Name".format, PARTS.map(str.lower)),
    st.builds(str.format, st.sampled_from(["-{}", "--{}", ".{}", "%{}%", "[[{}]]", "__{}__", "{{{}}}", "⌘{}"]), PARTS),
    st.builds("{} {} Street".format, st.integers(1, 999), st.sampled_from(["King", "Old Lake"])),
    st.uuids().map(str),
    st.sampled_from(["https://a.example/b?c=d", "a.b@example.org", "%s", "`a  b`", "😀", "1️⃣", "Łukasz", "Привет"]),
)
SEPARATOR_SWAP = str.maketrans(".,", ",.")
few_examples = settings(max_examples=30)


def export_random_model(directory):
    vocabulary = Vocabulary.learn(PAIRS, 300)
    vocabulary = vocabulary.with_source_profile(replace(vocabulary.source_profile, max_sentence_bytes=200))
    keras.utils.set_random_seed(0)
    model, rng = GNMT(len(vocabulary), width=8, attention_width=4, encoder_layers=2), np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign(rng.normal(0, 1, weight.shape))
    # It favours the pieces that could do harm: sentinels, digits, signs, markup and broken UTF-8.
    harmful = np.isin(np.arange(len(vocabulary)), list(b'\x01\x02\x03015$-,.%(<>"/ \xc3\xa4'))
    model.output_projection.bias.assign(3.0 * harmful)
    save_run(directory / "run", model, vocabulary, PAIRS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gnmt_tf.export.export.compare_translators", lambda *_: VerificationResult(0, 0, 0))
        export(directory / "run", directory / "model.tflite", overrides={"search.beam_size": 2})
    return directory / "model.tflite"


@pytest.fixture(scope="module", params=["random", "bundled"])
def translate(request, tmp_path_factory):
    path = BUNDLED_MODEL if request.param == "bundled" else export_random_model(tmp_path_factory.mktemp("random"))
    runner = Interpreter(str(path)).get_signature_runner("translate")

    def translate(text):
        data = text if isinstance(text, bytes) else text.encode()
        outputs = runner(text=np.array([data], "S1024").view(np.uint8)[np.newaxis])
        return outputs["text"].tobytes().rstrip(b"\0").decode()

    translate.has_decimal_comma = request.param == "random"
    return translate


@few_examples
@given(st.lists(st.tuples(WORDS, AMOUNTS | IDENTIFIERS), min_size=1, max_size=10))
def test_amounts_are_converted_and_other_numbers_copied(translate, items):
    numbers = [number for _, number in items]
    expected = [
        text if re.fullmatch(r"\d+([.:/]\d+){2,}", text) else text.translate(SEPARATOR_SWAP) for text in numbers
    ]
    if translate.has_decimal_comma:
        numbers, expected = expected, numbers
    output = translate(" ".join(f"{word.lower()} {text}" for (word, _), text in zip(items, numbers, strict=True)) + ".")
    pattern = r"(?:(?<![\w.,/-])-|[$£])?\d+(?:[.,:/]\d+)*(?:%| km\b| mAh\b|°F)?"
    assert Counter(re.findall(pattern, output)) == Counter(expected)


@few_examples
@given(st.lists(st.tuples(WORDS, SPANS), min_size=1, max_size=12))
def test_each_protected_span_is_copied_once(translate, items):
    text = " ".join(f"{word} {span}" for word, span in items) + "."
    output = translate(text)
    assert [output.count(span) for _, span in items] == [text.count(span) for _, span in items]


def wrap(children):
    pairs = st.sampled_from(
        [("<b>", "</b>"), ("<i>", "</i>"), ('<a href="x">', "</a>"), ("(", ")"), ("“", "”"), ("", "")]
    )
    return st.builds(lambda pair, items: pair[0] + " ".join(items) + pair[1], pairs, st.lists(children, max_size=3))


MARK_TAGS = {"(": "<p>", ")": "</p>", "“": "<q>", "”": "</q>"}


def describe_tree(text):
    root = ElementTree.fromstring("<r>" + text.translate(str.maketrans(MARK_TAGS)) + "</r>")

    def describe(element):
        return element.tag, sorted(map(describe, element))

    return describe(root)


@few_examples
@given(st.recursive(WORDS | st.just("it. We"), wrap, max_leaves=12))
def test_tags_brackets_and_quotation_marks_stay_nested(translate, text):
    assert describe_tree(translate(f"We {text}")) == describe_tree(text)


@few_examples
@given(st.binary(max_size=40) | st.text(max_size=40).map(str.encode) | st.lists(SPANS | AMOUNTS | WORDS).map("".join))
def test_any_input_gives_valid_utf8(translate, data):
    assert "\x01" not in translate(data)  # decoding the output would raise


@few_examples
@given(
    st.lists(st.tuples(st.lists(WORDS, min_size=1, max_size=3), st.sampled_from(["...", "…"])), min_size=1, max_size=4)
)
def test_each_ellipsis_follows_a_translation(translate, sentences):
    output = translate(" ".join(" ".join(words) + mark for words, mark in sentences))
    assert re.fullmatch(" ".join(f".*\\w.*{re.escape(mark)}" for _, mark in sentences), output)


@given(WORDS)
def test_word_gives_a_result(translate, word):
    assert any(map(str.isalnum, translate(word)))


@pytest.mark.parametrize("translate", ["random"], indirect=True)
@pytest.mark.parametrize("unit", ["a", "1 ", "a. ", "(a", "<b>a", "`", "\n", "😀", "a %s ", "\u0301"])
def test_full_input_of_one_unit_is_handled(translate, unit):
    count = 1023 // len(unit.encode())
    output, marker = translate(unit * count), unit.strip("a. ")
    assert output.count(marker) == count if marker else any(map(str.isalnum, output))
