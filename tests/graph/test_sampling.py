from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from scipy.stats import chisquare

from gnmt_tf.graph.search.sampling import sample_sequences

END = 1
POSSIBLE_IDS = [
    0,
    END,
    63,
    64,
    149,
]  # the only ones with any probability: on both sides of a block's edge, and the last


def make_markov_chain():
    """For each of two sentences, the probability of each id given the one before."""
    table = np.zeros((2, 150, 150), np.float32)
    table[:, :, POSSIBLE_IDS] = np.random.default_rng(0).dirichlet([5] * len(POSSIBLE_IDS), (2, 150))
    return table


def draw_samples(max_lengths, count, seed, jit_compile=False):
    def step(previous, state, table):
        return tf.gather(table, previous, batch_dims=1), None, state

    @tf.function(jit_compile=jit_compile, autograph=False)
    def run(max_lengths, seed):
        return sample_sequences(
            step,
            (),
            tf.constant(make_markov_chain()),
            sample_count=count,
            max_lengths=max_lengths,
            step_count=4,
            end_id=END,
            seed=seed,
        )

    return [part.numpy() for part in run(tf.constant(max_lengths), tf.constant([seed, 0]))]


def enumerate_sequences(table, max_length, prefix=(), probability=1.0):
    if len(prefix) == max_length or END in prefix:
        return {prefix: probability}
    row = table[prefix[-1] if prefix else 0]
    return {
        k: v
        for c in POSSIBLE_IDS
        for k, v in enumerate_sequences(table, max_length, (*prefix, c), probability * float(row[c])).items()
    }


@pytest.mark.parametrize("jit_compile", [False, True])
def test_sample_frequencies_match_their_probabilities(jit_compile):
    max_lengths, count = [3, 2], 20_000
    for table, max_length, ids, lengths in zip(
        make_markov_chain(), max_lengths, *draw_samples(max_lengths, count, 1, jit_compile), strict=True
    ):
        exact = enumerate_sequences(table, max_length)
        counts = Counter(tuple(row[:length]) for row, length in zip(ids, lengths, strict=True))
        assert set(counts) <= set(exact)
        assert not (ids * (np.arange(4) >= lengths[:, None])).any()
        expected = np.array(list(exact.values()))
        assert chisquare([counts[key] for key in exact], expected / expected.sum() * count).pvalue > 0.001


def test_seed_determines_samples_and_zero_max_length_samples_nothing():
    (first, lengths), (again, _), (other, _) = (draw_samples([4, 0], 50, seed) for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()
    assert not lengths[1].any()
