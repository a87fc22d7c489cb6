"""Greedy translation in JAX, for validation without TensorFlow."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import keras
import numpy as np

from gnmt_tf.data.batching import pad_sentences
from gnmt_tf.limits import compute_max_output_length
from gnmt_tf.model.gnmt import GNMT
from gnmt_tf.text.special_tokens import END, PAD
from gnmt_tf.text.vocabulary import Vocabulary

ROW_COUNT = 128
MIN_SOURCE_LENGTH = 64  # sources are padded to a power of 2 from this length on, so that few shapes are compiled


class GreedyTranslator:
    """Translates with the current weights of `model`."""

    def __init__(self, model: GNMT, vocabulary: Vocabulary, compiler_options: dict[str, Any]) -> None:
        self._model = model
        self._vocabulary = vocabulary
        self._compiled_search = jax.jit(self._search, compiler_options=compiler_options)

    def translate(self, sources: Sequence[str]) -> list[str]:
        ids, lengths = self._vocabulary.encode(sources)
        offsets, order = np.cumsum(lengths) - lengths, np.argsort(-lengths, kind="stable")
        values = [variable.value for variable in self._model.variables]
        translations = [""] * len(sources)
        for start in range(0, len(order), ROW_COUNT):
            rows = order[start : start + ROW_COUNT]
            length = max(1 << int(lengths[rows[0]] - 1).bit_length(), MIN_SOURCE_LENGTH)
            source = pad_sentences(ids, offsets[rows], lengths[rows], (ROW_COUNT, length))
            for row, output in zip(rows, np.asarray(self._compiled_search(values, source)), strict=False):
                translations[row] = self._vocabulary.rejoin(output[output != PAD].tolist())
        return translations

    def _search(self, values: list[jax.Array], source: jax.Array) -> jax.Array:
        """source [rows, length] -> the output ids [rows, output length], padded and without END."""
        model, (row_count, source_length) = self._model, source.shape
        piece_counts = jnp.sum(source != PAD, axis=1, keepdims=True)
        max_lengths = compute_max_output_length(piece_counts)

        def decode_step(carry: tuple[Any, ...]) -> tuple[Any, ...]:
            is_active, time, previous_ids, state, outputs = carry
            decoder_output, _, state = model.step(previous_ids, memory, state)
            ids = jnp.argmax(model.compute_logits(decoder_output), axis=2).astype(jnp.int32)  # [rows, 1]
            is_active &= (ids != END) & (time < max_lengths)
            return is_active, time + 1, ids, state, outputs.at[:, time].set(jnp.where(is_active, ids, PAD)[:, 0])

        with keras.StatelessScope(list(zip(model.variables, values, strict=True))):
            memory = model.encode(source)
            outputs = jnp.full((row_count, compute_max_output_length(source_length) + 1), PAD, jnp.int32)
            carry = (piece_counts > 1, 0, outputs[:, :1], model.get_initial_state(row_count, 1), outputs)
            return jax.lax.while_loop(lambda carry: carry[0].any(), decode_step, carry)[-1]
