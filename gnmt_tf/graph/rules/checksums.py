"""Checksums that a translation must share with its source, and the detection of repetition loops."""

import string
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from gnmt_tf.graph.ops import (
    cast_to_int32,
    find_indices,
    gather_from_table,
    gather_nested,
    get_length,
    get_previous,
    get_segment_ids,
    sum_segments,
)
from gnmt_tf.graph.rules.hashing import HASH_LIMIT, hash_sequences, mix_hash
from gnmt_tf.graph.rules.lexer import TokenizedText, is_class, is_kind
from gnmt_tf.text.rules import character_classes as classes
from gnmt_tf.text.rules.token_patterns import CONTENT_KINDS, Kind

CHECKED_SYMBOLS = classes.SYMBOLS + classes.OPENING_BRACKETS + classes.CLOSING_BRACKETS
MAX_LOOP_PERIOD = 6  # words
_MINUS_SIGNS = "-" + classes.DASH
_GROUP_SEPARATORS = ".,' " + classes.NO_BREAK_SPACE  # a translation may exchange these, but not move or drop them
_SEPARATOR_VALUES = {
    **dict.fromkeys(_GROUP_SEPARATORS, 16),
    **dict.fromkeys(_MINUS_SIGNS, 32),
    ":": 48,
    "/": 64,
    "+": 80,
}
_OTHER_VALUE = 96
_VALUES = np.array(
    [int(name) + 1 if name in string.digits else _SEPARATOR_VALUES.get(name, _OTHER_VALUE) for name in classes.CLASSES]
)


class Checksums(NamedTuple):
    """Each is [rows, 2]."""

    numbers: tf.Tensor  # of the multiset of numbers: their signs, digits and separator positions
    quantities: tf.Tensor  # the same, with each number's currency sign or unit
    symbols: tf.Tensor  # of the sequence of brackets, symbols and emoji


def compute_checksums(
    text: TokenizedText, is_checked: tf.Tensor, row_ids: tf.Tensor, row_count: tf.Tensor
) -> tuple[Checksums, tf.Tensor, tf.Tensor]:
    """`is_checked` and `row_ids` are [tokens]. Also returns which characters are of numbers, and which are symbols."""
    tokens, token_count = text.tokens, get_length(text.tokens.kinds)
    is_digit = is_class(text.classes, string.digits)
    digit_counts = sum_segments(cast_to_int32(is_digit), text.token_ids, token_count)
    is_quantity = is_checked & is_kind(tokens.kinds, Kind.QUANTITY)
    is_number = is_quantity | (is_checked & (digit_counts > 0))
    in_checked, in_number, in_quantity, first_digits, digit_counts, character_row_ids = gather_nested(
        (is_checked, is_number, is_quantity, tf.cumsum(digit_counts, exclusive=True), digit_counts, row_ids),
        text.token_ids,
    )
    digits_before = tf.cumsum(cast_to_int32(is_digit), exclusive=True) - first_digits
    values = gather_from_table(_VALUES, text.classes)
    # Before the first digit, only a sign or a decimal point counts. In "COVID-19" the hyphen is neither.
    is_sign = is_class(text.classes, _MINUS_SIGNS + "+.") & ~is_class(get_previous(text.classes), classes.LETTERS)
    is_significant = in_number & (is_digit | ((digits_before < digit_counts) & ((digits_before > 0) | is_sign)))
    hashes = hash_sequences(values * cast_to_int32(is_significant), digits_before, text.token_ids, token_count)
    is_affix = in_quantity & ~is_significant & tf.equal(values, _OTHER_VALUE)
    affixes = sum_segments(mix_hash(text.codes) * cast_to_int32(is_affix), text.token_ids, token_count)

    is_symbol = in_checked & ~in_number & is_class(text.classes, CHECKED_SYMBOLS)
    symbol_flags = cast_to_int32(is_symbol)
    first_symbols = tf.cumsum(sum_segments(symbol_flags, character_row_ids, row_count), exclusive=True)
    symbol_ranks = tf.cumsum(symbol_flags) - tf.gather(first_symbols, character_row_ids)
    checksums = Checksums(
        numbers=sum_segments(mix_hash(hashes), row_ids, row_count),
        quantities=sum_segments(mix_hash(hashes + tf.expand_dims(affixes, 1)), row_ids, row_count),
        symbols=hash_sequences(text.codes * symbol_flags, symbol_ranks, character_row_ids, row_count),
    )
    return checksums, in_number, is_symbol


def find_repetitions(kinds: tf.Tensor, hashes: tf.Tensor) -> tf.Tensor:
    """Mark the words that repeat a phrase for the third time in a row, with the spaces and commas before them."""
    is_content = is_kind(kinds, *CONTENT_KINDS, Kind.BREAK)
    indices = find_indices(is_content)
    keys = tf.where(tf.gather(is_kind(kinds, Kind.WORD), indices), tf.gather(hashes[:, 0], indices), -1 - indices)
    # With period p, a word is in a loop if it and the p words before it each equal the word p earlier.
    periods = np.arange(1, MAX_LOOP_PERIOD + 1, dtype=np.int32)[:, np.newaxis]
    lags = np.minimum(np.arange(MAX_LOOP_PERIOD + 1, dtype=np.int32), periods)
    padding = 2 * MAX_LOOP_PERIOD
    padded = tf.concat([np.arange(padding, dtype=np.int32) + HASH_LIMIT, keys], 0)
    windows = tf.reshape(tf.range(get_length(keys)), [-1, 1, 1]) + (padding - lags)
    differences = tf.reduce_max(tf.abs(tf.gather(padded, windows) - tf.gather(padded, windows - periods)), axis=2)
    is_repeated = tf.equal(tf.reduce_min(differences, axis=1), 0)
    next_content_ids = tf.minimum(get_segment_ids(is_content) + cast_to_int32(~is_content), get_length(keys) - 1)
    return tf.gather(is_repeated, next_content_ids) & is_kind(
        kinds, Kind.WORD, Kind.SPACE, Kind.COMMA, Kind.PUNCTUATION
    )
