"""Decodes a batch of input rows into one stream of characters that a model can read."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from gnmt_tf.graph.ops import (
    RangeMap,
    expand_ranges,
    find_indices,
    gather_from_table,
    gather_nested,
    get_next,
    get_previous,
    run_if_any,
    run_loop,
    shift_rows,
)
from gnmt_tf.graph.rules.utf8 import OMITTED, decode_utf8
from gnmt_tf.text.rules.character_folding import build_compositions, build_replacements
from gnmt_tf.text.rules.source_profile import SourceProfile
from gnmt_tf.text.special_tokens import SPACE, VERBATIM_END, VERBATIM_START

_PLANE_SIZE = 0x10000  # a composition's key is `mark id * _PLANE_SIZE + base character`


class SourceCharacters(NamedTuple):
    """Each is [characters]. A NUL precedes each input row, and one follows the last."""

    codes: tf.Tensor  # as the model reads them
    originals: tf.Tensor  # as a copy writes them; OMITTED after the first character of a replacement
    offsets: tf.Tensor  # in the bytes of the input row


class Normalizer:
    def __init__(self, profile: SourceProfile) -> None:
        compositions = build_compositions(profile)
        mark_ids = {mark: index for index, mark in enumerate(sorted({pair[1] for pair in compositions}), 1)}
        self._get_mark_id = RangeMap.from_items({ord(mark): index for mark, index in mark_ids.items()})
        self._get_composition = RangeMap.from_items(
            {mark_ids[pair[1]] * _PLANE_SIZE + ord(pair[0]): ord(result) for pair, result in compositions.items()}
        )
        replacements = build_replacements(profile)
        self._get_replacement_id = RangeMap.from_items({ord(old): index for index, old in enumerate(replacements, 1)})
        changed = {*replacements, VERBATIM_START, VERBATIM_END}
        self.is_changed_byte = np.array([byte > 127 or chr(byte) in changed for byte in range(256)])
        texts = ["\0", *replacements.values()]  # replacement 0 keeps the character
        self._replacement_lengths = np.array([len(text) for text in texts])
        self._replacement_starts = np.cumsum(self._replacement_lengths) - self._replacement_lengths
        self._replacement_codes = np.array([ord(character) for character in "".join(texts)])

    def __call__(self, rows: tf.Tensor) -> SourceCharacters:
        """`rows` is uint8 [batch, bytes], padded with zeros."""
        data, offsets = _flatten_rows(rows)
        unchanged = SourceCharacters(data, data, offsets)
        return run_if_any(tf.gather(self.is_changed_byte, data), lambda: self._normalize(data, offsets), unchanged)

    def _normalize(self, data: tf.Tensor, offsets: tf.Tensor) -> SourceCharacters:
        codes, starts = decode_utf8(data)
        codes, offsets = self._compose(codes, tf.gather(offsets, starts))

        replacement_ids = self._get_replacement_id(codes)
        starts = gather_from_table(self._replacement_starts, replacement_ids)
        indices, sources = expand_ranges(starts, gather_from_table(self._replacement_lengths, replacement_ids))
        codes, offsets, starts = gather_nested((codes, offsets, starts), sources)
        is_marker = tf.equal(codes, ord(VERBATIM_START)) | tf.equal(codes, ord(VERBATIM_END))
        return SourceCharacters(
            codes=tf.where(indices > 0, gather_from_table(self._replacement_codes, indices), codes),
            originals=tf.where(is_marker | (indices > starts), OMITTED, codes),
            offsets=offsets,
        )

    def _compose(self, codes: tf.Tensor, offsets: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Apply NFC to the characters that the model knows. Each round merges one combining mark into each base."""

        def merge_marks(_: tf.Tensor, codes: tf.Tensor, offsets: tf.Tensor) -> tuple[tf.Tensor, ...]:
            merged = self._get_composition(
                self._get_mark_id(get_next(codes)) * _PLANE_SIZE + tf.minimum(codes, _PLANE_SIZE - 1)
            )
            kept = find_indices(tf.equal(get_previous(merged), 0))
            return tf.reduce_max(merged), *gather_nested((tf.where(merged > 0, merged, codes), offsets), kept)

        initial = (tf.reduce_max(self._get_mark_id(codes)), codes, offsets)
        return run_loop(lambda has_marks, *_: has_marks > 0, merge_marks, initial)[1:]


def _flatten_rows(rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the used bytes of all rows with their separators, and each one's offset in its row."""
    rows = tf.pad(tf.cast(rows, tf.int32), [[0, 1], [1, 0]])
    width = rows.shape[1]
    is_separator = np.arange(width) == 0
    indices = find_indices(tf.reshape((rows + shift_rows(rows, -1) > 0) | is_separator, [-1]))
    data, columns = tf.gather(tf.reshape(rows, [-1]), indices), indices % width
    return tf.where(tf.equal(data, 0) & (columns > 0), SPACE, data), tf.maximum(columns - 1, 0)
