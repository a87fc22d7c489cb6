"""Decides what the model reads of each token, and describes the spans that are copied around it."""

import string
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from gnmt_tf.graph.ops import (
    cast_to_int32,
    count_earlier,
    count_in_segments,
    expand_ranges,
    find_indices,
    gather_nested,
    get_length,
    get_next,
    get_previous,
    interleave,
    pack_record,
    run_if_any,
    sum_segments,
)
from gnmt_tf.graph.rules.lexer import TokenizedText, is_class, is_kind
from gnmt_tf.graph.rules.prepared_source import MAX_INDEX, Spans
from gnmt_tf.graph.rules.utf8 import OMITTED, encode_utf8
from gnmt_tf.graph.rules.word_splitter import CLOSING_KEY, MIN_NUMBER_KEY, OPENING_KEY, get_slot_keys
from gnmt_tf.text.rules import character_classes as classes
from gnmt_tf.text.rules.token_patterns import CONTENT_KINDS, NUMBER_KINDS, TAG_KINDS, Kind
from gnmt_tf.text.special_tokens import SPACE

MAX_VISIBLE_DIGITS = 4  # a year or a count decides the words around it. A longer number becomes a sentinel.
_ORDINARY_KINDS = (
    *(Kind.WORD, Kind.APOSTROPHE_ENTITY, Kind.PUNCTUATION, Kind.COMMA, Kind.CLAUSE_END),
    *(Kind.PERIOD, Kind.EXCLAMATION, Kind.FULL_STOP),
)
_WORD_CLASSES = classes.WORD_CHARACTERS + classes.UNSPACED_LETTER
_GAP_CLASSES = classes.SPACES + "\0\t\n\r"


class BodyTokens(NamedTuple):
    """Each is [tokens]."""

    sentence_ids: tf.Tensor
    in_body: tf.Tensor  # in a sentence to translate, and not white space
    is_readable: tf.Tensor  # the model was trained on all its characters
    needs_space: tf.Tensor  # for the model, although the source has none before it


class ModelInput(NamedTuple):
    table: tf.Tensor  # see `PreparedSource.model_input`
    lengths: tf.Tensor  # [sentences], in bytes
    spans: tf.Tensor  # packed `Spans`
    span_counts: tf.Tensor  # [sentences, 4]: of all spans, sentinels, visible numbers and visible brackets


def build_model_input(
    text: TokenizedText, apostrophes: tf.Tensor, body: BodyTokens, sentence_count: tf.Tensor, max_sentinel_count: int
) -> ModelInput:
    """Write each sentence with single spaces, and with one before its first word. `text` has its spelling restored."""
    kinds = text.tokens.kinds
    is_ordinary = body.in_body & body.is_readable & is_kind(kinds, *_ORDINARY_KINDS)
    is_other = body.in_body & ~is_ordinary
    no_spans = tf.zeros([1, len(Spans._fields)], tf.int32), tf.zeros([sentence_count, 4], tf.int32)
    codes, is_visible, has_space, spans, span_counts = run_if_any(
        is_other,
        lambda: _replace_spans(text, body, is_other, sentence_count, max_sentinel_count),
        (text.codes, is_ordinary, is_kind(get_previous(kinds), Kind.SPACE), *no_spans),
    )
    # The final NUL keeps the tensors from being empty.
    visible = tf.concat([find_indices(is_visible), [get_length(kinds) - 1]], 0)
    tokens, sentence_ids, has_space = gather_nested(
        (text.tokens, body.sentence_ids, has_space | body.needs_space), visible
    )
    is_first = tf.concat([[True], sentence_ids[1:] > sentence_ids[:-1]], 0)
    # A no-break space that the model knows is kept, unless it would start the sentence.
    previous_codes, previous_classes = gather_nested((text.codes, text.classes), tokens.starts - 1)
    spaces = tf.where(is_class(previous_classes, classes.NO_BREAK_SPACE) & ~is_first, previous_codes, SPACE)
    spaces = tf.where(is_first | has_space, spaces, OMITTED)

    origins, token_ids = expand_ranges(tokens.starts, tokens.lengths)
    starts, spaces, sentence_ids = gather_nested((tokens.starts, spaces, sentence_ids), token_ids)
    codes, apostrophes = gather_nested((codes, apostrophes), origins)
    data, code_indices = encode_utf8(interleave(tf.where(origins > starts, apostrophes, spaces), codes))
    origins, sentence_ids = gather_nested((origins, sentence_ids), code_indices // 2)
    lengths = count_in_segments(sentence_ids < sentence_count - 1, sentence_ids, sentence_count)
    return ModelInput(tf.stack([data, origins], 1), lengths, spans, span_counts)


def _replace_spans(
    text: TokenizedText, body: BodyTokens, is_other: tf.Tensor, sentence_count: tf.Tensor, max_sentinel_count: int
) -> tuple[tf.Tensor, ...]:
    """Return the codes to read, which tokens are visible, which of those follow a space, the spans and their counts."""
    tokens, kinds, sentence_ids = text.tokens, text.tokens.kinds, body.sentence_ids
    token_count, is_digit = get_length(kinds), is_class(text.classes, string.digits)
    before, first, after = (
        tf.gather(text.classes, tf.clip_by_value(indices, 0, get_length(text.classes) - 1))
        for indices in (tokens.starts - 1, tokens.starts, tokens.starts + tokens.lengths)
    )

    def sum_over_sentence(values: tf.Tensor) -> tf.Tensor:
        return tf.gather(sum_segments(cast_to_int32(values), sentence_ids, sentence_count), sentence_ids)

    # A single quote after a letter is an apostrophe, unless it can close a quotation.
    is_single_quote, follows_word = is_class(first, "'") & is_kind(kinds, Kind.QUOTE), is_class(before, _WORD_CLASSES)
    is_in_quotation = count_earlier(is_single_quote, sentence_ids, sentence_count) % 2 > 0
    is_in_quotation &= sum_over_sentence(is_single_quote & ~follows_word) > 0
    is_span = is_other & ~(is_single_quote & follows_word & ~is_in_quotation)
    is_number = is_span & is_kind(kinds, *NUMBER_KINDS)
    is_operator = is_kind(kinds, Kind.SYMBOL, Kind.ENTITY) & is_class(before, classes.SPACES)  # as in "Tom & Mary"
    is_nominal = is_span & (is_kind(kinds, *CONTENT_KINDS) | (is_operator & is_class(after, classes.SPACES)))

    keys = sum_segments(get_slot_keys(text.classes), text.token_ids, token_count)
    is_integer = tf.equal(count_in_segments(is_digit, text.token_ids, token_count), tokens.lengths)
    is_short_integer = is_integer & (tokens.lengths <= MAX_VISIBLE_DIGITS) & body.is_readable
    is_replaceable = is_nominal & ~(is_number & is_short_integer)
    sentinels = count_earlier(is_replaceable, sentence_ids, sentence_count) + 1
    is_sentinel = is_replaceable & (sentinels <= max_sentinel_count)
    is_visible_number = is_number & ~is_sentinel & (keys >= MIN_NUMBER_KEY)
    is_bracket = is_span & body.is_readable & (tokens.lengths < 2) & (keys >= OPENING_KEY) & (keys <= CLOSING_KEY)
    is_bracket &= tf.equal(sum_over_sentence(tf.where(is_bracket, 2 * (keys - OPENING_KEY) - 1, 0)), 0)
    keys = tf.where(is_sentinel, sentinels, tf.where(is_visible_number | is_bracket, keys, 0))
    is_visible = body.in_body & (~is_span | (keys > 0))

    # Of a number that has no sentinel, the model reads only the digits.
    in_sentinel, in_number, character_keys = gather_nested((is_sentinel, is_visible_number, keys), text.token_ids)
    codes = tf.where(in_sentinel & (text.positions < 1), character_keys, text.codes)
    is_omitted = (in_sentinel & (text.positions > 0)) | (in_number & ~is_digit)
    codes = tf.where(
        is_omitted | ~tf.gather(body.in_body, text.token_ids) & is_class(text.classes, "."), OMITTED, codes
    )

    # What lies between a visible token and the one before it decides whether a space does.
    is_hidden = is_span & ~is_visible
    totals = tf.cumsum(pack_record((is_kind(kinds, Kind.SPACE), is_hidden, is_hidden & ~is_kind(kinds, *TAG_KINDS))))
    visible_flags, visible = cast_to_int32(is_visible), find_indices(is_visible)
    padded = tf.concat([[0], visible, [token_count - 1]], 0)
    previous, following = (
        tf.gather(padded, tf.cumsum(visible_flags, exclusive=True)),
        tf.gather(padded, tf.cumsum(visible_flags) + 1),
    )
    has_space, has_hidden, has_separator = tf.unstack(totals > tf.gather(totals, previous), 3, axis=1)
    is_content = is_kind(kinds, *CONTENT_KINDS)
    is_closing = is_kind(kinds, Kind.COMMA, Kind.PERIOD, Kind.EXCLAMATION, Kind.CLOSING_BRACKET)
    follows_content = tf.gather(is_content, previous)
    has_space = (has_space & ~(has_hidden & is_closing)) | (has_separator & is_content & follows_content)

    has_previous, has_next = (
        tf.equal(tf.gather(sentence_ids, indices), sentence_ids) & tf.gather(is_visible, indices)
        for indices in (previous, following)
    )
    is_visible_content, ends = is_content & is_visible, tokens.starts + tokens.lengths
    earlier_counts = count_earlier(is_visible_content, sentence_ids, sentence_count)
    is_after_content = earlier_counts + cast_to_int32(is_visible_content) >= sum_over_sentence(is_visible_content)
    is_prefix = ~follows_word & get_next(is_visible_content) & ~is_nominal
    spans = Spans(
        starts=tokens.starts,
        ends=ends,
        slot_keys=keys,
        directions=_find_directions(kinds, before, after, is_span, sentence_ids, sentence_count),
        previous_starts=tf.gather(tokens.starts, previous),
        previous_visible=tf.where(has_previous, tf.gather(ends, previous) - 1, -1),
        next_visible=tf.where(has_next, tf.gather(tokens.starts, following), MAX_INDEX),
        next_ends=tf.gather(ends, following),
        is_nominal=is_nominal,
        is_number=is_number,
        is_inflectable=is_integer,
        is_right_attached=~has_previous | (~is_after_content & (~follows_content | is_prefix)),
        is_after_content=is_after_content,
    )
    counts = sum_segments(
        pack_record((is_span, is_sentinel, is_visible_number, is_bracket)), sentence_ids, sentence_count
    )
    # Row 0 is unused, and keeps the table from being empty.
    indices = tf.concat([[0], find_indices(is_span)], 0)
    return codes, is_visible, has_space, tf.gather(pack_record(spans), indices), counts


def _find_directions(
    kinds: tf.Tensor,
    before: tf.Tensor,
    after: tf.Tensor,
    is_span: tf.Tensor,
    sentence_ids: tf.Tensor,
    sentence_count: tf.Tensor,
) -> tf.Tensor:
    """A quotation mark or emphasis opens or closes by the classes `before` and `after` it, or else by alternation."""
    directions = np.zeros(len(Kind), np.int32)
    directions[[Kind.OPENING_TAG, Kind.OPENING_BRACKET]], directions[[Kind.CLOSING_TAG, Kind.CLOSING_BRACKET]] = 1, -1
    may_open = ~is_class(after, _GAP_CLASSES + ".,;:!?)") & ~is_class(before, classes.WORD_CHARACTERS)
    may_close = ~is_class(before, _GAP_CLASSES + "(") & ~is_class(after, classes.WORD_CHARACTERS)
    by_context, is_quote = cast_to_int32(may_open) - cast_to_int32(may_close), is_span & is_kind(kinds, Kind.QUOTE)
    by_alternation = 1 - count_earlier(is_quote, sentence_ids, sentence_count) % 2 * 2
    by_context = tf.where(is_quote & tf.equal(by_context, 0), by_alternation, by_context)
    return tf.where(is_kind(kinds, Kind.QUOTE, Kind.EMPHASIS), by_context, tf.gather(directions, kinds))
