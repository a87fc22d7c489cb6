"""The restrictions that `ModelSearch` adds to the beam search."""

import numpy as np
import tensorflow as tf

from gnmt_tf import GNMT, Vocabulary
from gnmt_tf.config import SearchSettings
from gnmt_tf.graph.search.model_search import ModelSearch


def search_with_constant_logits(logits_by_character, beam_size):
    vocabulary = Vocabulary(())
    model = GNMT(len(vocabulary), width=4, encoder_layers=2)
    bias = np.zeros(len(vocabulary))
    bias[list(map(ord, logits_by_character))] = list(logits_by_character.values())
    model.output_projection.kernel.assign(np.zeros(model.output_projection.kernel.shape))
    model.output_projection.bias.assign(bias)
    search = ModelSearch([model], vocabulary, SearchSettings())
    result = search(vocabulary.segment(["a"]).to_tensor(), tf.constant(beam_size), tf.constant(1))
    return bytes(result.ids[0, 0].numpy().tolist()).decode().lstrip("\0")


def test_each_sentinel_is_written_once_although_it_is_always_the_likeliest_piece():
    text = search_with_constant_logits({"\x01": 20, "\x02": 19.5, "x": 19}, beam_size=8)
    assert sorted(text) == ["\x01", "\x02", *"x" * 8]


def test_greedy_search_finishes_although_it_repeats_a_sentinel():
    assert search_with_constant_logits({"\x01": 20}, beam_size=1) == "\x01" * 10
