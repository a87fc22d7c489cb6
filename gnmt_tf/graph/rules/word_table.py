"""Looks up words inside a graph, and restores their usual case and apostrophes."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from gnmt_tf.graph.ops import RangeMap, count_in_segments, gather_nested, get_length, sum_segments
from gnmt_tf.graph.rules.hashing import hash_sequences
from gnmt_tf.graph.rules.lexer import TokenizedText, is_class, is_kind
from gnmt_tf.graph.rules.utf8 import OMITTED
from gnmt_tf.text.rules import character_classes as classes
from gnmt_tf.text.rules.character_folding import get_apostrophe
from gnmt_tf.text.rules.source_profile import SourceProfile
from gnmt_tf.text.rules.token_patterns import Kind
from gnmt_tf.text.rules.word_statistics import APOSTROPHE_SHIFT, WordFlags

_FLAGS_LIMIT = 2**10  # a table entry is `second hash * _FLAGS_LIMIT + flags`
_KEY_LIMIT = 16_777_213  # the largest prime that `RangeMap` accepts
_MULTIPLIER_LIMIT = 1000  # about 1% of multipliers give 12,000 words distinct keys


class Words(NamedTuple):
    """Each is [tokens], and is zero or false for a token that is not a word."""

    hashes: tf.Tensor  # [tokens, 2], of the lowercase form
    flags: tf.Tensor
    has_lowercase: tf.Tensor
    is_capitalized: tf.Tensor  # has exactly one capital
    is_uppercase: tf.Tensor  # has two capitals or more, and no lowercase letter

    def has_flag(self, flag: WordFlags) -> tf.Tensor:
        return tf.gather(np.arange(_FLAGS_LIMIT) & flag.value > 0, self.flags)


class RestoredText(NamedTuple):
    codes: tf.Tensor  # [characters]
    apostrophes: tf.Tensor  # [characters]: the apostrophe that is missing before this character, or OMITTED
    is_uppercase: tf.Tensor  # [sentences]: the translation is to be written in capitals


class CaseMap:
    def __init__(self, characters: str) -> None:
        """Only the letters in `characters` change."""
        pairs = [(letter.lower(), letter.lower().upper().replace("SS", "ẞ")) for letter in characters]
        distances = {(ord(lower), ord(upper)) for lower, upper in pairs if len(lower) == len(upper) == 1}
        self._to_lower = RangeMap.from_items({upper: lower - upper for lower, upper in sorted(distances)[::-1]})
        self._to_upper = RangeMap.from_items({lower: upper - lower for lower, upper in distances})

    def to_lowercase(self, codes: tf.Tensor) -> tf.Tensor:
        return codes + self._to_lower(codes)

    def to_uppercase(self, codes: tf.Tensor) -> tf.Tensor:
        return codes + self._to_upper(codes)


class WordTable:
    def __init__(self, profile: SourceProfile, case_map: CaseMap) -> None:
        self._profile, self._case_map = profile, case_map
        self._apostrophe = ord(get_apostrophe(profile))
        words = [word.replace("'", chr(self._apostrophe)) for word in profile.word_flags] or [" "]
        characters = [(ord(c), position, index) for index, word in enumerate(words) for position, c in enumerate(word)]
        with tf.init_scope():
            codes, positions, word_ids = tf.unstack(tf.constant(characters), axis=1)
            hashes = hash_sequences(codes, positions, word_ids, len(words)).numpy()
        # A binary search on the key finds the only candidate, and the second hash confirms it.
        self._multiplier = min(range(_MULTIPLIER_LIMIT), key=lambda multiplier: _count_collisions(hashes, multiplier))
        keys = _compute_keys(hashes, self._multiplier).tolist()
        entries = zip(keys, hashes[:, 1].tolist(), profile.word_flags.values(), strict=False)
        self._get_entry = RangeMap({key: second * _FLAGS_LIMIT + flags for key, second, flags in entries})

    def look_up(self, text: TokenizedText) -> Words:
        token_count, is_word = get_length(text.tokens.kinds), is_kind(text.tokens.kinds, Kind.WORD)
        lowercase = self._case_map.to_lowercase(self._replace_backticks(text.codes))
        hashes = hash_sequences(lowercase, text.positions, text.token_ids, token_count)
        entries = self._get_entry(_compute_keys(hashes, self._multiplier))
        letter_classes = classes.LOWERCASE_LETTERS, classes.UPPERCASE_LETTERS
        lowercase_count, uppercase_count = count_in_segments(
            [is_class(text.classes, names) for names in letter_classes], text.token_ids, token_count
        )
        has_lowercase = is_word & (lowercase_count > 0)
        return Words(
            hashes=hashes,
            flags=tf.where(is_word & tf.equal(entries // _FLAGS_LIMIT, hashes[:, 1]), entries % _FLAGS_LIMIT, 0),
            has_lowercase=has_lowercase,
            is_capitalized=is_word & tf.equal(uppercase_count, 1),
            is_uppercase=is_word & (uppercase_count > 1) & ~has_lowercase,
        )

    def restore_spelling(
        self, text: TokenizedText, words: Words, sentence_ids: tf.Tensor, sentence_count: tf.Tensor
    ) -> RestoredText:
        """Rewrite capitals, title case and stressed words as the training text has them. Lowercase letters stay."""
        kinds = text.tokens.kinds
        is_word, is_known = is_kind(kinds, Kind.WORD), words.has_flag(WordFlags.KNOWN)
        is_name, is_acronym = words.has_flag(WordFlags.CAPITALIZED), words.has_flag(WordFlags.ACRONYM)
        word_counts = tf.cumsum(tf.cast(is_word, tf.int32), exclusive=True)
        sentence_word_counts = sum_segments(tf.cast(is_word, tf.int32), sentence_ids, sentence_count)
        is_first = tf.equal(word_counts, tf.gather(tf.cumsum(sentence_word_counts, exclusive=True), sentence_ids))

        is_stressed = words.is_uppercase & is_known & ~is_acronym
        is_title_word = words.is_capitalized & is_known & ~is_name & ~is_first
        is_lowercase = words.has_lowercase & ~words.is_capitalized
        masks = [is_stressed, words.has_lowercase, is_lowercase, is_title_word]
        stressed_count, cased_count, lowercase_count, title_count, common_count = count_in_segments(
            [*masks, is_title_word & words.has_flag(WordFlags.COMMON)], sentence_ids, sentence_count
        )
        is_uppercase = (stressed_count > 0) & tf.equal(cased_count, 0)
        # One capitalized word can be a name, as in "Dear Bill". A common word counts twice.
        is_title = title_count + common_count > 2 * lowercase_count + 1
        in_uppercase, in_title = gather_nested((is_uppercase, is_title), sentence_ids)

        is_recased = is_stressed | (in_uppercase & is_word) | (in_title & is_title_word)
        has_capital = is_name | is_first | ~is_known
        if not any(map(str.isupper, self._profile.characters)):
            is_recased, has_capital = is_known, tf.zeros_like(has_capital)
        if self._profile.is_typography_task:
            is_recased, is_uppercase = tf.zeros_like(is_recased), tf.zeros_like(is_uppercase)
        capital_counts = tf.where(
            words.has_flag(WordFlags.UPPERCASE), text.tokens.lengths, tf.cast(has_capital, tf.int32)
        )
        apostrophe_indices = tf.where(is_recased | ~words.is_uppercase, words.flags // 2**APOSTROPHE_SHIFT, 0)
        is_recased, capital_counts, apostrophe_indices, kinds = gather_nested(
            (is_recased, capital_counts, apostrophe_indices, kinds), text.token_ids
        )

        codes = tf.where(
            is_recased & (text.positions >= capital_counts), self._case_map.to_lowercase(text.codes), text.codes
        )
        codes = tf.where(is_kind(kinds, Kind.WORD), self._replace_backticks(codes), codes)
        escaped = tf.where(text.positions > 0, OMITTED, self._apostrophe)
        is_missing = tf.equal(text.positions, apostrophe_indices) & (apostrophe_indices > 0)
        return RestoredText(
            codes=tf.where(is_kind(kinds, Kind.APOSTROPHE_ENTITY), escaped, codes),
            apostrophes=tf.where(is_missing, self._apostrophe, OMITTED),
            is_uppercase=is_uppercase,
        )

    def _replace_backticks(self, codes: tf.Tensor) -> tf.Tensor:
        return tf.where(tf.equal(codes, ord("`")), self._apostrophe, codes)


def _compute_keys(hashes: Any, multiplier: int) -> Any:
    """`hashes` is an array or a tensor [words, 2]."""
    return (hashes[:, 0] + hashes[:, 1] * multiplier) % _KEY_LIMIT


def _count_collisions(hashes: np.ndarray, multiplier: int) -> int:
    return int(np.sum(np.diff(np.sort(_compute_keys(hashes, multiplier))) == 0))
