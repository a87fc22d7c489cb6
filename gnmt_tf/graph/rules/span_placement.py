"""Copies protected spans into translations: at their sentinels, or else where the attention places them.

Shapes: k spans of all rows, j spans of one row at most, w words of one row at most.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from gnmt_tf.graph.ops import (
    batch_gather,
    cast_to_int32,
    count_in_segments,
    expand_ranges,
    find_indices,
    gather_nested,
    get_length,
    get_segment_ids,
    interleave,
    sum_segments,
)
from gnmt_tf.graph.rules.lexer import Tokens, classify_characters, is_class, is_kind
from gnmt_tf.graph.rules.model_input import SPACES, BodyTokens
from gnmt_tf.graph.rules.output_validation import SOFT_SPACE, ValidatedOutput
from gnmt_tf.graph.rules.source_analysis import AnalyzedSource
from gnmt_tf.graph.rules.utf8 import OMITTED
from gnmt_tf.limits import INPUT_BYTES, OUTPUT_BYTES
from gnmt_tf.text.rules import character_classes as classes
from gnmt_tf.text.rules.token_patterns import CONTENT_KINDS, Kind
from gnmt_tf.text.special_tokens import SENTINELS

_RANK_BITS, _GROUP_BITS = 11, 2  # a sort key is the position, the group at that position, then the source rank
_GROUP_SCALE, _POSITION_SCALE = 1 << _RANK_BITS, 1 << _RANK_BITS + _GROUP_BITS
_MAX_DISTANCE, _MAX_WORD_COUNT = 2 * INPUT_BYTES, 4 * OUTPUT_BYTES
_MAX_INDEX = 2**30  # exceeds any index, sort key or cost
_WORD_CLASSES = classes.WORD_CHARACTERS + classes.UNSPACED_LETTER
# A span that touched one of these would read as another number or name.
_JOINING_CLASSES = (
    classes.WORD_CHARACTERS + classes.CLOSING_BRACKETS + classes.SYMBOLS.replace(">", "") + ".,:/-" + classes.DASH
)


class _Spans(NamedTuple):
    """Each is [k]. Indices are of source characters."""

    starts: tf.Tensor
    ends: tf.Tensor
    sentinels: tf.Tensor
    is_nominal: tf.Tensor
    directions: tf.Tensor  # 1 opens a pair, -1 closes one, 0 stands alone
    previous_visible: tf.Tensor  # the last character that the model saw before the span, or -1
    next_visible: tf.Tensor  # the first one after it, or _MAX_INDEX
    attaches_right: tf.Tensor  # for a span that stands alone
    follows_content: tf.Tensor  # no visible word comes after it


class _Words(NamedTuple):
    """The content tokens of each span's row. Each is [k, w]."""

    is_valid: tf.Tensor
    starts: tf.Tensor
    ends: tf.Tensor
    origins: tf.Tensor
    codes: tf.Tensor


def insert_spans(
    source: AnalyzedSource, body: BodyTokens, output: ValidatedOutput, n_best: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the codes and origins of `output` with every span of `body` in each of its `n_best` rows, exactly once."""
    row_count = get_length(output.has_content)
    (span_counts,) = count_in_segments([body.is_span], body.row_ids, row_count // n_best)
    span_counts, first_spans = gather_nested(
        (span_counts, tf.cumsum(span_counts, exclusive=True)), tf.range(row_count) // n_best
    )
    span_indices, row_ids = expand_ranges(first_spans, span_counts)
    spans = gather_nested(_describe_spans(source, body), span_indices)
    row_span_indices, is_row_span = _index_row_members(span_counts, row_ids)
    words = _align_sentinels(_gather_words(output, row_ids, row_count), spans, row_ids, row_count)
    separators = find_indices(tf.equal(output.token_codes, 0))
    first_tokens = gather_nested(output.tokens, tf.gather(separators, row_ids) + 1)
    row_starts = first_tokens.starts + first_tokens.lengths * cast_to_int32(is_kind(first_tokens.kinds, Kind.SPACE))
    row_ends = tf.gather(output.tokens.starts, tf.gather(separators, row_ids + 1))

    partners = _find_partners(spans.directions, row_span_indices, is_row_span)
    positions, attaches_right, is_at_sentinel = _find_positions(spans, partners, words, row_starts, row_ends)
    ranks = tf.range(get_length(row_ids)) - row_span_indices[:, 0]
    # At one position, spans that attach to the left come first, and a sentinel's span comes last.
    groups = tf.where(is_at_sentinel, 2, cast_to_int32(attaches_right))
    keys = (positions - row_starts) * _POSITION_SCALE + groups * _GROUP_SCALE + ranks

    # Where pairs would cross, the row's spans keep their source order instead.
    is_crossing = _find_crossings(spans.directions, partners, keys, row_span_indices, is_row_span)
    is_reordered = tf.gather(count_in_segments([is_crossing], row_ids, row_count)[0], row_ids) > 0
    is_earlier_mark = (
        is_row_span
        & (row_span_indices <= _to_column(tf.range(get_length(keys))))
        & ~tf.gather(is_at_sentinel, row_span_indices)
    )
    max_keys = tf.reduce_max(tf.gather(keys, row_span_indices) * cast_to_int32(is_earlier_mark), axis=1)
    keys = tf.where(is_reordered & ~is_at_sentinel, max_keys // _GROUP_SCALE * _GROUP_SCALE + ranks, keys)

    sorted_indices = row_span_indices[:, 0] + tf.reduce_sum(
        cast_to_int32(is_row_span & (tf.gather(keys, row_span_indices) < _to_column(keys))), 1
    )
    order = sum_segments(tf.range(get_length(keys)), sorted_indices, get_length(keys))
    return _splice_spans(
        source,
        output,
        *gather_nested((spans, row_starts + keys // _POSITION_SCALE, attaches_right, is_at_sentinel), order),
    )


def _describe_spans(source: AnalyzedSource, body: BodyTokens) -> _Spans:
    indices, visible = find_indices(body.is_span), find_indices(body.is_visible)
    tokens, row_ids = gather_nested((body.tokens, body.row_ids), indices)
    ends = tokens.starts + tokens.lengths

    def gather_neighbour(visible_indices: tf.Tensor) -> tuple[Tokens, tf.Tensor]:
        clipped = tf.clip_by_value(visible_indices, 0, get_length(visible) - 1)
        neighbours, neighbour_rows = gather_nested((body.tokens, body.row_ids), tf.gather(visible, clipped))
        return neighbours, tf.equal(clipped, visible_indices) & tf.equal(neighbour_rows, row_ids)

    visible_flags = cast_to_int32(body.is_visible)
    previous, has_previous = gather_neighbour(tf.gather(tf.cumsum(visible_flags, exclusive=True), indices) - 1)
    following, has_next = gather_neighbour(tf.gather(tf.cumsum(visible_flags), indices))
    content_flags = visible_flags * cast_to_int32(is_kind(body.tokens.kinds, *CONTENT_KINDS))
    content_ends = tf.cumsum(sum_segments(content_flags, body.row_ids, body.row_ids[-1] + 1))
    follows_content = tf.equal(tf.gather(tf.cumsum(content_flags), indices), tf.gather(content_ends, row_ids))

    class_before, class_after = tf.gather(source.classes, tokens.starts - 1), tf.gather(source.classes, ends)
    is_prefix = ~is_class(class_before, _WORD_CLASSES) & is_class(class_after, _WORD_CLASSES)
    is_suffix = ~is_class(class_before, SPACES) & ~is_class(class_after, _WORD_CLASSES)
    directions = np.zeros(len(Kind), np.int32)
    directions[[Kind.OPENING_TAG, Kind.OPENING_BRACKET]], directions[[Kind.CLOSING_TAG, Kind.CLOSING_BRACKET]] = 1, -1
    emphasis_directions = cast_to_int32(is_prefix) - cast_to_int32(is_suffix)
    is_nominal = tf.gather(body.is_nominal, indices)
    follows_word = has_previous & is_kind(previous.kinds, *CONTENT_KINDS)
    return _Spans(
        starts=tokens.starts,
        ends=ends,
        sentinels=tf.gather(body.sentinels, indices),
        is_nominal=is_nominal,
        directions=tf.where(
            is_kind(tokens.kinds, Kind.EMPHASIS), emphasis_directions, tf.gather(directions, tokens.kinds)
        ),
        previous_visible=tf.where(has_previous, previous.starts + previous.lengths - 1, -1),
        next_visible=tf.where(has_next, following.starts, _MAX_INDEX),
        attaches_right=~has_previous | (~follows_content & (~follows_word | (is_prefix & ~is_nominal))),
        follows_content=follows_content,
    )


def _gather_words(output: ValidatedOutput, row_ids: tf.Tensor, row_count: tf.Tensor) -> _Words:
    (word_counts,) = count_in_segments([output.is_content], output.row_ids, row_count)
    word_indices, is_valid = _index_row_members(word_counts, row_ids)
    token_indices = tf.gather(tf.pad(find_indices(output.is_content), [[0, 1]]), word_indices)
    tokens, codes = gather_nested((output.tokens, output.token_codes), token_indices)
    # A word's first piece may be an elided article, as in "l'Europe", which attends to another source word.
    origins = tf.gather(output.origins, tokens.starts + tokens.lengths // 2)
    return _Words(is_valid, tokens.starts, tokens.starts + tokens.lengths, origins, codes)


def _align_sentinels(words: _Words, spans: _Spans, row_ids: tf.Tensor, row_count: tf.Tensor) -> _Words:
    """A sentinel's origin is its span, whatever it attended to, so that marks around the span stay around it."""
    width = len(SENTINELS) + 1
    starts = sum_segments(spans.starts, row_ids * width + spans.sentinels, row_count * width)
    is_sentinel = (words.codes > 0) & (words.codes < width)
    origins = tf.gather(starts, _to_column(row_ids * width) + words.codes * cast_to_int32(is_sentinel))
    return words._replace(origins=tf.where(is_sentinel, origins, words.origins))


def _index_row_members(member_counts: tf.Tensor, row_ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """For members stored row after row, return the indices of those of each given row, and which are not padding."""
    columns = tf.range(tf.maximum(tf.reduce_max(member_counts), 1))
    counts, firsts = (
        _to_column(tf.gather(values, row_ids)) for values in (member_counts, tf.cumsum(member_counts, exclusive=True))
    )
    return firsts + tf.minimum(columns, tf.maximum(counts - 1, 0)), columns < counts


def _find_partners(directions: tf.Tensor, row_span_indices: tf.Tensor, is_row_span: tf.Tensor) -> tf.Tensor:
    """Return the span that completes each span's pair. A span without one is its own partner."""
    indices = tf.range(get_length(directions))
    depths = tf.cumsum(directions) + cast_to_int32(directions < 0)
    distances = (row_span_indices - _to_column(indices)) * _to_column(directions)
    is_match = tf.equal(tf.gather(depths, row_span_indices), _to_column(depths)) & (
        tf.gather(directions, row_span_indices) * _to_column(directions) < 0
    )
    distances = tf.reduce_min(tf.where(is_row_span & is_match & (distances > 0), distances, _MAX_INDEX), axis=1)
    return indices + directions * distances * cast_to_int32(distances < _MAX_INDEX)


def _find_positions(
    spans: _Spans, partners: tf.Tensor, words: _Words, row_starts: tf.Tensor, row_ends: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Return where each span goes in the output, whether it attaches to the right, and whether a sentinel is there."""
    is_opening, is_closing = spans.directions > 0, spans.directions < 0
    has_partner = tf.not_equal(partners, tf.range(get_length(partners)))
    # A mark without a partner encloses the rest of the sentence.
    first_inside = tf.where(
        is_opening, spans.next_visible, tf.where(has_partner, tf.gather(spans.next_visible, partners), 0)
    )
    last_inside = tf.where(
        is_closing,
        spans.previous_visible,
        tf.where(has_partner, tf.gather(spans.previous_visible, partners), _MAX_INDEX - 1),
    )
    is_pair = (is_opening | is_closing) & (first_inside <= last_inside)
    first_words, last_words = _find_enclosed_words(words, first_inside, last_inside)
    last_valid = tf.maximum(tf.reduce_sum(cast_to_int32(words.is_valid), axis=1) - 1, 0)

    # An empty pair moves with the span that it encloses, so that the three stay together.
    attaches_right = tf.where(
        is_pair, is_opening, spans.attaches_right & ((spans.previous_visible < 0) | ~spans.follows_content)
    )
    anchors = tf.where(attaches_right, spans.next_visible, spans.previous_visible)
    neighbours = _find_nearest_word(words, anchors, attaches_right)
    neighbours = tf.where(spans.follows_content, last_valid, neighbours)
    word_indices = tf.where(is_pair, tf.where(is_opening, first_words, last_words), neighbours)
    positions = tf.where(
        attaches_right, batch_gather(words.starts, word_indices), batch_gather(words.ends, word_indices)
    )
    is_first = (spans.previous_visible < 0) & (~is_pair | (is_opening & (word_indices < 1)))
    is_last = (spans.next_visible >= _MAX_INDEX) & (~is_pair | (is_closing & (word_indices >= last_valid)))
    positions = tf.where(is_first, row_starts, tf.where(is_last, row_ends, positions))

    is_sentinel = words.is_valid & tf.equal(words.codes, _to_column(spans.sentinels))
    sentinel_positions = tf.reduce_min(tf.where(is_sentinel, words.starts, _MAX_INDEX), axis=1)
    is_at_sentinel = sentinel_positions < _MAX_INDEX
    positions = tf.clip_by_value(tf.where(is_at_sentinel, sentinel_positions, positions), row_starts, row_ends)
    return positions, attaches_right, is_at_sentinel


def _find_enclosed_words(words: _Words, first_inside: tf.Tensor, last_inside: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the first and last word of the run that best matches a source range, so that a stray word is left out."""
    is_inside = (
        words.is_valid & (words.origins >= _to_column(first_inside)) & (words.origins <= _to_column(last_inside))
    )
    inside_flags = cast_to_int32(is_inside)
    inside_counts = tf.cumsum(inside_flags, axis=1)
    # The run is the one of the largest sum through the median word, where a word inside adds 3 and one outside takes 2.
    median = tf.reduce_sum(cast_to_int32(2 * inside_counts <= inside_counts[:, -1:]), axis=1)
    nearest = _find_nearest_word(words, first_inside, tf.ones_like(first_inside, tf.bool))
    centers = _to_column(tf.where(inside_counts[:, -1] > 0, median, nearest))
    columns, gains = tf.range(tf.shape(is_inside)[1]), 5 * inside_flags - 2
    sums = tf.cumsum(gains, axis=1)
    first_words = tf.argmax(tf.where(columns <= centers, gains - sums, -_MAX_INDEX), axis=1, output_type=tf.int32)
    return first_words, tf.argmax(tf.where(columns >= centers, sums, -_MAX_INDEX), axis=1, output_type=tf.int32)


def _find_nearest_word(words: _Words, anchors: tf.Tensor, looks_right: tf.Tensor) -> tf.Tensor:
    """Return the word whose origin is nearest to each anchor on the given side. A tie goes to the outermost word."""
    signs = _to_column(2 * cast_to_int32(looks_right) - 1)
    distances = tf.clip_by_value((words.origins - _to_column(anchors)) * signs, -_MAX_DISTANCE, _MAX_DISTANCE)
    costs = tf.where(distances < 0, _MAX_DISTANCE - distances, distances) * _MAX_WORD_COUNT
    costs += tf.range(tf.shape(distances)[1]) * signs
    return tf.argmax(tf.where(words.is_valid, -costs, -_MAX_INDEX), axis=1, output_type=tf.int32)


def _find_crossings(
    directions: tf.Tensor, partners: tf.Tensor, keys: tf.Tensor, row_span_indices: tf.Tensor, is_row_span: tf.Tensor
) -> tf.Tensor:
    """Return whether each mark's pair encloses other marks in the output than it does in the source."""
    indices = tf.range(get_length(keys))
    has_partner = tf.not_equal(partners, indices)

    def find_enclosed(own: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
        partner_values = tf.where(has_partner, tf.gather(own, partners), directions * _MAX_INDEX)
        signs = _to_column(directions)
        return (signs * others > signs * _to_column(own)) & (signs * others < signs * _to_column(partner_values))

    is_different = tf.not_equal(
        find_enclosed(indices, row_span_indices), find_enclosed(keys, tf.gather(keys, row_span_indices))
    )
    is_mark = is_row_span & tf.not_equal(tf.gather(directions, row_span_indices), 0)
    is_reversed = (tf.gather(keys, partners) - keys) * directions < 0
    return is_reversed | (tf.reduce_max(cast_to_int32(is_mark & is_different), axis=1) > 0)


def _splice_spans(
    source: AnalyzedSource,
    output: ValidatedOutput,
    spans: _Spans,
    positions: tf.Tensor,
    attaches_right: tf.Tensor,
    is_at_sentinel: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Each span adds four ranges: the output before it, and the span between its two neighbouring source characters."""
    output_length, ones = get_length(output.codes), tf.ones_like(positions)
    resumes = positions + cast_to_int32(is_at_sentinel)
    text_starts = tf.concat([[0], resumes[:-1]], 0)
    span_starts, span_ends = spans.starts + output_length, spans.ends + output_length
    starts = tf.concat([interleave(text_starts, span_starts - 1, span_starts, span_ends), resumes[-1:]], 0)
    lengths = interleave(positions - text_starts, ones, span_ends - span_starts, ones)
    indices, range_ids = expand_ranges(starts, tf.concat([lengths, output_length - resumes[-1:]], 0))
    originals = source.characters.originals
    codes = tf.gather(tf.concat([output.codes, originals], 0), indices)
    origins = tf.where(
        indices < output_length,
        tf.gather(output.origins, tf.minimum(indices, output_length - 1)),
        indices - output_length,
    )

    # Each neighbouring character now becomes a space, or nothing.
    is_before, is_after = tf.equal(range_ids % 4, 1), tf.equal(range_ids % 4, 3)
    is_nominal, attaches_right, is_at_sentinel = gather_nested(
        (spans.is_nominal, attaches_right, is_at_sentinel), tf.minimum(range_ids // 4, get_length(ones) - 1)
    )
    is_text = ~(is_before | is_after) & tf.not_equal(codes, OMITTED)
    text_codes = tf.gather(codes, find_indices(is_text))
    adjacent = tf.gather(
        text_codes, tf.minimum(get_segment_ids(is_text) + cast_to_int32(is_after), get_length(text_codes) - 1)
    )
    adjacent_classes = classify_characters(tf.maximum(adjacent, 0))
    would_join = tf.where(
        is_before, is_class(adjacent_classes, _JOINING_CLASSES), is_class(adjacent_classes, classes.WORD_CHARACTERS)
    )
    keeps_space = is_class(classify_characters(codes), SPACES) & ~is_at_sentinel & tf.equal(is_after, attaches_right)
    is_space = keeps_space | (is_nominal & would_join & tf.not_equal(adjacent, codes))
    return tf.where(is_before | is_after, tf.where(is_space, SOFT_SPACE, OMITTED), codes), origins


def _to_column(vector: tf.Tensor) -> tf.Tensor:
    return tf.expand_dims(vector, 1)
