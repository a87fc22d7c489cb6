"""Copies spans into translations: at the slots that the model wrote for them, or else where the attention places them.

Shapes: k spans of all rows, j spans of one row at most, w words of one row at most.
"""

from typing import NamedTuple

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
    run_if_any,
    sum_segments,
    unpack_record,
)
from gnmt_tf.graph.rules.lexer import classify_characters, is_class
from gnmt_tf.graph.rules.prepared_source import MAX_INDEX, PreparedSource, Sentences, Spans
from gnmt_tf.graph.rules.utf8 import OMITTED
from gnmt_tf.graph.rules.word_splitter import SplitWords, get_slot_keys
from gnmt_tf.limits import INPUT_BYTES, OUTPUT_BYTES
from gnmt_tf.text.rules import character_classes as classes

SOFT_SPACE = -2  # a space that merges with its neighbours, and is dropped at either end of a row
_RANK_BITS, _GROUP_BITS = 11, 2  # a sort key is the position, the group at that position, then the source rank
_GROUP_SCALE, _POSITION_SCALE = 1 << _RANK_BITS, 1 << _RANK_BITS + _GROUP_BITS
_MAX_DISTANCE, _MAX_WORD_COUNT = 2 * INPUT_BYTES, 4 * OUTPUT_BYTES
# A span that touched one of these would read as another number or name.
_JOINING_CLASSES = (
    classes.WORD_CHARACTERS + classes.CLOSING_BRACKETS + classes.SYMBOLS.replace(">", "") + ".,:/-" + classes.DASH
)


class OutputText(NamedTuple):
    """A stream of rows, one for each hypothesis, with a NUL before and after each. The tensors are [characters]."""

    codes: tf.Tensor  # with SOFT_SPACE and OMITTED for what was removed, as every slot is
    origins: tf.Tensor  # the source character that each one attended to
    written: tf.Tensor  # the codes as the model wrote them
    classes: tf.Tensor  # of `written`
    row_ids: tf.Tensor
    is_repetition: tf.Tensor
    words: SplitWords


class _Words(NamedTuple):
    """The words of each span's row. Each is [k, w]."""

    is_valid: tf.Tensor
    starts: tf.Tensor
    ends: tf.Tensor
    origins: tf.Tensor


class _RowSpans(NamedTuple):
    """The spans of each span's row. Each is [k, j]."""

    indices: tf.Tensor
    is_valid: tf.Tensor

    def count_smaller(self, keys: tf.Tensor, is_counted: tf.Tensor) -> tf.Tensor:
        """Count the spans in each span's row that have a smaller key, among those of `is_counted` [k, j]."""
        return tf.reduce_sum(cast_to_int32(is_counted & (tf.gather(keys, self.indices) < _to_column(keys))), axis=1)


def insert_spans(source: PreparedSource, sentences: Sentences, output: OutputText) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the codes and origins of `output` with each span of each row's sentence in it, exactly once."""
    span_indices, row_ids = expand_ranges(sentences.first_spans, sentences.span_counts)
    spans, originals = unpack_record(Spans, tf.gather(source.spans, span_indices)), source.characters[:, 0]
    row_spans, indices = _RowSpans(*_index_row_members(sentences.span_counts, row_ids)), tf.range(get_length(row_ids))
    words, slots, has_slot = _find_slots(output, spans, row_spans, row_ids, get_length(sentences.starts))
    separators = find_indices(tf.equal(output.codes, 0))
    row_starts, row_ends = tf.gather(separators, row_ids) + 1, tf.gather(separators, row_ids + 1)
    row_starts += cast_to_int32(is_class(tf.gather(output.classes, row_starts), " "))

    partners = _find_partners(spans.directions, row_spans)
    previous_classes, first_classes = (
        classify_characters(tf.gather(originals, tf.maximum(characters, 0)))
        for characters in (spans.previous_visible, spans.starts)
    )
    is_clause = tf.where(
        spans.directions > 0,
        is_class(first_classes, "\"'" + classes.QUOTE),
        is_class(tf.gather(previous_classes, partners), ",:"),
    )
    positions, is_right_attached = _find_positions(spans, partners, is_clause, words, row_starts, row_ends)
    # A question mark or exclamation mark that was inside a pair stays inside.
    is_inside = tf.equal(tf.gather(output.classes, positions), previous_classes) & is_class(previous_classes, "!?")
    is_inside &= spans.directions < 0
    positions = tf.where(has_slot, batch_gather(words.starts, slots), positions + cast_to_int32(is_inside))
    # A pair around one span moves with it, if the model dropped its slot.
    inner = (partners + indices) // 2
    is_wrapper = tf.equal(tf.gather(spans.starts, inner), tf.gather(spans.next_visible, tf.minimum(partners, indices)))
    is_wrapper &= tf.gather(spans.ends, inner) > tf.gather(spans.previous_visible, tf.maximum(partners, indices))
    positions, is_right_attached = gather_nested(
        (positions, is_right_attached), tf.where(is_wrapper & ~tf.gather(has_slot, inner), inner, indices)
    )
    is_fixed = has_slot & spans.is_nominal  # a bracket can still be moved
    slot_lengths = (batch_gather(words.ends, slots) - positions) * cast_to_int32(is_fixed)
    # At one position, spans that attach to the left come first, and the span that fills a slot comes last.
    groups, ranks = tf.where(is_fixed, 2, cast_to_int32(is_right_attached)), indices - row_spans.indices[:, 0]
    keys = (positions - row_starts) * _POSITION_SCALE + groups * _GROUP_SCALE + ranks

    def uncross_pairs() -> tf.Tensor:
        """Where pairs would cross, the row's spans keep their source order instead."""
        is_crossing = tf.gather(_find_crossings(spans.directions, partners, keys, row_spans), row_spans.indices)
        is_earlier = (row_spans.indices <= _to_column(indices)) & ~tf.gather(is_fixed, row_spans.indices)
        max_keys = tf.reduce_max(tf.gather(keys, row_spans.indices) * cast_to_int32(is_earlier), axis=1)
        is_moved = (tf.reduce_max(cast_to_int32(is_crossing), axis=1) > 0) & ~is_fixed
        return tf.where(is_moved, max_keys // _GROUP_SCALE * _GROUP_SCALE + ranks, keys)

    keys = run_if_any(tf.not_equal(spans.directions, 0), uncross_pairs, keys)
    sorted_indices = row_spans.indices[:, 0] + row_spans.count_smaller(keys, row_spans.is_valid)
    is_counted = row_spans.is_valid & tf.gather(spans.is_number, row_spans.indices)
    shifts = row_spans.count_smaller(keys, is_counted) - row_spans.count_smaller(indices, is_counted)
    shifts *= cast_to_int32(spans.is_number)
    contents = run_if_any(shifts > 0, lambda: _order_numbers(spans, shifts, row_spans, words, slots, has_slot), indices)
    order = sum_segments(indices, sorted_indices, get_length(keys))
    placements = row_starts + keys // _POSITION_SCALE, slot_lengths, is_right_attached
    return _splice_spans(
        originals, output, gather_nested(spans, tf.gather(contents, order)), *gather_nested(placements, order)
    )


def _find_slots(
    output: OutputText, spans: Spans, row_spans: _RowSpans, row_ids: tf.Tensor, row_count: tf.Tensor
) -> tuple[_Words, tf.Tensor, tf.Tensor]:
    """Return each span's words, the index of its slot among them, and whether it has one."""
    character_keys = tf.where(is_class(output.classes, classes.SENTINEL), output.written, get_slot_keys(output.classes))
    starts, ends, word_count = output.words.starts, output.words.ends, get_length(output.words.starts)
    keys = sum_segments(character_keys, output.words.word_ids, word_count)
    is_kept = tf.gather((output.written > 0) & ~output.is_repetition, starts)
    columns, is_valid = _index_row_members(
        count_in_segments(is_kept, tf.gather(output.row_ids, starts), row_count), row_ids
    )
    word_ids = tf.gather(tf.pad(find_indices(is_kept), [[0, 1]]), columns)

    # Among spans with one key, the nth gets the nth slot with that key.
    span_keys = _to_column(spans.slot_keys)
    is_equal = row_spans.is_valid & tf.equal(tf.gather(spans.slot_keys, row_spans.indices), span_keys)
    earlier_counts = row_spans.count_smaller(tf.range(get_length(row_ids)), is_equal)
    match_counts = tf.cumsum(cast_to_int32(is_valid & tf.equal(tf.gather(keys, word_ids), span_keys)), axis=1)
    has_slot = (match_counts[:, -1] > earlier_counts) & (spans.slot_keys > 0)
    slots = tf.reduce_sum(cast_to_int32(match_counts <= _to_column(earlier_counts)), axis=1) * cast_to_int32(has_slot)

    # A slot's origin is its span, whatever it attended to, so that marks around the span stay around it.
    # A word's first piece may be an elided article, as in "l'Europe", which attends to another source word.
    origins = sum_segments(spans.starts * cast_to_int32(has_slot), batch_gather(word_ids, slots), word_count)
    origins = tf.where(origins > 0, origins, tf.gather(output.origins, (starts + ends) // 2))
    return _Words(is_valid, *gather_nested((starts, ends, origins), word_ids)), slots, has_slot


def _order_numbers(
    spans: Spans, shifts: tf.Tensor, row_spans: _RowSpans, words: _Words, slots: tf.Tensor, has_slot: tf.Tensor
) -> tf.Tensor:
    """Return the span to write at each span's position. `shifts` is how far each number moved among the numbers.

    The numbers of a row return to their source order, if the words beside their slots fit that order better.
    """
    indices = tf.range(get_length(shifts))
    number_ids = tf.cumsum(cast_to_int32(spans.is_number), exclusive=True) + shifts
    ordered = tf.gather(find_indices(spans.is_number), tf.where(spans.is_number, number_ids, 0))
    ordered = tf.where(spans.is_number, ordered, indices)
    sides = tf.range(tf.shape(words.origins)[1]) - _to_column(slots)
    is_neighbour = words.is_valid & tf.equal(tf.abs(sides), 1) & _to_column(has_slot & spans.is_number)

    def score_neighbours(contents: tf.Tensor) -> tf.Tensor:
        """A word that attended to a source neighbour of the number counts 3 on the same side, and 2 on the other."""
        span = tf.nest.map_structure(_to_column, gather_nested(spans, contents))
        is_before = (words.origins >= span.previous_starts) & (words.origins <= span.previous_visible)
        is_after = (words.origins >= span.next_visible) & (words.origins < span.next_ends)
        weights = 2 + cast_to_int32(tf.equal(sides, 2 * cast_to_int32(is_after) - 1))
        scores = tf.reduce_sum(weights * cast_to_int32(is_neighbour & (is_before | is_after)), axis=1)
        return tf.reduce_sum(tf.gather(scores, row_spans.indices) * cast_to_int32(row_spans.is_valid), axis=1)

    return tf.where(score_neighbours(ordered) > score_neighbours(indices), ordered, indices)


def _index_row_members(member_counts: tf.Tensor, row_ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """For members stored row after row, return the indices of those of each given row, and which are not padding."""
    columns = tf.range(tf.maximum(tf.reduce_max(member_counts), 1))
    counts, firsts = (
        _to_column(tf.gather(values, row_ids)) for values in (member_counts, tf.cumsum(member_counts, exclusive=True))
    )
    return firsts + tf.minimum(columns, tf.maximum(counts - 1, 0)), columns < counts


def _find_partners(directions: tf.Tensor, row_spans: _RowSpans) -> tf.Tensor:
    """Return the span that completes each span's pair. A span without one is its own partner."""
    indices = tf.range(get_length(directions))
    depths = tf.cumsum(directions) + cast_to_int32(directions < 0)
    distances = (row_spans.indices - _to_column(indices)) * _to_column(directions)
    is_match = tf.equal(tf.gather(depths, row_spans.indices), _to_column(depths)) & (
        tf.gather(directions, row_spans.indices) * _to_column(directions) < 0
    )
    distances = tf.reduce_min(tf.where(row_spans.is_valid & is_match & (distances > 0), distances, MAX_INDEX), axis=1)
    return indices + directions * distances * cast_to_int32(distances < MAX_INDEX)


def _find_positions(
    spans: Spans, partners: tf.Tensor, is_clause: tf.Tensor, words: _Words, row_starts: tf.Tensor, row_ends: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Return where the attention places each span in the output, and whether it attaches to the right."""
    is_opening, is_closing = spans.directions > 0, spans.directions < 0
    has_partner = tf.not_equal(partners, tf.range(get_length(partners)))
    # A mark without a partner encloses the rest of the sentence.
    first_inside = tf.where(
        is_opening, spans.next_visible, tf.where(has_partner, tf.gather(spans.next_visible, partners), 0)
    )
    last_inside = tf.where(
        is_closing,
        spans.previous_visible,
        tf.where(has_partner, tf.gather(spans.previous_visible, partners), MAX_INDEX - 1),
    )
    is_pair = (is_opening | is_closing) & (first_inside <= last_inside)
    first_words, last_words = _find_enclosed_words(words, first_inside, last_inside)
    last_valid = tf.maximum(tf.reduce_sum(cast_to_int32(words.is_valid), axis=1) - 1, 0)

    # An empty pair moves with the span that it encloses, so that the three stay together.
    is_right_attached = tf.where(
        is_pair, is_opening, spans.is_right_attached & ((spans.previous_visible < 0) | ~spans.is_after_content)
    )
    anchors = tf.where(is_right_attached, spans.next_visible, spans.previous_visible)
    neighbours = _find_nearest_word(words, anchors, is_right_attached)
    neighbours = tf.where(spans.is_after_content, last_valid, neighbours)
    word_indices = tf.where(is_pair, tf.where(is_opening, first_words, last_words), neighbours)
    positions = tf.where(
        is_right_attached, batch_gather(words.starts, word_indices), batch_gather(words.ends, word_indices)
    )
    # A mark at an edge of the sentence stays there, unless its pair encloses only a phrase, which may move.
    is_at_start, is_at_end = spans.previous_visible < 0, spans.next_visible >= MAX_INDEX
    is_pinned = ~is_pair | ~has_partner | is_clause | tf.gather(is_at_start | is_at_end, partners)
    is_first = is_at_start & (is_pinned | (is_opening & (word_indices < 1)))
    is_last = is_at_end & (is_pinned | (is_closing & (word_indices >= last_valid)))
    positions = tf.where(is_first, row_starts, tf.where(is_last, row_ends, positions))
    return tf.clip_by_value(positions, row_starts, row_ends), is_right_attached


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
    first_words = tf.argmax(tf.where(columns <= centers, gains - sums, -MAX_INDEX), axis=1, output_type=tf.int32)
    return first_words, tf.argmax(tf.where(columns >= centers, sums, -MAX_INDEX), axis=1, output_type=tf.int32)


def _find_nearest_word(words: _Words, anchors: tf.Tensor, looks_right: tf.Tensor) -> tf.Tensor:
    """Return the word whose origin is nearest to each anchor on the given side. A tie goes to the outermost word."""
    signs = _to_column(2 * cast_to_int32(looks_right) - 1)
    distances = tf.clip_by_value((words.origins - _to_column(anchors)) * signs, -_MAX_DISTANCE, _MAX_DISTANCE)
    costs = tf.where(distances < 0, _MAX_DISTANCE - distances, distances) * _MAX_WORD_COUNT
    costs += tf.range(tf.shape(distances)[1]) * signs
    return tf.argmax(tf.where(words.is_valid, -costs, -MAX_INDEX), axis=1, output_type=tf.int32)


def _find_crossings(directions: tf.Tensor, partners: tf.Tensor, keys: tf.Tensor, row_spans: _RowSpans) -> tf.Tensor:
    """Return whether each mark's pair encloses other marks in the output than it does in the source."""
    indices = tf.range(get_length(keys))
    has_partner = tf.not_equal(partners, indices)

    def find_enclosed(own: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
        partner_values = tf.where(has_partner, tf.gather(own, partners), directions * MAX_INDEX)
        signs = _to_column(directions)
        return (signs * others > signs * _to_column(own)) & (signs * others < signs * _to_column(partner_values))

    is_different = tf.not_equal(
        find_enclosed(indices, row_spans.indices), find_enclosed(keys, tf.gather(keys, row_spans.indices))
    )
    is_mark = row_spans.is_valid & tf.not_equal(tf.gather(directions, row_spans.indices), 0)
    is_reversed = (tf.gather(keys, partners) - keys) * directions < 0
    return is_reversed | (tf.reduce_max(cast_to_int32(is_mark & is_different), axis=1) > 0)


def _splice_spans(
    originals: tf.Tensor,
    output: OutputText,
    spans: Spans,
    positions: tf.Tensor,
    slot_lengths: tf.Tensor,
    is_right_attached: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Each span adds four ranges: the output before it, and the span between its two neighbouring source characters."""
    output_length, ones = get_length(output.codes), tf.ones_like(positions)
    resumes = positions + slot_lengths
    text_starts = tf.concat([[0], resumes[:-1]], 0)
    span_starts, span_ends = spans.starts + output_length, spans.ends + output_length
    starts = tf.concat([interleave(text_starts, span_starts - 1, span_starts, span_ends), resumes[-1:]], 0)
    lengths = interleave(positions - text_starts, ones, span_ends - span_starts, ones)
    indices, range_ids = expand_ranges(starts, tf.concat([lengths, output_length - resumes[-1:]], 0))
    codes = tf.gather(tf.concat([output.codes, originals], 0), indices)
    origins = tf.where(
        indices < output_length,
        tf.gather(output.origins, tf.minimum(indices, output_length - 1)),
        indices - output_length,
    )

    # Each neighbouring character now becomes a space, or nothing.
    is_before, is_after = tf.equal(range_ids % 4, 1), tf.equal(range_ids % 4, 3)
    is_nominal, is_inflectable, is_right_attached, has_slot = gather_nested(
        (spans.is_nominal, spans.is_inflectable, is_right_attached, slot_lengths > 0),
        tf.minimum(range_ids // 4, get_length(ones) - 1),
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
    would_join &= ~(is_after & is_inflectable & has_slot & is_class(adjacent_classes, classes.LETTERS))
    keeps_space = (
        is_class(classify_characters(codes), classes.SPACES) & ~has_slot & tf.equal(is_after, is_right_attached)
    )
    is_space = keeps_space | (is_nominal & would_join & tf.not_equal(adjacent, codes))
    return tf.where(is_before | is_after, tf.where(is_space, SOFT_SPACE, OMITTED), codes), origins


def _to_column(vector: tf.Tensor) -> tf.Tensor:
    return tf.expand_dims(vector, 1)
