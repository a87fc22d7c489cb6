"""Turns what the model wrote into the text of a sentence: removes what it may not write, and inserts the spans."""

import string

import numpy as np
import tensorflow as tf

from gnmt_tf.graph.ops import (
    cast_to_int32,
    count_in_segments,
    find_indices,
    gather_nested,
    get_length,
    get_next,
    get_previous,
    get_segment_ids,
    interleave,
    run_if_any,
    unpack_record,
)
from gnmt_tf.graph.rules.hashing import HASH_LIMIT, hash_sequences
from gnmt_tf.graph.rules.lexer import classify_characters, is_class
from gnmt_tf.graph.rules.prepared_source import PreparedSource, Sentences
from gnmt_tf.graph.rules.span_placement import SOFT_SPACE, OutputText, insert_spans
from gnmt_tf.graph.rules.utf8 import OMITTED, REPLACEMENT_CHARACTER, decode_utf8
from gnmt_tf.graph.rules.word_splitter import SplitWords, split_into_words
from gnmt_tf.graph.rules.word_table import CaseMap
from gnmt_tf.text.rules import character_classes as classes
from gnmt_tf.text.rules.source_profile import SourceProfile
from gnmt_tf.text.special_tokens import SPACE, VERBATIM_END, VERBATIM_START

MAX_LOOP_PERIOD = 6  # words
_LETTERS = classes.LETTERS + classes.UNSPACED_LETTER


def edit_output(
    data: tf.Tensor,
    origins: tf.Tensor,
    source: PreparedSource,
    rows: tf.Tensor,
    profile: SourceProfile,
    case_map: CaseMap,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the code points and origins of `data`, which comes from the detokenizer.

    `rows` has the packed `Sentences` of each hypothesis. A hypothesis without a word becomes empty.
    """
    sentences, row_count = unpack_record(Sentences, rows), get_length(rows)
    written, starts = decode_utf8(data)
    character_classes, origins = classify_characters(written), tf.gather(origins, starts)
    row_ids = tf.minimum(get_segment_ids(tf.equal(written, 0)), row_count - 1)
    words = split_into_words(character_classes)
    has_numbers, has_final_ellipsis, is_uppercase = gather_nested(
        (sentences.has_numbers, sentences.has_final_ellipsis, sentences.is_uppercase), row_ids
    )

    def find_new_repetitions() -> tf.Tensor:
        codes = case_map.to_lowercase(tf.maximum(source.characters[:, 0], 0))
        source_classes = classify_characters(codes)
        counts = tf.cumsum(cast_to_int32(_find_repetitions(codes, source_classes, split_into_words(source_classes))))
        is_new = tf.equal(tf.gather(counts, sentences.body_starts), tf.gather(counts, sentences.body_ends))
        return is_repetition & tf.gather(is_new, row_ids)

    is_repetition = _find_repetitions(written, character_classes, words)
    is_repetition = run_if_any(is_repetition, find_new_repetitions, is_repetition)

    # Symbols, brackets, quotation marks, and numbers if the source has any, come only from the source.
    symbols = set(classes.SYMBOLS + " " + classes.SENTINEL + VERBATIM_START + VERBATIM_END)
    symbols -= set("&#" * profile.has_entities)
    marks = (
        classes.OPENING_BRACKETS + classes.CLOSING_BRACKETS + ('"' + classes.QUOTE) * (not profile.is_typography_task)
    )
    is_control = ((written > 8) & (written < SPACE)) | ((written >= 0x7F) & (written < 0xA0))
    in_number = tf.gather(is_class(tf.gather(character_classes, words.starts), string.digits), words.word_ids)
    is_blank = is_control | tf.equal(written, REPLACEMENT_CHARACTER) | is_class(character_classes, "".join(symbols))
    is_blank |= has_numbers & in_number & (words.member_mask > 0)
    is_final_period = is_class(character_classes, ".…") & is_class(get_next(character_classes), ".\0")
    is_omitted = is_repetition | is_class(character_classes, marks) | (has_final_ellipsis & is_final_period)
    is_omitted |= is_class(character_classes, " ") & is_class(get_previous(character_classes), "(")
    codes = tf.where(is_uppercase, case_map.to_uppercase(written), written)
    codes = tf.where(is_omitted, OMITTED, tf.where(is_blank, SOFT_SPACE, codes))

    is_content = is_class(character_classes, _LETTERS + string.digits) & (codes > 0)
    has_content = count_in_segments(is_content, row_ids, row_count) > 0
    output = OutputText(codes, origins, written, character_classes, row_ids, is_repetition, words)
    codes, origins = run_if_any(
        sentences.span_counts > 0, lambda: insert_spans(source, sentences, output), (codes, origins)
    )
    return _collapse_spaces(codes, origins, has_content)


def _find_repetitions(codes: tf.Tensor, character_classes: tf.Tensor, words: SplitWords) -> tf.Tensor:
    """Mark the words that repeat a phrase for the third time in a row, with the spaces and commas before them."""
    word_count = get_length(words.starts)
    hashes = hash_sequences(codes * words.member_mask, words.positions, words.word_ids, word_count)[:, 0]
    keys = tf.where(is_class(tf.gather(character_classes, words.starts), _LETTERS), hashes, -1 - words.starts)
    # With period p, a word is in a loop if it and the p words before it each equal the word p earlier.
    periods = np.arange(1, MAX_LOOP_PERIOD + 1, dtype=np.int32)[:, np.newaxis]
    lags = np.minimum(np.arange(MAX_LOOP_PERIOD + 1, dtype=np.int32), periods)
    padding = 2 * MAX_LOOP_PERIOD
    padded = tf.concat([np.arange(padding, dtype=np.int32) + HASH_LIMIT, keys], 0)
    windows = tf.reshape(tf.range(word_count), [-1, 1, 1]) + (padding - lags)
    differences = tf.reduce_max(tf.abs(tf.gather(padded, windows) - tf.gather(padded, windows - periods)), axis=2)
    is_repeated = tf.gather(tf.reduce_min(differences, axis=1) < 1, words.word_ids + 1 - words.member_mask)
    return is_repeated & ((words.member_mask > 0) | is_class(character_classes, " ,-/" + classes.WIDE_COMMA))


def _collapse_spaces(codes: tf.Tensor, origins: tf.Tensor, has_content: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Turn each run of SOFT_SPACE between two characters of one row into one space. `has_content` is [rows]."""
    is_separator = tf.equal(codes, 0)
    is_kept = tf.gather(has_content, tf.minimum(get_segment_ids(is_separator), get_length(has_content) - 1))
    space_counts, codes, origins = gather_nested(
        (tf.cumsum(cast_to_int32(tf.equal(codes, SOFT_SPACE))), codes, origins),
        find_indices(is_separator | (is_kept & (codes > 0))),
    )
    run_lengths = space_counts - get_previous(space_counts)
    # A longer run is left by a removed word. It must not detach a comma or the final period, nor leave its own period.
    is_period, is_final = tf.equal(codes, ord(".")) & (run_lengths > 1), get_next(codes) < 1
    is_stray = is_period & ~is_final & (get_next(run_lengths) > 0)
    has_space = (run_lengths > 0) & (tf.minimum(codes, get_previous(codes)) > 0) & ~is_stray
    has_space &= ~((is_period & is_final) | (tf.equal(codes, ord(",")) & (run_lengths > 1)))
    codes = tf.where(is_stray, OMITTED, codes)
    codes, origins = interleave(tf.where(has_space, SPACE, OMITTED), codes), interleave(origins, origins)
    return gather_nested((codes, origins), find_indices(codes >= 0))
