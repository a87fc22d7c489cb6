"""Beam search against exhaustive search, and against a plain Python beam, over a tiny random GNMT."""

from functools import cache
from itertools import product

import numpy as np
import pytest
import tensorflow as tf

from gnmt_tf import GNMT
from gnmt_tf.config import SearchSettings
from gnmt_tf.graph.search.beam_search import beam_search
from gnmt_tf.graph.search.hypotheses import EMPTY_SCORE
from gnmt_tf.graph.search.top_k import GROUP_SIZE, select_top_k

ID_COUNT, END = 4, 1
SOURCES = [(2, 3, 2, 1), (3, 1), (2, 2, 1)]
MAX_LENGTHS = [4, 3, 4]


@cache
def get_model():
    model = GNMT(ID_COUNT, width=6, attention_width=4, encoder_layers=2)
    rng = np.random.default_rng(3)
    for weight in model.trainable_weights:
        weight.assign(rng.normal(0, 0.9, weight.shape))
    return model


@cache
def decode_prefix(source, prefix):
    """The next piece's log probabilities, every step's attention so far, and the state."""
    model = get_model()
    _, attention, state = decode_prefix(source, prefix[:-1]) if prefix else (None, [], model.get_initial_state(1, 1))
    features, weights, state = model.step(np.array([prefix[-1:] or (0,)]), encode_source(source), state)
    return tf.nn.log_softmax(model.compute_logits(features))[0, 0].numpy(), [*attention, weights[0, 0].numpy()], state


@cache
def encode_source(source):
    return get_model().encode(tf.constant([source]))


def compute_log_probability(source, ids):
    return sum(decode_prefix(source, ids[:time])[0][piece_id] for time, piece_id in enumerate(ids))


def compute_score(source, ids, settings):
    coverage = np.sum(decode_prefix(source, ids[:-1])[1], axis=0)
    length_penalty = ((5 + len(ids)) / 6) ** settings.alpha
    return compute_log_probability(source, ids) / length_penalty + settings.beta * np.log(np.minimum(coverage, 1)).sum()


def run_reference_search(source, max_length, settings):
    """The paper's search, with no early stop. Returns the best finished hypothesis."""
    margin = settings.prune_margin or np.inf

    def is_near_the_best_piece(ids):
        local = decode_prefix(source, ids[:-1])[0]
        return local[ids[-1]] >= local.max() - margin

    active, finished = [()], []
    for length in range(1, max_length + 1):
        extended = []
        for prefix in active:
            if length == max_length or is_near_the_best_piece((*prefix, END)):
                finished.append((*prefix, END))
            extended += [(*prefix, piece_id) for piece_id in range(ID_COUNT) if piece_id != END]
        best = max((compute_score(source, ids, settings) for ids in finished), default=-np.inf)
        active = sorted(extended, key=lambda ids: -compute_log_probability(source, ids))[: settings.beam_size]
        active = [
            y for y in active if is_near_the_best_piece(y) and compute_score(source, y, settings) >= best - margin
        ]
    return max(finished, key=lambda ids: compute_score(source, ids, settings))


def run_search(sources, max_lengths, settings, n_best=1):
    model = get_model()
    ids = tf.ragged.constant(sources).to_tensor()
    memory, steps = model.encode(ids), []

    def step(previous, state, memory):
        steps.append(previous)
        features, attention, state = model.step(tf.minimum(previous, ID_COUNT - 1), memory, state)
        paddings = [[0, 0], [0, 0], [0, GROUP_SIZE - ID_COUNT]]
        return tf.pad(tf.nn.softmax(model.compute_logits(features)), paddings), attention, state

    results = beam_search(
        step,
        model.get_initial_state(len(sources), settings.beam_size),
        memory,
        source_mask=tf.cast(ids > 0, tf.float32),
        max_lengths=tf.constant(max_lengths),
        continuation_mask=tf.one_hot([END] * len(sources), GROUP_SIZE, 0.0, 1.0),
        end_id=END,
        beam_size=tf.constant(settings.beam_size),
        n_best=tf.constant(n_best),
        settings=settings,
    )
    return tf.nest.map_structure(np.asarray, results), len(steps)


def assert_hypothesis_equals(results, sentence, rank, ids, settings):
    source, written = SOURCES[sentence], list(ids[:-1])
    assert results.ids[sentence, rank].tolist() == [0] * (results.ids.shape[2] - len(written)) + written
    assert results.scores[sentence, rank] == pytest.approx(compute_score(source, ids, settings), abs=1e-4)
    assert results.truncated[sentence, rank] == (len(ids) == MAX_LENGTHS[sentence])
    attended = [weights.argmax() for weights in decode_prefix(source, ids[:-1])[1][:-1]]
    assert results.attended[sentence, rank, results.ids.shape[2] - len(written) :].tolist() == attended


@pytest.mark.parametrize(("alpha", "beta"), [(0, 0), (0.2, 0.2), (3, 0), (1, 1)])
@pytest.mark.parametrize("n_best", [1, 6])
def test_wide_beam_equals_exhaustive_search(alpha, beta, n_best):
    settings = SearchSettings(beam_size=27, alpha=alpha, beta=beta, prune_margin=None)
    results, _ = run_search(SOURCES, MAX_LENGTHS, settings, n_best)
    for sentence, (source, max_length) in enumerate(zip(SOURCES, MAX_LENGTHS, strict=True)):
        candidates = [(*body, END) for length in range(max_length) for body in product([0, 2, 3], repeat=length)]
        for rank, ids in enumerate(sorted(candidates, key=lambda y: -compute_score(source, y, settings))[:n_best]):
            assert_hypothesis_equals(results, sentence, rank, ids, settings)


@pytest.mark.parametrize("beam_size", [1, 2, 3])
@pytest.mark.parametrize("margin", [None, 0.2, 0.7, 1.5])
@pytest.mark.parametrize(("alpha", "beta"), [(5, 0), (1, 1)])
def test_narrow_pruned_beam_equals_reference_search(beam_size, margin, alpha, beta):
    settings = SearchSettings(beam_size=beam_size, alpha=alpha, beta=beta, prune_margin=margin)
    results, _ = run_search(SOURCES, MAX_LENGTHS, settings)
    for sentence, (source, max_length) in enumerate(zip(SOURCES, MAX_LENGTHS, strict=True)):
        assert_hypothesis_equals(results, sentence, 0, run_reference_search(source, max_length, settings), settings)


def test_result_does_not_depend_on_the_batch():
    settings, max_lengths = SearchSettings(beam_size=2, alpha=3, beta=0.5), [12, 2, 7]
    together, _ = run_search(SOURCES, max_lengths, settings)
    for index, source in enumerate(SOURCES):
        alone, _ = run_search([source], [max_lengths[index]], settings)
        assert np.trim_zeros(alone.ids[0, 0], "f").tolist() == np.trim_zeros(together.ids[index, 0], "f").tolist()
        assert alone.scores[0, 0] == pytest.approx(together.scores[index, 0], abs=1e-5)


def test_search_stops_once_no_hypothesis_can_win():
    _, steps = run_search(SOURCES, [100] * 3, SearchSettings(alpha=0, prune_margin=None))
    assert steps < 30


def test_rows_beyond_the_possible_hypotheses_are_empty():
    results, _ = run_search(SOURCES[:1], [1], SearchSettings(), n_best=3)
    assert (results.scores[0] > EMPTY_SCORE).tolist() == [True, False, False]
    assert not results.ids.any()


@pytest.mark.parametrize("beam_size", [1, 3, 40])
def test_top_k_by_groups_equals_full_sort(beam_size):
    rng = np.random.default_rng(beam_size)
    probabilities = rng.random((3, beam_size, 5 * GROUP_SIZE), np.float32)
    probabilities[0, 0, GROUP_SIZE : 2 * GROUP_SIZE] += 5  # all of one sentence's best are in one group
    weights = rng.random((3, beam_size), np.float32)
    selection = select_top_k(probabilities, weights)
    products = (probabilities * weights[:, :, np.newaxis]).reshape(3, -1)
    np.testing.assert_array_equal(selection.values, -np.sort(-products)[:, :beam_size])
    np.testing.assert_array_equal(
        selection.parents * 5 * GROUP_SIZE + selection.ids, np.argsort(-products)[:, :beam_size]
    )
    np.testing.assert_array_equal(selection.row_maxima, probabilities.max(axis=2))
