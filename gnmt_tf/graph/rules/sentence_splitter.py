"""Finds the sentences in a stream of tokens, inside a graph. Each tensor is [tokens]."""

import numpy as np
import tensorflow as tf

from gnmt_tf.graph.ops import (
    cast_to_int32,
    find_indices,
    gather_nested,
    get_length,
    get_next,
    get_previous,
    get_segment_ids,
    run_if_any,
    sum_segments,
)
from gnmt_tf.graph.rules.lexer import Tokens, is_class, is_kind
from gnmt_tf.graph.rules.word_splitter import split_into_words
from gnmt_tf.graph.rules.word_table import CaseMap, Words, WordTable
from gnmt_tf.limits import INPUT_BYTES
from gnmt_tf.text.rules import character_classes as classes
from gnmt_tf.text.rules.source_profile import SourceProfile
from gnmt_tf.text.rules.token_patterns import CONTENT_KINDS, NUMBER_KINDS, Kind
from gnmt_tf.text.rules.word_statistics import WordFlags

_TRAILING_KINDS = Kind.QUOTE, Kind.CLOSING_BRACKET, Kind.CLOSING_TAG, Kind.EMPHASIS, Kind.EMOJI, Kind.COMMA
_LABEL_END_KINDS = Kind.CLAUSE_END, Kind.CLOSING_BRACKET, Kind.EMPHASIS, Kind.EMOJI  # as in `Warning: Do not go.`
_END_KINDS = Kind.PERIOD, Kind.EXCLAMATION, Kind.ELLIPSIS, Kind.FULL_STOP
_CUT_PRIORITIES = {Kind.PERIOD: 3, Kind.EXCLAMATION: 4, Kind.ELLIPSIS: 4, Kind.CLAUSE_END: 4, Kind.COMMA: 3}
_PRIORITY_SCALE = 4 * INPUT_BYTES  # exceeds any distance within an input row


def find_sentence_starts(
    tokens: Tokens, words: Words, byte_offsets: tf.Tensor, word_table: WordTable, profile: SourceProfile
) -> tf.Tensor:
    """Return whether each token starts a sentence. `byte_offsets` are those of the tokens in their input rows."""
    kinds = tokens.kinds
    is_start = is_break = is_kind(kinds, Kind.BREAK)

    def split_at_marks() -> tf.Tensor:
        # Quotes and brackets directly after a sentence's last mark still belong to it.
        is_leading = ~is_kind(kinds, *_TRAILING_KINDS) | is_kind(get_previous(kinds), Kind.SPACE)
        is_end = tf.gather(_find_sentence_ends(tokens, words, word_table, profile), find_indices(is_leading))
        return is_break | (is_leading & tf.gather(get_previous(is_end), get_segment_ids(is_leading)))

    if not profile.is_typography_task:
        is_inner_mark = is_kind(get_previous(kinds), *_END_KINDS, *_LABEL_END_KINDS) & ~is_break
        is_start = run_if_any(is_inner_mark, split_at_marks, is_break)

    token_bytes = tf.maximum(get_next(byte_offsets) - byte_offsets, 0) * cast_to_int32(~is_kind(kinds, Kind.PROTECTED))
    sentence_ids = get_segment_ids(is_start)
    sentence_bytes = sum_segments(token_bytes, sentence_ids, sentence_ids[-1] + 1)
    return run_if_any(
        sentence_bytes > profile.max_sentence_bytes,
        lambda: is_start | _find_cuts(kinds, token_bytes, sentence_ids, sentence_bytes, profile.max_sentence_bytes),
        is_start,
    )


def mark_unspaced_periods(
    codes: tf.Tensor, character_classes: tf.Tensor, word_table: WordTable, case_map: CaseMap
) -> tf.Tensor:
    """Give the class FULL_STOP to the period of "raining.The", which the lexer would copy as it does a file name."""
    is_candidate = is_class(character_classes, ".") & is_class(get_next(character_classes), classes.UPPERCASE_LETTERS)
    is_candidate &= is_class(get_previous(character_classes), classes.LOWERCASE_LETTERS)

    def check_words() -> tf.Tensor:
        words = split_into_words(character_classes)
        lowercase = case_map.to_lowercase(codes) * words.member_mask
        flag_ids = word_table.find_flag_ids(lowercase, words.positions, words.word_ids)
        before, first, after, second_after = (
            tf.gather(character_classes, tf.clip_by_value(indices, 0, get_length(codes) - 1))
            for indices in (words.starts - 1, words.starts, words.ends, words.ends + 1)
        )
        is_last = word_table.has_flag(flag_ids, WordFlags.KNOWN) & is_class(before, " \0")
        is_last &= is_class(first, classes.LOWERCASE_LETTERS) | word_table.has_flag(flag_ids, WordFlags.CAPITALIZED)
        is_first = word_table.has_flag(flag_ids, WordFlags.COMMON)
        is_first &= is_class(after, " ") | (is_class(after, ",.!?") & is_class(second_after, " \0"))
        is_end = is_last & ~word_table.has_flag(flag_ids, WordFlags.ABBREVIATION) & get_next(is_first)
        is_end = is_candidate & tf.gather(is_end & tf.equal(words.ends + 1, get_next(words.starts)), words.word_ids)
        return tf.where(is_end, classes.CLASSES.index(classes.FULL_STOP), character_classes)

    return run_if_any(is_candidate, check_words, character_classes)


def _find_sentence_ends(tokens: Tokens, words: Words, word_table: WordTable, profile: SourceProfile) -> tf.Tensor:
    """Decide for each punctuation mark from the content tokens before and after it."""
    kinds = tokens.kinds
    is_content = is_kind(kinds, *CONTENT_KINDS, Kind.BREAK)
    content_indices, content_ids = find_indices(is_content), get_segment_ids(is_content)
    before, after = gather_nested((content_indices, get_next(content_indices)), content_ids)
    is_word, is_number = is_kind(kinds, Kind.WORD), is_kind(kinds, *NUMBER_KINDS)
    is_known = word_table.has_flag(words.flag_ids, WordFlags.KNOWN)
    has_capital = words.is_capitalized | words.is_uppercase

    # What a period means after each token, and before it.
    may_abbreviate = word_table.has_flag(words.flag_ids, WordFlags.ABBREVIATION) | (is_word & (tokens.lengths < 2))
    if profile.has_ordinal_periods:
        may_abbreviate |= is_number
    may_abbreviate, is_whole_word = gather_nested((may_abbreviate, is_known & (tokens.lengths > 2)), before)
    is_lowercase = words.has_lowercase & ~words.is_capitalized
    is_sentence_initial = has_capital & word_table.has_flag(words.flag_ids, WordFlags.COMMON) & (tokens.lengths > 1)
    next_is_lowercase, next_is_number, next_is_sentence_initial = gather_nested(
        (is_lowercase, is_number, is_sentence_initial), after
    )
    is_adjacent = tf.equal(after, tf.range(get_length(kinds)) + 1)
    is_quoted = is_kind(get_next(kinds), *_TRAILING_KINDS)  # as in `"Where?" he asked.`

    is_ambiguous = next_is_lowercase | next_is_number
    period_ends = next_is_sentence_initial | (~may_abbreviate & (~is_ambiguous | (is_whole_word & ~is_quoted)))
    period_ends &= ~is_adjacent
    return (
        is_kind(kinds, Kind.FULL_STOP)
        | (is_kind(kinds, Kind.PERIOD) & period_ends)
        | (is_kind(kinds, Kind.EXCLAMATION, Kind.ELLIPSIS) & ~(next_is_lowercase & is_quoted))
        | (is_kind(kinds, Kind.SPACE) & is_kind(get_previous(kinds), *_LABEL_END_KINDS) & next_is_sentence_initial)
    )


def _find_cuts(
    kinds: tf.Tensor, token_bytes: tf.Tensor, sentence_ids: tf.Tensor, sentence_bytes: tf.Tensor, max_bytes: int
) -> tf.Tensor:
    """Cut each long sentence into about equal chunks, at the strongest punctuation near each ideal cut."""
    chunk_counts = tf.maximum((sentence_bytes + (max_bytes - 1)) // max_bytes, 1)
    chunk_bytes = tf.maximum(sentence_bytes // chunk_counts, 1)
    first_bytes, first_chunks = (tf.cumsum(counts, exclusive=True) for counts in (sentence_bytes, chunk_counts + 1))
    chunk_counts, chunk_bytes, first_bytes, first_chunks = gather_nested(
        (chunk_counts, chunk_bytes, first_bytes, first_chunks), sentence_ids
    )
    offsets = tf.cumsum(token_bytes, exclusive=True) - first_bytes
    nearest_cut = tf.minimum((offsets + chunk_bytes // 2) // chunk_bytes, chunk_counts)
    distances = tf.abs(offsets - nearest_cut * chunk_bytes)

    priorities = np.array([_CUT_PRIORITIES.get(kind, 1) for kind in Kind], np.int32)
    priorities = tf.gather(priorities, get_previous(kinds)) * 2 + cast_to_int32(is_kind(kinds, Kind.SPACE))
    is_candidate = is_kind(kinds, Kind.SPACE, Kind.WORD) & (nearest_cut > 0) & (nearest_cut < chunk_counts)
    indices = tf.range(get_length(kinds))
    # The index breaks ties, so that each ideal cut has one winner.
    scores = (priorities * cast_to_int32(3 * distances < chunk_bytes) + 1) * _PRIORITY_SCALE - distances
    scores = (scores * _PRIORITY_SCALE + indices % _PRIORITY_SCALE) * cast_to_int32(is_candidate)
    cut_ids = first_chunks + nearest_cut
    best_scores = tf.math.unsorted_segment_max(scores, cut_ids, cut_ids[-1] + 1)
    return is_candidate & tf.equal(scores, tf.gather(best_scores, cut_ids))
