"""Writes sentences as the model reads them: restored, single-spaced, and with sentinels for protected spans."""

from typing import NamedTuple

import tensorflow as tf

from gnmt_tf.graph.ops import (
    cast_to_int32,
    expand_ranges,
    find_indices,
    gather_nested,
    get_length,
    get_previous,
    interleave,
    sum_segments,
)
from gnmt_tf.graph.rules.lexer import Tokens, is_class, is_kind
from gnmt_tf.graph.rules.source_analysis import AnalyzedSource, Sentences
from gnmt_tf.graph.rules.utf8 import OMITTED, encode_utf8
from gnmt_tf.text.rules import character_classes as classes
from gnmt_tf.text.rules.token_patterns import CONTENT_KINDS, NUMBER_KINDS, SYMBOL_KINDS, TAG_KINDS, Kind
from gnmt_tf.text.special_tokens import END, SPACE

SPACES = " " + classes.NO_BREAK_SPACE
WIDTH_STEP = 60  # TFLite plans memory again only if the width differs from that of the last call


class BodyTokens(NamedTuple):
    """The tokens of the sentences in one search. Each is [tokens]."""

    tokens: Tokens
    row_ids: tf.Tensor
    is_visible: tf.Tensor  # as itself or as a sentinel; a space is not
    is_span: tf.Tensor  # copied from the source into the translation
    is_nominal: tf.Tensor  # a span that is a part of the sentence's grammar, as a name is and a tag is not
    sentinels: tf.Tensor  # from 1; 0 for a token that has none


class ModelInput(NamedTuple):
    text: tf.Tensor  # [rows, bytes]: a space before each word, END after the last, then at least one PAD
    origins: tf.Tensor  # [rows, bytes]: the source character that each byte comes from
    sentinel_counts: tf.Tensor  # [rows]
    body: BodyTokens


def build_model_input(source: AnalyzedSource, sentences: Sentences, max_sentinel_count: int) -> ModelInput:
    """`sentences` is a subset of `source.sentences`, with `masks_numbers` and `masks_symbols` for this attempt."""
    row_count = get_length(sentences.starts)
    body, sentinel_counts = _select_spans(source, sentences, max_sentinel_count)
    kinds, visible = body.tokens.kinds, find_indices(body.is_visible)

    # What lies between a visible token and the one before it decides whether a space does.
    masks = [is_kind(kinds, Kind.SPACE), body.is_span & ~body.is_visible, body.is_span & ~is_kind(kinds, *TAG_KINDS)]
    masks[2] &= ~body.is_visible
    totals = tf.gather(tf.cumsum(cast_to_int32(tf.stack(masks, 1))), visible)
    has_space, has_span, has_separator = tf.unstack(totals > get_previous(totals), axis=1)
    tokens, row_ids, sentinels = gather_nested((body.tokens, body.row_ids, body.sentinels), visible)
    is_content = is_kind(tokens.kinds, *CONTENT_KINDS)
    is_closing = is_kind(tokens.kinds, Kind.COMMA, Kind.PERIOD, Kind.EXCLAMATION, Kind.CLOSING_BRACKET)
    is_first = tf.concat([[True], row_ids[1:] > row_ids[:-1]], 0)
    has_space = (
        is_first | (has_space & ~(has_span & is_closing)) | (has_separator & is_content & get_previous(is_content))
    )
    # A no-break space that the model knows is kept, unless it would start the row.
    previous_codes = tf.gather(source.characters.codes, tokens.starts - 1)
    is_no_break = is_class(tf.gather(source.classes, tokens.starts - 1), classes.NO_BREAK_SPACE) & ~is_first
    separators = tf.where(has_space, tf.where(is_no_break, previous_codes, SPACE), OMITTED)

    origins, token_ids = expand_ranges(tokens.starts, tf.where(sentinels > 0, 1, tokens.lengths))
    starts, separators, sentinels, row_ids = gather_nested((tokens.starts, separators, sentinels, row_ids), token_ids)
    codes, apostrophes = gather_nested((source.characters.codes, source.apostrophes), origins)
    data, code_indices = encode_utf8(
        interleave(tf.where(origins > starts, apostrophes, separators), tf.where(sentinels > 0, sentinels, codes))
    )
    origins, row_ids = gather_nested((origins, row_ids), code_indices // 2)

    lengths = sum_segments(tf.ones_like(row_ids), row_ids, row_count)
    columns = tf.range((tf.reduce_max(lengths) + 1) // WIDTH_STEP * WIDTH_STEP + WIDTH_STEP)
    starts, lengths = (tf.expand_dims(values, 1) for values in (tf.cumsum(lengths, exclusive=True), lengths))
    data, origins = gather_nested((data, origins), starts + tf.minimum(columns, lengths - 1))
    text = tf.where(columns < lengths, data, END * cast_to_int32(tf.equal(columns, lengths)))
    return ModelInput(text, origins, sentinel_counts, body)


def _select_spans(
    source: AnalyzedSource, sentences: Sentences, max_sentinel_count: int
) -> tuple[BodyTokens, tf.Tensor]:
    indices, row_ids = expand_ranges(sentences.first_body_tokens, sentences.body_token_counts)
    tokens, is_protected = gather_nested((source.tokens, source.is_protected), indices)
    masks_numbers, masks_symbols = gather_nested((sentences.masks_numbers, sentences.masks_symbols), row_ids)
    kinds = tokens.kinds
    is_span = (
        is_protected | (masks_numbers & is_kind(kinds, *NUMBER_KINDS)) | (masks_symbols & is_kind(kinds, *SYMBOL_KINDS))
    )
    is_spaced = is_class(
        tf.gather(source.classes, tf.stack([tokens.starts - 1, tokens.starts + tokens.lengths])), SPACES
    )
    is_operator = is_kind(kinds, Kind.SYMBOL, Kind.ENTITY) & is_spaced[0] & is_spaced[1]  # as in "Tom & Mary"
    is_nominal = is_span & (is_kind(kinds, *CONTENT_KINDS) | is_operator)

    nominal_flags = cast_to_int32(is_nominal)
    counts = sum_segments(nominal_flags, row_ids, get_length(sentences.starts))
    ranks = (tf.cumsum(nominal_flags) - tf.gather(tf.cumsum(counts, exclusive=True), row_ids)) * nominal_flags
    sentinels = tf.where(ranks > max_sentinel_count, 0, ranks)
    is_visible = (sentinels > 0) | ~(is_span | is_kind(kinds, Kind.SPACE))
    return BodyTokens(tokens, row_ids, is_visible, is_span, is_nominal, sentinels), tf.minimum(
        counts, max_sentinel_count
    )
