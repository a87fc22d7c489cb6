import unicodedata

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import example, given
from hypothesis import strategies as st
from toy import make_toy_pairs

from gnmt_tf import Vocabulary
from gnmt_tf.graph.rules.utf8 import decode_utf8, encode_utf8
from gnmt_tf.graph.wordpieces.detokenizer import GraphDetokenizer
from gnmt_tf.graph.wordpieces.tokenizer import GraphTokenizer
from gnmt_tf.text.attached_words import APOSTROPHES, OPENING_MARKS
from gnmt_tf.text.normalization import WHITE_SPACE, normalize
from gnmt_tf.text.special_tokens import END, PAD

RARE_PAIRS = [(f"{first}ed {first}at", f"{first}éd “{first}”") for first in "abcdefgh"]
MULTILINGUAL_PAIR = "東京の天気 Привет, мир 😀 <s> ▁x", "नमस्ते दुनिया “so” … 12345 </s>"
CORPUS = make_toy_pairs(300, seed=0) + RARE_PAIRS + [MULTILINGUAL_PAIR] * 20
FRAGMENTS = [
    word[:end] for pair in CORPUS[-1:] + CORPUS[:5] for line in pair for word in line.split() for end in (2, 9)
]
SEPARATORS = st.sampled_from(WHITE_SPACE) | st.sampled_from(OPENING_MARKS + APOSTROPHES)
TEXT = st.lists(st.text(max_size=4) | st.sampled_from(FRAGMENTS) | SEPARATORS, max_size=20).map("".join)


@pytest.fixture(scope="module", params=["wordpiece", "word", "character", "mixed"])
def vocabulary(request):
    return Vocabulary.learn(CORPUS, size=400, segmentation=request.param)


@pytest.fixture(scope="module")
def round_trip(vocabulary):
    """Lines -> their ids, and the bytes and origins that result if each piece attends to itself."""
    tokenize, detokenize = GraphTokenizer(vocabulary), GraphDetokenizer(vocabulary)

    @tf.function(input_signature=[tf.TensorSpec([None, None], tf.int32)], autograph=False)
    def run(text):
        source = tokenize(text)
        ids = tf.expand_dims(source.ids, 1)
        return source.ids, *detokenize(ids, tf.zeros_like(ids) + tf.range(tf.shape(ids)[2]), source, get_origins(text))

    return lambda *lines: run(to_model_input(lines))


def to_model_input(lines):
    rows = [f" {normalize(line)}\n".encode() for line in lines]
    return np.array(rows, f"S{max(map(len, rows)) + 1}").view(np.uint8).reshape(len(lines), -1).astype(np.int32)


def get_origins(text):
    return tf.zeros_like(text) + tf.range(tf.shape(text)[1])


def to_lines(data):
    return [row.removeprefix(" ") for row in bytes(data.numpy().tolist()).decode().split("\0")[1:-1]]


def get_piece_names(vocabulary, line):
    return " ".join(map(vocabulary.name, vocabulary.segment(line).numpy()))


def test_normalization_is_nfc_and_single_spaces():
    assert normalize("\t e\u0301 \u00a0a\u3000b\0 ﬁ²\u200d \r") == "é a b ﬁ²\u200d"


def test_normalization_keeps_a_single_no_break_space():
    assert normalize("\xa0«\u202fQuoi\xa0?\xa0\xa0»\xa0") == "«\u202fQuoi\xa0? »"


@given(st.text("a\u0301\u0316\u0344\u0f73\u0f71=\u0338\u1100\u1161", min_size=1, max_size=9), st.sampled_from("e="))
def test_long_run_of_combining_marks_is_normalized_like_any_text(unit, base):
    text = "x" * 5000 + base + unit * 150
    assert normalize(text) == unicodedata.normalize("NFC", text)


def test_learning_is_deterministic_and_respects_the_size(vocabulary, tmp_path):
    assert Vocabulary.learn(CORPUS, 400, vocabulary.segmentation) == vocabulary
    assert len(Vocabulary.learn(CORPUS, 270, vocabulary.segmentation)) == 270
    vocabulary.save(str(tmp_path / "vocabulary.json"))
    loaded = Vocabulary.load(str(tmp_path / "vocabulary.json"))
    assert (loaded, loaded.source_profile) == (vocabulary, vocabulary.source_profile)


def test_frequent_word_becomes_one_piece():
    assert " Straße" in Vocabulary.learn(CORPUS, size=2000).learned


@given(TEXT)
@example("<s> </s> <unk> <pad> [UNK] ▁ ▁x _ ## \\n")
def test_segmentation_is_lossless_and_produces_no_special_piece(vocabulary, text):
    *ids, last = vocabulary.segment([text]).to_list()[0]
    assert last == END
    assert not {END, PAD} & set(ids)
    if vocabulary.segmentation != "word":  # there, only the copy model restores a rare word
        assert vocabulary.rejoin(ids) == normalize(text)


def test_segment_takes_a_string_and_works_in_dataset_map(vocabulary):
    lines = ["red  dog.", "", "Strasse e\u0301 東京"]
    expected = vocabulary.segment(lines).to_list()
    assert [vocabulary.segment(line).numpy().tolist() for line in lines] == expected
    dataset = tf.data.Dataset.from_tensor_slices(lines)
    assert [ids.numpy().tolist() for ids in dataset.map(vocabulary.segment)] == expected
    assert [ids.to_list() for ids in dataset.batch(3).map(vocabulary.segment)] == [expected]


def test_only_whole_word_segmentations_call_python(vocabulary):
    graph = tf.function(vocabulary.segment).get_concrete_function(tf.TensorSpec([None], tf.string)).graph
    operation_types = {operation.type for operation in graph.get_operations()}
    expected = "PyFunc" if vocabulary.segmentation in ("word", "mixed") else "FastWordpieceTokenizeWithOffsets"
    assert operation_types & {"PyFunc", "FastWordpieceTokenizeWithOffsets"} == {expected}


@pytest.mark.parametrize("prefix", ['"', "„", "'", "(", "[", "(“", "a—", "a-", "«", '"‘', "¿"])
def test_word_after_an_opening_mark_has_the_pieces_that_it_has_after_a_space(prefix):
    vocabulary = Vocabulary.learn(CORPUS, 400)
    for word in "Straße", "Привет", "unseen":
        expected = vocabulary.encode([word])[0].tolist()
        assert vocabulary.encode([prefix + word])[0].tolist()[-len(expected) :] == expected


def test_stored_vocabulary_keeps_its_segmentation():
    stored = {"segmentation": "wordpiece", "pieces": [" We", "We"]}
    assert get_piece_names(Vocabulary.from_config(stored), "\"We don't") == "_ \" We _ d o n ' t </s>"
    marking = Vocabulary.from_config(stored | {"marks_attached_words": True})
    assert get_piece_names(marking, "\"We don't") == "_ \" <B> _We _ d o n ' t </s>"


def test_longest_piece_matches_first():
    vocabulary = Vocabulary((" a", " abc", "bd", "é"))
    pieces = [vocabulary.pieces[index] for index in vocabulary.segment("abc abdéü")]
    assert pieces == [b" abc", b" a", b"bd", "é".encode(), b"\xc3", b"\xbc", b"\n"]


def test_rare_words_are_abbreviated_or_spelled_as_in_the_paper():
    words = Vocabulary((" \t", " \tMi", " Jet", " makers"), "word")
    assert get_piece_names(words, "Jet makers, Miki (Jets“") == "_Jet _makers , _<UNK>Mi _<UNK> <UNK> <UNK> </s>"
    mixed = Vocabulary((" \vM", "\fi", "\fk", "\ri", " Jet"), "mixed")
    assert get_piece_names(mixed, "Jet Miki. Mo") == "_Jet _<B>M <M>i <M>k <E>i . _<B>M <E> o </s>"
    assert get_piece_names(Vocabulary.learn([("Jet é", "ü")], 300, "character"), "Jet é") == "_ J e t _ é </s>"


def test_words_that_occur_once_determine_the_replacement_pieces():
    pairs = [("the Miki", "the Mini"), ("the Maki", "the end")]
    assert Vocabulary.learn(pairs, 300, "word").learned == (" \t", " \tMi", " the")
    assert {" the", " \vM", "\fi", "\ri"} <= set(Vocabulary.learn(pairs, 300, "mixed").learned)


@given(st.lists(TEXT.filter(normalize), min_size=1, max_size=4))
@example(["".join(map(chr, range(256))), "a \x11", "~" * 1024])
@example(["a" + WHITE_SPACE + "b", "\u2010\u200b\xa1", "“so”… a-b ((x)) é"])
@example(["'a' isn’t ’b’ “’c («'é»)", "\xa0x—y-東-😀 --z\xa0", "-\u1fff -\u2010 -\u3001 -\uffff -¿"])
def test_tf_text_python_and_the_graph_give_the_same_ids_and_lose_nothing(vocabulary, round_trip, lines):
    ids, data, _ = round_trip(*lines)
    expected = tf.RaggedTensor.from_row_lengths(*vocabulary.encode(lines))
    assert vocabulary.segment(lines).to_list() == expected.to_list()
    assert ids.numpy().tolist() == expected.to_tensor().numpy().tolist()
    assert to_lines(data) == [normalize(line) for line in lines]


def test_each_byte_has_an_origin_in_the_word_that_it_attended_to(round_trip):
    text = " red (Xylophon) “é” big-dog".encode()
    origins = round_trip(text.decode())[2].numpy()[1:]
    for index in range(len(text)):
        assert origins[index] <= index
        assert b" " not in text[origins[index] + 1 : index + 1]


def test_copy_model_takes_the_attended_word_and_never_the_end():
    vocabulary, text = Vocabulary((" \t", " und"), "word"), to_model_input(["x", "Miki met Zoë"])
    ids = np.array([[[0, 0, 0, 256]], [[256, 257, 256, 256]]], np.int32)
    attended = np.array([[[0, 0, 0, 0]], [[2, 0, 0, 3]]], np.int32)
    data, _ = GraphDetokenizer(vocabulary)(ids, attended, GraphTokenizer(vocabulary)(tf.constant(text)), text)
    assert to_lines(data) == ["x", "Zoë und Miki Zoë"]


@given(st.text(min_size=1))
def test_utf8_in_the_graph_equals_pythons(text):
    codes, _ = decode_utf8(tf.constant(list(text.encode())))
    assert codes.numpy().tolist() == list(map(ord, text))
    assert bytes(encode_utf8(codes)[0].numpy().tolist()) == text.encode()


@pytest.mark.parametrize("data", [b"\xc3", b"\xe2\x82", b"\xc0\xaf", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xff"])
def test_invalid_utf8_becomes_the_replacement_character(data):
    assert decode_utf8(tf.constant(list(b"a" + data + b"b")))[0].numpy().tolist() == [ord("a"), 0xFFFD, ord("b")]
