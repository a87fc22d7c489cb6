"""Beam search over a step function, in operators that TFLite has built in.

Shapes: b sentences, k hypotheses, s source pieces, v candidates at a step, n results, t the largest maximum length.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from gnmt_tf.config import SearchSettings
from gnmt_tf.graph.ops import batch_gather, find_indices, gather_nested, run_loop
from gnmt_tf.graph.search.hypotheses import (
    EMPTY_SCORE,
    BeamSearchResult,
    FinishedHypotheses,
    append_to_history,
    create_history,
)
from gnmt_tf.graph.search.top_k import select_top_k

NO_PRUNING_MARGIN = 1e6
EPSILON = 1e-30  # keeps logarithms finite
COMPACTION_FRACTION = 0.7  # finished sentences leave the batch once at most this fraction of it is still active

# previous candidates [b, k], state, context -> probabilities [b, k, v], attention weights [b, k, s], state.
# The state is any nest of tensors [b, k, ...], and the context any nest of [b, ...] that a step only reads.
StepFunction = Callable[[tf.Tensor, Any, Any], tuple[tf.Tensor, tf.Tensor, Any]]


class _Beam(NamedTuple):
    ids: tf.Tensor  # [b, k]
    log_probabilities: tf.Tensor  # [b, k]
    history: tf.Tensor  # [b, k, 2t + 1]
    coverage: Any  # [b, k, s]: the attention that each source piece has had; empty if β is 0
    state: Any
    finished: FinishedHypotheses


class _SearchParameters(NamedTuple):
    end_id: int
    min_length: int
    margin: tf.Tensor
    min_ratio: tf.Tensor  # the margin as a ratio of probabilities
    alpha: Any
    beta: float


class _SentenceLimits(NamedTuple):
    continuation_mask: tf.Tensor  # [b, 1, v]: 1 for the candidates that a hypothesis may continue with
    max_lengths: tf.Tensor  # [b, 1]
    max_length_penalties: tf.Tensor  # [b, 1]


def compute_length_penalty(length: tf.Tensor, alpha: Any) -> tf.Tensor:
    return ((5.0 + length) / 6.0) ** alpha  # [14]


def compute_coverage_penalty(coverage: tf.Tensor, beta: float) -> tf.Tensor:
    return beta * tf.reduce_sum(tf.math.log(tf.clip_by_value(coverage, EPSILON, 1.0)), axis=2)  # [14]


def beam_search(
    step: StepFunction,
    state: Any,
    context: Any,
    *,
    source_mask: tf.Tensor,
    continuation_mask: tf.Tensor,
    max_lengths: tf.Tensor,
    end_id: int,
    beam_size: tf.Tensor,
    n_best: tf.Tensor,
    settings: SearchSettings,
    min_length: int = 1,
    alpha: tf.Variable | None = None,
) -> BeamSearchResult:
    """Find each sentence's `n_best` hypotheses, starting from candidate 0. No sentence affects another.

    Args:
        source_mask: [b, s], 1 on pieces and 0 on padding.
        continuation_mask: [b, v], 0 for `end_id` and for forbidden candidates, else 1. `GROUP_SIZE` divides v.
        max_lengths: [b]. Lengths count the end.
        n_best: At most `beam_size`.
        alpha: Replaces `settings.alpha`, so that one graph serves several values.
    """
    # Pruning would drop the runners-up that an n-best list asks for.
    margin = tf.where(n_best > 1, NO_PRUNING_MARGIN, settings.prune_margin or NO_PRUNING_MARGIN)
    parameters = _SearchParameters(
        end_id, min_length, margin, tf.exp(-margin), settings.alpha if alpha is None else alpha, settings.beta
    )
    sentence_count, step_count = tf.shape(max_lengths)[0], tf.reduce_max(max_lengths)
    float_lengths = tf.expand_dims(tf.cast(max_lengths, tf.float32), 1)
    limits = _SentenceLimits(
        tf.expand_dims(continuation_mask, 1), float_lengths, compute_length_penalty(float_lengths, parameters.alpha)
    )
    all_rows = tf.range(sentence_count)

    def compact_and_search(beam: _Beam, length: tf.Tensor, rows: tf.Tensor, results: FinishedHypotheses) -> Any:
        """Shapes change only here, outside the inner loop, because TFLite plans its memory again when they do.

        `rows` are the indices that the beam's sentences have in `results` and in the original batch.
        """
        active = find_indices(_is_active(beam))
        beam, rows = gather_nested((beam, rows), active)
        active_context, active_limits = gather_nested((context, limits), rows)
        active_count = tf.shape(active)[0]
        min_count = tf.cast(active_count, tf.float32) * COMPACTION_FRACTION

        def take_step(beam: _Beam, length: tf.Tensor) -> tuple[_Beam, tf.Tensor]:
            probabilities, attention, state = step(beam.ids, beam.state, active_context)
            beam = _advance_beam(
                beam._replace(state=state), probabilities, attention, length, active_limits, parameters
            )
            return beam, length + 1

        beam, length = run_loop(
            lambda beam, _: tf.reduce_sum(tf.cast(_is_active(beam), tf.float32)) > min_count, take_step, (beam, length)
        )
        shifts = tf.scatter_nd(
            tf.expand_dims(rows, 1), sentence_count + tf.range(active_count) - rows, [sentence_count]
        )
        both = tf.nest.map_structure(lambda old, new: tf.concat([old, new], 0), results, beam.finished)
        return beam, length, rows, gather_nested(both, all_rows + shifts)

    no_results = FinishedHypotheses(
        tf.fill([sentence_count, n_best], EMPTY_SCORE), create_history(sentence_count, n_best, step_count)
    )
    initial_beam = _Beam(
        ids=tf.zeros([sentence_count, beam_size], tf.int32),
        # The search starts with one hypothesis, not k equal ones.
        log_probabilities=tf.pad(tf.fill([sentence_count, beam_size - 1], EMPTY_SCORE), [[0, 0], [1, 0]]),
        history=create_history(sentence_count, beam_size, step_count),
        # Padding counts as covered.
        coverage=tf.tile(tf.expand_dims(1 - source_mask, 1), [1, beam_size, 1]) if settings.beta else (),
        state=state,
        finished=no_results,
    )
    *_, results = run_loop(
        lambda beam, *_: tf.reduce_max(beam.log_probabilities) > EMPTY_SCORE,
        compact_and_search,
        (initial_beam, tf.constant(1.0), all_rows, no_results),
    )
    return results.to_result(max_lengths)


def _advance_beam(
    beam: _Beam,
    probabilities: tf.Tensor,
    attention: tf.Tensor,
    length: tf.Tensor,
    limits: _SentenceLimits,
    parameters: _SearchParameters,
) -> _Beam:
    """Score the end of each hypothesis, and keep the best continuations. `length` counts this step."""
    # Probabilities relative to the best hypothesis avoid a logarithm of every candidate.
    best_log_probability = tf.reduce_max(beam.log_probabilities, axis=1, keepdims=True)
    weights = tf.exp(beam.log_probabilities - best_log_probability)
    top_k = select_top_k(probabilities * limits.continuation_mask, weights)
    end_probabilities = probabilities[:, :, parameters.end_id] * tf.cast(length >= parameters.min_length, tf.float32)
    # The first pruning rule compares a piece with the best piece.
    min_probabilities = tf.maximum(top_k.row_maxima, end_probabilities) * parameters.min_ratio

    history = append_to_history(beam.history, beam.ids, tf.argmax(attention, 2, output_type=tf.int32))
    coverage = beam.coverage + attention if parameters.beta else ()
    length_penalty = compute_length_penalty(length, parameters.alpha)
    end_scores = (tf.math.log(end_probabilities) + beam.log_probabilities) / length_penalty
    if parameters.beta:
        coverage_penalty = compute_coverage_penalty(coverage, parameters.beta)
        end_scores += coverage_penalty
    is_at_max_length = length >= limits.max_lengths
    can_end = ((end_probabilities >= min_probabilities) | is_at_max_length) & (beam.log_probabilities > EMPTY_SCORE)
    finished = beam.finished.merge(FinishedHypotheses(tf.where(can_end, end_scores, EMPTY_SCORE), history))

    # The second pruning rule compares a hypothesis with the best finished one.
    min_scores = finished.scores[:, :1] - parameters.margin
    if parameters.beta:
        min_scores -= batch_gather(coverage_penalty, top_k.parents)
    # Log probabilities only fall, so below this bound a hypothesis can never be among the results.
    bound = tf.maximum(finished.scores[:, -1:] * limits.max_length_penalties, EMPTY_SCORE / 2)
    bound = tf.where(is_at_max_length, -EMPTY_SCORE, bound)
    log_probabilities = tf.math.log(top_k.values) + best_log_probability
    is_kept = top_k.values > batch_gather(min_probabilities * weights, top_k.parents)
    is_kept &= log_probabilities >= tf.maximum(min_scores * length_penalty, bound)
    history, coverage, state = tf.nest.map_structure(
        lambda tensor: batch_gather(tensor, top_k.parents), (history, coverage, beam.state)
    )
    return _Beam(top_k.ids, tf.where(is_kept, log_probabilities, EMPTY_SCORE), history, coverage, state, finished)


def _is_active(beam: _Beam) -> tf.Tensor:
    return tf.reduce_max(beam.log_probabilities, axis=1) > EMPTY_SCORE
