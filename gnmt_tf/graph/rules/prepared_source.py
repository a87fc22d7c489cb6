"""What the text rules pass from their first half, before the search, to their second half, after it."""

from typing import NamedTuple

import tensorflow as tf

MAX_INDEX = 2**30  # exceeds any index, sort key or cost


class Sentences(NamedTuple):
    """Each is [sentences]. They cover all characters, and only the body of each goes through the model."""

    input_lengths: tf.Tensor  # in `PreparedSource.model_input`; 0 for a sentence that is copied
    input_starts: tf.Tensor
    indices: tf.Tensor  # in source order
    starts: tf.Tensor  # in characters
    body_starts: tf.Tensor
    body_ends: tf.Tensor
    first_spans: tf.Tensor
    span_counts: tf.Tensor
    sentinel_counts: tf.Tensor
    has_numbers: tf.Tensor
    has_visible_numbers: tf.Tensor
    has_visible_brackets: tf.Tensor
    has_final_ellipsis: tf.Tensor
    is_uppercase: tf.Tensor


class Spans(NamedTuple):
    """The tokens that are copied into translations. Each is [spans], and indices are of source characters."""

    starts: tf.Tensor
    ends: tf.Tensor
    slot_keys: tf.Tensor  # of what the model reads in the span's stead, and is to write; 0 if it reads nothing
    directions: tf.Tensor  # 1 opens a pair, -1 closes one, 0 stands alone
    previous_starts: tf.Tensor  # of the token that the model reads before the span
    previous_visible: tf.Tensor  # that token's last character, or -1
    next_visible: tf.Tensor  # the first character of the token that the model reads after the span, or MAX_INDEX
    next_ends: tf.Tensor
    is_nominal: tf.Tensor  # a part of the sentence's grammar, as a name is and a tag is not
    is_number: tf.Tensor
    is_inflectable: tf.Tensor  # the model may attach a suffix, as in "1990er"
    is_right_attached: tf.Tensor  # for a span that stands alone
    is_after_content: tf.Tensor  # no visible word comes after it


class PreparedSource(NamedTuple):
    """Each is an int32 table."""

    characters: tf.Tensor  # [characters, 2]: what a copy writes, and its offset. A NUL is before and after each row.
    model_input: tf.Tensor  # [bytes, 2]: what the model reads, and the character that it comes from
    sentences: tf.Tensor  # packed `Sentences`, the longest input first. The last one has no input.
    spans: tf.Tensor  # packed `Spans`
