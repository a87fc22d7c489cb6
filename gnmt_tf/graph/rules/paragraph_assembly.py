"""Joins the translations of sentences, and the text between them, into the rows of the graph's output."""

from typing import NamedTuple

import tensorflow as tf

from gnmt_tf.graph.ops import (
    batch_gather,
    cast_to_int32,
    expand_ranges,
    find_indices,
    gather_nested,
    get_length,
    get_next,
    get_previous,
    get_segment_ids,
    interleave,
    run_if_any,
    run_loop,
    sum_segments,
    unpack_record,
)
from gnmt_tf.graph.rules.lexer import classify_characters, is_class
from gnmt_tf.graph.rules.prepared_source import PreparedSource, Sentences
from gnmt_tf.graph.rules.utf8 import encode_utf8
from gnmt_tf.graph.search.hypotheses import EMPTY_SCORE
from gnmt_tf.limits import OUTPUT_BYTES
from gnmt_tf.text.rules import character_classes as classes
from gnmt_tf.text.special_tokens import SPACE

_UNSPACED_ENDS = classes.FULL_STOP + classes.WIDE_COMMA


class SearchResults(NamedTuple):
    """The translations so far, in the order of `PreparedSource.sentences`. Row 0 stands for a copied sentence."""

    codes: tf.Tensor  # [characters]: a NUL, then each hypothesis and a NUL. One without a word is empty.
    origins: tf.Tensor  # [characters]: the source character that each one comes from
    scores: tf.Tensor  # [1 + sentences, n_best]
    truncated: tf.Tensor  # [1 + sentences, n_best]: 0 or 1


def assemble_paragraphs(source: PreparedSource, results: SearchResults, n_best: tf.Tensor) -> dict[str, tf.Tensor]:
    """Return `text` and `attended` [paragraphs * n_best, OUTPUT_BYTES], and `score` and `truncated` for each row."""
    originals, offsets = tf.unstack(source.characters, 2, axis=1)
    indices = unpack_record(Sentences, source.sentences).indices
    result_rows = sum_segments(tf.range(get_length(indices)), indices, get_length(indices))
    sentences = unpack_record(Sentences, tf.gather(source.sentences, result_rows))
    is_translated = sentences.input_lengths > 0
    result_rows = tf.where(is_translated, result_rows + 1, 0)
    all_scores = tf.gather(results.scores, result_rows)
    first_codes = tf.gather(originals, sentences.starts)
    paragraph_bounds = find_indices(tf.equal(first_codes, 0))  # the last one is the end of the stream
    first_sentences, sentence_counts = paragraph_bounds[:-1], paragraph_bounds[1:] - paragraph_bounds[:-1]
    row_count = get_length(first_sentences) * n_best
    sentence_ids, row_ids = expand_ranges(
        *gather_nested((first_sentences, sentence_counts), tf.range(row_count) // n_best)
    )
    ranks = run_if_any(
        tf.range(n_best) > 0,
        lambda: tf.gather_nd(
            _rank_combinations(all_scores, first_sentences, sentence_counts, n_best),
            tf.stack([row_ids, sentence_ids - tf.gather(first_sentences, row_ids // n_best)], 1),
        ),
        tf.zeros_like(row_ids),
    )
    hypotheses = tf.gather(result_rows, sentence_ids) * n_best + ranks
    scores, truncated = (
        sum_segments(tf.gather(tf.reshape(table, [-1]), hypotheses), row_ids, row_count)
        for table in (results.scores, results.truncated)
    )

    # Between two translated sentences, the target script decides on the space. Any other gap is copied.
    ends = get_next(sentences.starts)
    gap_lengths = sentences.body_starts - sentences.starts
    is_joined = tf.equal(gap_lengths, cast_to_int32(tf.equal(first_codes, SPACE))) & is_translated
    is_joined &= get_previous(is_translated & tf.equal(sentences.body_ends, ends))
    starts, gap_lengths, body_starts, body_ends, ends, is_joined = gather_nested(
        (sentences.starts, gap_lengths, sentences.body_starts, sentences.body_ends, ends, is_joined), sentence_ids
    )
    # The buffer is the source, then the translations, then a space. The source replaces an empty translation.
    buffer = tf.concat([originals, results.codes, [SPACE]], 0)
    bounds = tf.pad(find_indices(tf.equal(results.codes, 0)), [[n_best, 0]]) + get_length(originals)
    text_starts, text_ends = tf.gather(bounds, hypotheses) + 1, tf.gather(bounds, hypotheses + 1)
    has_text = text_starts < text_ends
    text_starts, text_ends = tf.where(has_text, text_starts, body_starts), tf.where(has_text, text_ends, body_ends)
    last_classes = classify_characters(tf.gather(buffer, tf.maximum(get_previous(text_ends) - 1, 0)))
    gap_starts = tf.where(is_joined, get_length(buffer) - 1, starts)
    gap_lengths = tf.where(is_joined, cast_to_int32(~is_class(last_classes, _UNSPACED_ENDS)), gap_lengths)
    indices, _ = expand_ranges(
        interleave(gap_starts, text_starts, body_ends),
        interleave(gap_lengths, text_ends - text_starts, ends - body_ends),
    )
    data, code_indices = encode_utf8(tf.gather(buffer, indices))
    offsets = tf.gather(tf.concat([offsets, tf.gather(offsets, results.origins), [0]], 0), indices)
    outputs = _write_rows(data, tf.gather(offsets, code_indices), code_indices, scores > EMPTY_SCORE / 2)
    return outputs | {"score": tf.maximum(scores, EMPTY_SCORE), "truncated": (truncated > 0) | outputs["truncated"]}


def _rank_combinations(
    scores: tf.Tensor, first_sentences: tf.Tensor, sentence_counts: tf.Tensor, n_best: tf.Tensor
) -> tf.Tensor:
    """Return the hypothesis of each sentence [paragraphs * n_best, sentences] in the n best sums of `scores`."""
    paragraph_count, max_count = get_length(first_sentences), tf.reduce_max(sentence_counts)
    only_first = tf.where(tf.range(n_best) > 0, EMPTY_SCORE, 0.0)

    def add_sentence(index: tf.Tensor, totals: tf.Tensor, ranks: tf.Tensor) -> tuple[tf.Tensor, ...]:
        added = tf.gather(scores, first_sentences + tf.minimum(index, sentence_counts - 1))
        added = tf.where(tf.expand_dims(index < sentence_counts, 1), added, only_first)
        sums = tf.expand_dims(totals, 2) + tf.expand_dims(added, 1)
        totals, best = tf.math.top_k(tf.reshape(sums, [paragraph_count, -1]), n_best)
        is_current = cast_to_int32(tf.equal(tf.range(max_count), index))
        return index + 1, totals, batch_gather(ranks, best // n_best) + tf.expand_dims(best % n_best, 2) * is_current

    initial = (
        tf.constant(0),
        tf.zeros([paragraph_count, 1]) + only_first,
        tf.zeros([paragraph_count, n_best, max_count], tf.int32),
    )
    return tf.reshape(run_loop(lambda index, *_: index < max_count, add_sentence, initial)[-1], [-1, max_count])


def _write_rows(
    data: tf.Tensor, offsets: tf.Tensor, code_indices: tf.Tensor, is_filled: tf.Tensor
) -> dict[str, tf.Tensor]:
    """`data` has a NUL before each row. A row that is too long is cut before a whole character."""
    is_separator, row_count = tf.equal(data, 0), get_length(is_filled)
    row_ids = get_segment_ids(is_separator)
    row_starts = tf.gather(find_indices(is_separator), row_ids) + 1
    character_ends = tf.cumsum(sum_segments(tf.ones_like(data), code_indices, code_indices[-1] + 1))
    overflows = tf.gather(character_ends, code_indices) - row_starts > OUTPUT_BYTES
    keep_mask = cast_to_int32(~(is_separator | overflows) & tf.gather(is_filled, row_ids))
    indices = (row_ids * OUTPUT_BYTES + tf.range(get_length(data)) - row_starts) * keep_mask
    text, attended = (
        tf.reshape(sum_segments(values * keep_mask, indices, row_count * OUTPUT_BYTES), [-1, OUTPUT_BYTES])
        for values in (data, offsets)
    )
    truncated = sum_segments(cast_to_int32(overflows), row_ids, row_count) > 0
    return {"text": tf.cast(text, tf.uint8), "attended": attended, "truncated": truncated}
