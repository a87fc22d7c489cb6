"""Decodes what the model wrote, removes what it may not write, and checks the rest against the source."""

from typing import NamedTuple

import tensorflow as tf

from gnmt_tf.graph.ops import count_in_segments, gather_nested, get_length, get_segment_ids
from gnmt_tf.graph.rules.checksums import compute_checksums, find_repetitions
from gnmt_tf.graph.rules.hashing import hash_sequences
from gnmt_tf.graph.rules.lexer import Tokens, classify_characters, is_class, is_kind, split_into_tokens
from gnmt_tf.graph.rules.source_analysis import Sentences
from gnmt_tf.graph.rules.utf8 import OMITTED, REPLACEMENT_CHARACTER, decode_utf8
from gnmt_tf.graph.rules.word_table import CaseMap
from gnmt_tf.text.rules import character_classes as classes
from gnmt_tf.text.rules.token_patterns import CONTENT_KINDS, Kind
from gnmt_tf.text.special_tokens import SPACE, VERBATIM_END, VERBATIM_START

SOFT_SPACE = -2  # a space that merges with its neighbours, and is dropped at either end of a row
_INVISIBLE_CLASSES = " \x1b" + VERBATIM_START + VERBATIM_END


class ValidatedOutput(NamedTuple):
    """A stream of rows, one for each hypothesis. A NUL precedes each row, and one follows the last."""

    codes: tf.Tensor  # [characters], with SOFT_SPACE and OMITTED. Sentinels are SOFT_SPACE too.
    origins: tf.Tensor  # [characters]: the source character that each one attended to
    tokens: Tokens
    token_codes: tf.Tensor  # [tokens]: the first code point of each, as the model wrote it
    row_ids: tf.Tensor  # [tokens]
    is_content: tf.Tensor  # [tokens]: a word, a number or a sentinel that has not been removed
    has_content: tf.Tensor  # [rows]
    has_mismatched_numbers: tf.Tensor  # [rows]
    has_mismatched_symbols: tf.Tensor  # [rows]


def validate_output(data: tf.Tensor, origins: tf.Tensor, sentences: Sentences, case_map: CaseMap) -> ValidatedOutput:
    """`data` and `origins` come from the detokenizer. `sentences` has the source of each row."""
    codes, starts = decode_utf8(data)
    character_classes = classify_characters(codes)
    is_control = ((codes > 8) & (codes < SPACE)) | ((codes >= 0x7F) & (codes < 0xA0))
    is_blank = is_control | tf.equal(codes, REPLACEMENT_CHARACTER) | is_class(character_classes, _INVISIBLE_CLASSES)
    is_separator = tf.equal(codes, 0)
    character_classes = tf.where(is_blank, classes.CLASSES.index(" "), character_classes)
    text = split_into_tokens(codes, tf.where(is_separator, classes.CLASSES.index(classes.ROW_START), character_classes))
    kinds, token_codes = text.tokens.kinds, tf.gather(codes, text.tokens.starts)

    row_count = get_length(sentences.starts)
    row_ids = tf.minimum(get_segment_ids(tf.equal(token_codes, 0)), row_count - 1)
    masks_numbers, masks_symbols, is_uppercase, allows_repetitions = gather_nested(
        (sentences.masks_numbers, sentences.masks_symbols, sentences.is_uppercase, sentences.has_repetitions), row_ids
    )
    hashes = hash_sequences(codes, text.positions, text.token_ids, get_length(kinds))
    is_repetition = find_repetitions(kinds, hashes) & ~allows_repetitions
    checksums, in_number, is_symbol = compute_checksums(text, ~is_repetition, row_ids, row_count)
    has_same_numbers, has_same_quantities, has_same_symbols = (
        tf.reduce_max(tf.abs(actual - expected), axis=1) < 1
        for actual, expected in zip(checksums, sentences.checksums, strict=True)
    )

    masks_numbers, masks_symbols, is_uppercase, is_repetition = gather_nested(
        (masks_numbers, masks_symbols, is_uppercase, is_repetition), text.token_ids
    )
    is_sentinel = is_class(character_classes, classes.SENTINEL)
    is_blank |= (masks_numbers & in_number) | (masks_symbols & is_symbol) | is_sentinel
    codes = tf.where(is_uppercase & ~in_number, case_map.to_uppercase(codes), codes)
    codes = tf.where(is_repetition, OMITTED, tf.where(is_blank, SOFT_SPACE, codes))

    is_content = is_kind(kinds, *CONTENT_KINDS) & (tf.gather(codes, text.tokens.starts) > 0)
    (content_counts,) = count_in_segments([is_content], row_ids, row_count)
    has_valid_numbers = has_same_numbers & (has_same_quantities | ~sentences.has_quantities)
    return ValidatedOutput(
        codes=codes,
        origins=tf.gather(origins, starts),
        tokens=text.tokens,
        token_codes=token_codes,
        row_ids=row_ids,
        is_content=is_content | is_kind(kinds, Kind.SENTINEL),
        has_content=content_counts > 0,
        has_mismatched_numbers=sentences.has_numbers & ~sentences.masks_numbers & ~has_valid_numbers,
        has_mismatched_symbols=~sentences.masks_symbols & ~has_same_symbols,
    )
