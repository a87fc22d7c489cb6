import numpy as np
import pytest
import tensorflow as tf

from gnmt_tf import GNMT
from gnmt_tf.graph.search.shortlist import Shortlist
from gnmt_tf.text.lexicon import Lexicon
from gnmt_tf.text.special_tokens import END, PAD

SIZE = 2000


@pytest.fixture(scope="module")
def model():
    return GNMT(SIZE, width=8)


@pytest.fixture(scope="module")
def shortlist():
    """From a corpus in which piece p translates to p + 1000, and pieces from 900 to 999 never occur."""
    sources = np.random.default_rng(0).integers(300, 900, (5000, 4))
    ends = np.full((5000, 1), END)
    stream = np.hstack([sources, ends, sources + 1000, ends]).ravel()
    return Shortlist(Lexicon.learn(stream, np.full((5000, 2), 5), SIZE))


def select_pieces(shortlist, *sources):
    return shortlist.select_pieces(tf.ragged.constant(sources).to_tensor()).numpy()


def test_shortlist_holds_the_source_pieces_and_their_translations(shortlist):
    source = [*range(400, 420), 950, END]
    (ids,) = select_pieces(shortlist, source)
    assert (ids[0], ids[shortlist.end_id]) == (PAD, END)
    assert {*source, *range(1400, 1420)} <= set(ids)
    assert len(set(ids[ids != PAD])) == np.count_nonzero(ids) < SIZE * 0.65


@pytest.mark.parametrize(("size", "expected_count"), [(2000, 1200), (8000, 3600), (20_000, 7000)])
def test_small_vocabulary_has_larger_common_fraction(size, expected_count):
    lexicon = Lexicon.learn(np.array([300, END, 400, END]), np.array([[2, 2]]), size)
    assert len(set(lexicon.common_ids)) == expected_count


def test_lexicon_omits_weak_candidates():
    targets = np.repeat([1500, 1501, 1502, 1503], [890, 100, 10, 1000])  # piece 500 is the source of the first 1,000
    ends = np.full(2000, END)
    stream = np.stack([np.repeat([500, 501], 1000), ends, targets, ends], 1).ravel()
    # These pairs use up the common pieces.
    filler = np.tile([600, END, *range(2000, 6000), END], 1000)
    lengths = np.array([[2, 2]] * 2000 + [[2, 4001]] * 1000)
    lexicon = Lexicon.learn(np.concatenate([stream, filler]), lengths, 6000)
    assert np.trim_zeros(lexicon.candidate_ids[500]).tolist() == [500, 1500, 1501]


def test_shortlist_does_not_depend_on_the_batch(shortlist):
    (alone,), (together, _) = (
        select_pieces(shortlist, [500, END]),
        select_pieces(shortlist, [500, END], [*range(600, 650), END]),
    )
    assert len(together) > len(alone)
    assert np.trim_zeros(together, "b").tolist() == np.trim_zeros(alone, "b").tolist()


def test_shortlist_probabilities_are_the_full_ones_renormalized(model, shortlist):
    model.output_projection.bias.assign(np.linspace(-1, 1, SIZE))
    piece_ids = shortlist.select_pieces(tf.constant([[500, 501, END], [950, END, PAD]]))
    decoder_output = tf.random.stateless_normal([2, 3, 8], [0, 0])
    probabilities = shortlist.create_softmax(model)(shortlist.gather_weights(model, piece_ids), decoder_output).numpy()
    for row, ids in enumerate(piece_ids.numpy()):
        is_piece = (ids != PAD) | (np.arange(len(ids)) == 0)
        expected = np.exp(model.compute_logits(decoder_output).numpy()[row][:, ids[is_piece]])
        np.testing.assert_allclose(
            probabilities[row][:, is_piece], expected / expected.sum(axis=1, keepdims=True), rtol=1e-4
        )
        assert probabilities[row][:, ~is_piece].max() < 1e-12
