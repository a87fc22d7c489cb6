"""Looks up words inside a graph, and restores their usual case and apostrophes."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from gnmt_tf.graph.ops import (
    RangeMap,
    cast_to_int32,
    count_earlier,
    count_in_segments,
    gather_from_table,
    gather_nested,
    get_length,
    run_if_any,
    sum_segments,
)
from gnmt_tf.graph.rules.hashing import hash_sequences
from gnmt_tf.graph.rules.lexer import TokenizedText, is_class, is_kind
from gnmt_tf.graph.rules.utf8 import OMITTED
from gnmt_tf.text.rules import character_classes as classes
from gnmt_tf.text.rules.character_folding import get_apostrophe
from gnmt_tf.text.rules.source_profile import SourceProfile
from gnmt_tf.text.rules.token_patterns import Kind
from gnmt_tf.text.rules.word_statistics import APOSTROPHE_SHIFT, MAX_APOSTROPHE_INDEX, WordFlags

_FLAG_ID_LIMIT = 1024  # a table entry is `second hash * _FLAG_ID_LIMIT + flag id`
_KEY_LIMIT = 16_777_213  # the largest prime that `RangeMap` accepts
_MULTIPLIER_LIMIT = 1000  # about 1% of multipliers give 12,000 words distinct keys


class Words(NamedTuple):
    """Each is [tokens], and the booleans are false for a token that is not a word."""

    flag_ids: tf.Tensor  # see `WordTable.has_flag`
    has_lowercase: tf.Tensor
    is_capitalized: tf.Tensor  # has exactly one capital
    is_uppercase: tf.Tensor  # has two capitals or more, and no lowercase letter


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
        # A flag id is the index of a word's flags among the distinct ones. Id 0 is that of an unlisted word.
        self.flags, flag_ids = np.unique([0, *profile.word_flags.values()], return_inverse=True)
        entries = list(zip(keys, hashes[:, 1].tolist(), flag_ids[1:].tolist(), strict=False))
        self._get_entry = RangeMap({key: second * _FLAG_ID_LIMIT + flag_id for key, second, flag_id in entries[::-1]})

    def has_flag(self, flag_ids: tf.Tensor, flag: WordFlags, *, unless: int = 0) -> tf.Tensor:
        """Return whether each word has a bit of `flag`, and none of `unless`."""
        return tf.gather((self.flags & flag.value > 0) & (self.flags & int(unless) == 0), flag_ids)

    def find_flag_ids(self, lowercase: tf.Tensor, positions: tf.Tensor, word_ids: tf.Tensor) -> tf.Tensor:
        """The arguments are [characters], and the result is [words]. A code of 0 in `lowercase` is skipped."""
        hashes = hash_sequences(lowercase, positions, word_ids, word_ids[-1] + 1)
        entries = self._get_entry(_compute_keys(hashes, self._multiplier))
        return tf.where(tf.equal(entries // _FLAG_ID_LIMIT, hashes[:, 1]), entries % _FLAG_ID_LIMIT, 0)

    def look_up(self, text: TokenizedText) -> Words:
        is_word = is_kind(text.tokens.kinds, Kind.WORD)
        lowercase = self._case_map.to_lowercase(self._replace_backticks(text.codes))
        lowercase_counts, uppercase_counts = (
            count_in_segments(is_class(text.classes, names), text.token_ids, get_length(is_word))
            for names in (classes.LOWERCASE_LETTERS, classes.UPPERCASE_LETTERS)
        )
        has_lowercase = is_word & (lowercase_counts > 0)
        return Words(
            flag_ids=self.find_flag_ids(lowercase, text.positions, text.token_ids),
            has_lowercase=has_lowercase,
            is_capitalized=is_word & tf.equal(uppercase_counts, 1),
            is_uppercase=is_word & (uppercase_counts > 1) & ~has_lowercase,
        )

    def restore_spelling(
        self, text: TokenizedText, words: Words, sentence_ids: tf.Tensor, sentence_count: tf.Tensor
    ) -> RestoredText:
        """Rewrite capitals, title case and stressed words as the training text has them. Lowercase letters stay."""
        kinds, flag_ids = text.tokens.kinds, words.flag_ids
        is_word = is_kind(kinds, Kind.WORD)
        is_first = count_earlier(is_word, sentence_ids, sentence_count) < 1
        is_stressed = words.is_uppercase & self.has_flag(flag_ids, WordFlags.KNOWN, unless=WordFlags.ACRONYM)
        is_title_word = words.is_capitalized & ~is_first
        is_title_word &= self.has_flag(flag_ids, WordFlags.KNOWN, unless=WordFlags.CAPITALIZED)
        # One capitalized word can be a name, as in "Dear Bill". A common word counts twice.
        votes = tf.where(is_title_word, cast_to_int32(self.has_flag(flag_ids, WordFlags.COMMON)) + 1, 0)
        votes = tf.where(words.has_lowercase & ~words.is_capitalized, -2, votes)
        is_title_word &= tf.gather(sum_segments(votes, sentence_ids, sentence_count), sentence_ids) > 1
        has_capitals = any(map(str.isupper, self._profile.characters))

        def rewrite_words() -> RestoredText:
            is_uppercase = count_in_segments(is_stressed, sentence_ids, sentence_count) > 0
            is_uppercase &= count_in_segments(words.has_lowercase, sentence_ids, sentence_count) < 1
            is_known = self.has_flag(flag_ids, WordFlags.KNOWN)
            is_recased = is_stressed | (tf.gather(is_uppercase, sentence_ids) & is_word) | is_title_word
            has_capital = self.has_flag(flag_ids, WordFlags.CAPITALIZED) | is_first | ~is_known
            if not has_capitals:
                is_recased, has_capital = is_known, tf.zeros_like(has_capital)
            if self._profile.is_typography_task:
                is_recased, is_uppercase = tf.zeros_like(is_recased), tf.zeros_like(is_uppercase)
            is_acronym = self.has_flag(flag_ids, WordFlags.UPPERCASE)
            capital_counts = tf.where(is_acronym, text.tokens.lengths, cast_to_int32(has_capital))
            indices = gather_from_table(self.flags >> APOSTROPHE_SHIFT & MAX_APOSTROPHE_INDEX, flag_ids)
            indices = tf.where(is_recased | ~words.is_uppercase, indices, 0)
            is_recased, capital_counts, indices, character_kinds = gather_nested(
                (is_recased, capital_counts, indices, kinds), text.token_ids
            )
            is_lowered = is_recased & (text.positions >= capital_counts)
            codes = tf.where(is_lowered, self._case_map.to_lowercase(text.codes), text.codes)
            codes = tf.where(is_kind(character_kinds, Kind.WORD), self._replace_backticks(codes), codes)
            escaped = tf.where(text.positions > 0, OMITTED, self._apostrophe)
            return RestoredText(
                codes=tf.where(is_kind(character_kinds, Kind.APOSTROPHE_ENTITY), escaped, codes),
                apostrophes=tf.where(tf.equal(text.positions, indices) & (indices > 0), self._apostrophe, OMITTED),
                is_uppercase=is_uppercase,
            )

        is_changed = is_stressed | is_title_word | self.has_flag(flag_ids, WordFlags.MISSING_APOSTROPHE)
        is_changed = tf.concat([is_changed, is_class(text.classes, "`&")], 0)
        unchanged = RestoredText(text.codes, tf.fill(tf.shape(text.codes), OMITTED), tf.zeros([sentence_count]) > 0)
        return run_if_any(is_changed, rewrite_words, unchanged) if has_capitals else rewrite_words()

    def _replace_backticks(self, codes: tf.Tensor) -> tf.Tensor:
        return tf.where(tf.equal(codes, ord("`")), self._apostrophe, codes)


def _compute_keys(hashes: Any, multiplier: int) -> Any:
    """`hashes` is an array or a tensor [words, 2]."""
    return (hashes[:, 0] + hashes[:, 1] * multiplier) % _KEY_LIMIT


def _count_collisions(hashes: np.ndarray, multiplier: int) -> int:
    return int(np.sum(np.diff(np.sort(_compute_keys(hashes, multiplier))) == 0))
