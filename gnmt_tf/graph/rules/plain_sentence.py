"""Recognizes an input of one sentence that no text rule changes, and a translation that none changes.

These tests are sufficient conditions, so that the rules' operators are neither prepared nor run for such text.
"""

import string
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from gnmt_tf.graph.ops import cast_to_int32, gather_from_table, get_length, sum_segments
from gnmt_tf.graph.rules.normalizer import Normalizer
from gnmt_tf.graph.rules.paragraph_assembly import SearchResults
from gnmt_tf.graph.rules.prepared_source import PreparedSource, Sentences, Spans
from gnmt_tf.graph.rules.word_table import WordTable
from gnmt_tf.limits import OUTPUT_BYTES
from gnmt_tf.text.rules import character_classes as classes
from gnmt_tf.text.rules.source_profile import SourceProfile
from gnmt_tf.text.rules.word_statistics import WordFlags
from gnmt_tf.text.special_tokens import PAD, SPACE

# Each group of ASCII characters is named by its first one. The groups that may follow it come second.
_SUCCESSORS = {
    string.ascii_lowercase: "a ,-'.\0",
    string.ascii_uppercase: "a ,-'.\0",
    " ": "aA,.",  # tokenized text has a space before punctuation
    ",": " ",
    "-": "aA",
    "'": "a",
    ".?!": "\0",
    "\0": "",
}
_NAMES = [*(members[0] for members in _SUCCESSORS), "#"]  # the last is the group of all other bytes
_IS_IRREGULAR_PAIR = np.array([[name not in names for name in _NAMES] for names in [*_SUCCESSORS.values(), ""]])
# Title case needs more capitalized words after the first than words in lower case.
_TITLE_VOTES = np.array(
    [[(first in " -") * {"a": -1, "A": 1}.get(name, 0) for name in _NAMES] for first in _NAMES], np.int32
)
_LOWERCASE_CODES = np.array([ord(chr(byte).lower()) * (chr(byte) in string.ascii_letters + "'") for byte in range(256)])
_UNEDITED_CLASSES = set(classes.WORD_CHARACTERS + " .,;:!?'-/")
_BUCKET_COUNT = 1021
_BYTE_WEIGHTS = np.random.default_rng(0).integers(1, _BUCKET_COUNT, 256)
_BYTE_WEIGHTS *= [byte > 127 or chr(byte).isalpha() for byte in range(256)]


class PlainSentence:
    def __init__(
        self, profile: SourceProfile, normalizer: Normalizer, word_table: WordTable, spellings: Sequence[bytes]
    ) -> None:
        self._max_bytes, self._word_table = profile.max_sentence_bytes, word_table
        readable = {*profile.characters, " ", "\0"}
        self._groups = np.full(256, len(_SUCCESSORS))
        for index, members in enumerate(_SUCCESSORS):
            self._groups[[ord(c) for c in members if c in readable and not normalizer.is_changed_byte[ord(c)]]] = index
        self._is_edited_piece = np.array([_is_edited(spelling) for spelling in spellings])
        self._is_edited_piece[PAD] = False

    def prepare(self, rows: tf.Tensor, n_best: tf.Tensor) -> tuple[tf.Tensor, PreparedSource]:
        """Return a mask that is all false if `rows` is one plain sentence, and what `SourceAnalyzer` then returns."""
        row = tf.cast(rows[0], tf.int32)
        length = tf.reduce_sum(tf.minimum(row, 1))
        data = tf.concat([[SPACE], row[:length], [0]], 0)
        groups, indices = gather_from_table(self._groups, data), tf.range(length + 2)
        pairs = groups[:-1] * len(_NAMES) + groups[1:]

        # Each word starts at the character before it, which the hash skips.
        lowercase = gather_from_table(_LOWERCASE_CODES, data)
        start_mask = 1 - tf.minimum(lowercase, 1)
        word_ids = tf.cumsum(start_mask) - 1
        positions = indices - tf.gather(sum_segments((indices + 1) * start_mask, word_ids, length + 2), word_ids)
        flag_ids = self._word_table.find_flag_ids(lowercase, positions, word_ids)
        title_votes = tf.reduce_sum(tf.gather(_TITLE_VOTES.ravel(), pairs[1:]))
        excess = tf.stack(
            [get_length(rows) * n_best - 1, length - self._max_bytes, title_votes, groups[1] - _NAMES.index("A")]
        )
        is_irregular = [
            tf.gather(_IS_IRREGULAR_PAIR.ravel(), pairs),
            self._word_table.has_flag(flag_ids, WordFlags.FOREIGN | WordFlags.MISSING_APOSTROPHE),
            excess > 0,
        ]

        zeros = Sentences(*[0] * len(Sentences._fields))
        end = zeros._replace(starts=1, body_starts=1, body_ends=1)
        constants = np.array(
            [zeros._replace(input_lengths=1, body_starts=1, body_ends=1), end._replace(indices=1)], np.int32
        )
        source = PreparedSource(
            characters=tf.stack([data * tf.minimum(indices, 1), tf.maximum(indices - 1, 0)], 1),
            model_input=tf.stack([data, indices + cast_to_int32(tf.equal(data, SPACE))], 1),
            sentences=constants + length * np.array([zeros._replace(input_lengths=1, body_ends=1), end], np.int32),
            spans=tf.zeros([1, len(Spans._fields)], tf.int32),
        )
        return tf.concat(is_irregular, 0), source

    def find_edits(self, piece_ids: tf.Tensor, data: tf.Tensor) -> tf.Tensor:
        """Return a mask that is all false if `edit_output` would only remove the first space of `data`.

        `data` is the bytes of `piece_ids` between two NULs.
        """
        weights = gather_from_table(_BYTE_WEIGHTS, data)
        hashes = sum_segments(weights, tf.cumsum(1 - tf.minimum(weights, 1)), get_length(data) + 1)
        word_counts = sum_segments(tf.minimum(hashes, 1), hashes % _BUCKET_COUNT, _BUCKET_COUNT)
        max_count = tf.reduce_max(word_counts)  # a repetition loop has a word three times
        excess = tf.stack([max_count - 2, 1 - max_count, tf.abs(data[1] - SPACE), get_length(data) - OUTPUT_BYTES])
        return tf.concat([tf.gather(self._is_edited_piece, tf.reshape(piece_ids, [-1])), excess > 0], 0)


def write_plain_output(results: SearchResults) -> dict[str, tf.Tensor]:
    """Return what `assemble_paragraphs` would, if `results` holds the unedited bytes of one translation."""
    data, origins = (values[2:-1][:OUTPUT_BYTES] for values in (results.codes, results.origins - 1))
    paddings = [[0, OUTPUT_BYTES - get_length(data)]]
    return {
        "text": tf.reshape(tf.cast(tf.pad(data, paddings), tf.uint8), [1, OUTPUT_BYTES]),
        "attended": tf.reshape(tf.pad(origins, paddings), [1, OUTPUT_BYTES]),
        "score": tf.reshape(results.scores[-1, 0], [1]),
        "truncated": tf.reshape(results.truncated[-1, 0] > 0, [1]),
    }


def _is_edited(spelling: bytes) -> bool:
    text = spelling.decode(errors="replace")
    names = classes.convert_to_classes(text)
    is_ordinary = all(
        name in (_UNEDITED_CLASSES if c.isascii() else classes.LETTERS) for c, name in zip(text, names, strict=True)
    )
    return not (is_ordinary and text.isprintable() and text.strip())
