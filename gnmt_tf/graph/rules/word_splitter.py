"""Splits characters into words without the lexer, for text that has no markup, such as a model's output."""

import string
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from gnmt_tf.graph.ops import (
    cast_to_int32,
    find_indices,
    gather_from_table,
    get_length,
    get_next,
    get_previous,
    get_segment_ids,
    sum_segments,
)
from gnmt_tf.graph.rules.lexer import is_class
from gnmt_tf.text.rules import character_classes as classes
from gnmt_tf.text.special_tokens import SENTINELS

_LETTER, _DIGIT, _SINGLE = 1, 2, 3  # a word is a run of letters, a run of digits or one single character
_MARKS = classes.COMBINING_MARK + classes.JOINER
_MEMBERS = {
    **dict.fromkeys(classes.LETTERS + _MARKS, _LETTER),
    **dict.fromkeys(string.digits, _DIGIT),
    **dict.fromkeys("\0" + classes.SENTINEL + classes.UNSPACED_LETTER + classes.ROUND_BRACKETS, _SINGLE),
}
_CONNECTORS = {"'": _LETTER, **dict.fromkeys(".,:", _DIGIT)}  # members of a word if they are inside it
# A slot is where the model wrote a sentinel, a bracket or a number. Its key is the sum of its characters' keys.
OPENING_KEY, CLOSING_KEY, MIN_NUMBER_KEY = range(len(SENTINELS) + 1, len(SENTINELS) + 4)
_SLOT_KEYS = {
    **dict(zip(classes.ROUND_BRACKETS, [OPENING_KEY, CLOSING_KEY] * 2, strict=True)),
    **{str(digit): MIN_NUMBER_KEY * 3**digit for digit in range(10)},
}


class SplitWords(NamedTuple):
    """A character outside any word has the id of the word before it."""

    word_ids: tf.Tensor  # [characters]
    positions: tf.Tensor  # [characters]: the index within the word
    member_mask: tf.Tensor  # [characters]: 1 inside a word
    starts: tf.Tensor  # [words]
    ends: tf.Tensor  # [words]


def split_into_words(character_classes: tf.Tensor) -> SplitWords:
    """The first character must be a NUL. Each NUL is a word."""
    groups, joined = (_look_up_classes(table, character_classes) for table in (_MEMBERS, _CONNECTORS))
    groups += joined * cast_to_int32(tf.equal(get_previous(groups), joined) & tf.equal(get_next(groups), joined))
    is_start = tf.not_equal(groups, get_previous(groups)) & (groups > 0) & ~is_class(character_classes, _MARKS)
    is_start |= tf.equal(groups, _SINGLE)
    word_ids, starts, member_mask = get_segment_ids(is_start), find_indices(is_start), tf.minimum(groups, 1)
    ends = starts + sum_segments(member_mask, word_ids, get_length(starts))
    positions = tf.range(get_length(groups)) - tf.gather(starts, word_ids)
    return SplitWords(word_ids, positions, member_mask, starts, ends)


def get_slot_keys(character_classes: tf.Tensor) -> tf.Tensor:
    """Return each character's key. A sentinel's key is its code instead."""
    return _look_up_classes(_SLOT_KEYS, character_classes)


def _look_up_classes(values: dict[str, int], character_classes: tf.Tensor) -> tf.Tensor:
    return gather_from_table(np.array([values.get(name, 0) for name in classes.CLASSES]), character_classes)
