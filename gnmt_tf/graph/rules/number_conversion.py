"""Converts the separators of well-formed numbers from the source language's to the target language's."""

import string

import numpy as np
import tensorflow as tf

from gnmt_tf.graph.ops import (
    count_earlier,
    count_in_segments,
    get_length,
    get_next,
    get_previous,
    run_if_any,
)
from gnmt_tf.graph.rules.lexer import TokenizedText, is_class, is_kind
from gnmt_tf.graph.rules.word_table import Words, WordTable
from gnmt_tf.text.rules import character_classes as classes
from gnmt_tf.text.rules.source_profile import SourceProfile
from gnmt_tf.text.rules.token_patterns import CONTENT_KINDS, Kind
from gnmt_tf.text.rules.word_statistics import WordFlags


def classify_separators(character_classes: tf.Tensor, profile: SourceProfile) -> tf.Tensor:
    """Between digits, give the source's decimal separator the class "." and its group separator the class ","."""
    if not profile.source_separators.startswith(","):
        return character_classes
    swapped = np.array(
        [classes.CLASSES.index({".": ",", ",": "."}.get(name, name)) for name in classes.CLASSES], np.int32
    )
    is_digit = is_class(character_classes, string.digits)
    return tf.where(
        get_previous(is_digit) & get_next(is_digit), tf.gather(swapped, character_classes), character_classes
    )


def convert_numbers(
    originals: tf.Tensor,
    text: TokenizedText,
    words: Words,
    sentence_ids: tf.Tensor,
    is_foreign: tf.Tensor,
    word_table: WordTable,
    profile: SourceProfile,
) -> tf.Tensor:
    """Return `originals` [characters] with the target's separators. `is_foreign` is [sentences]."""
    if not (profile.source_separators and profile.target_separators and profile.copies_numbers):
        return originals
    kinds, flag_ids = text.tokens.kinds, words.flag_ids
    is_separator = is_class(text.classes, ".,") & tf.gather(is_kind(kinds, Kind.NUMBER, Kind.QUANTITY), text.token_ids)

    def replace_separators() -> tf.Tensor:
        is_group = is_separator & is_class(text.classes, ",")
        is_identifier = get_previous(get_previous(word_table.has_flag(flag_ids, WordFlags.DESIGNATOR)))
        if profile.source_separators[0] == ".":  # a version has a period in any language
            is_first = count_earlier(is_kind(kinds, *CONTENT_KINDS), sentence_ids, get_length(is_foreign)) < 1
            is_ordinary = word_table.has_flag(flag_ids, WordFlags.KNOWN, unless=WordFlags.CAPITALIZED)
            # The first word has a capital anyway, and so has each word of a sentence in capitals.
            has_lowercase = count_in_segments(words.has_lowercase, sentence_ids, get_length(is_foreign)) > 0
            is_ordinary &= is_first | ~tf.gather(has_lowercase, sentence_ids)
            is_name = (words.is_capitalized | words.is_uppercase) & ~is_ordinary
            is_name |= is_kind(kinds, Kind.PROTECTED) & is_class(
                tf.gather(text.classes, text.tokens.starts), classes.LETTERS
            )
            is_version = get_previous(get_previous(is_name)) | (is_first & get_next(get_next(words.is_capitalized)))
            is_identifier |= is_version & (count_in_segments(is_group, text.token_ids, get_length(kinds)) < 1)
        is_identifier &= is_kind(kinds, Kind.NUMBER) & is_kind(get_previous(kinds), Kind.SPACE, Kind.BREAK)
        is_copied = tf.gather(is_identifier | tf.gather(is_foreign, sentence_ids), text.token_ids)
        decimal, group = map(ord, profile.target_separators)
        return tf.where(is_separator & ~is_copied, tf.where(is_group, group, decimal), originals)

    return run_if_any(is_separator, replace_separators, originals)
