"""Copying a model into a larger one that computes the same logits.

A new unit keeps its random input weights, and no inherited unit or logit reads it yet. So it changes nothing, and still
gets a gradient.
"""

from collections.abc import Sequence

import numpy as np

from gnmt_tf.layers.lstm import ClippedLSTM
from gnmt_tf.layers.projection import Projection
from gnmt_tf.model.gnmt import GNMT


def copy_into_larger_model(parent: GNMT, model: GNMT, new_piece_parts: Sequence[Sequence[int]] = ()) -> None:
    """Overwrite the initial weights of `model`, which is at least as large as `parent` in every dimension.

    `new_piece_parts` has the parent's ids that spell each additional piece, whose embedding becomes their mean.
    """
    old_half, new_half = parent.settings.width // 2, model.settings.width // 2

    def map_units(count: int) -> np.ndarray:
        """Gates and the two directions are concatenated blocks, all multiples of half the width. Each block grows."""
        return np.arange(count) // old_half * new_half + np.arange(count) % old_half

    def copy_projection(old: Projection, new: Projection, rows: np.ndarray | None = None, scale: float = 1) -> None:
        rows, kernel = map_units(old.units) if rows is None else rows, new.kernel.numpy()
        kernel[rows] = 0
        kernel[np.ix_(rows, map_units(old.kernel.shape[1]))] = scale * old.kernel.numpy()
        new.kernel.assign(kernel)
        if new.bias is not None:
            bias = new.bias.numpy()
            bias[rows] = old.bias.numpy()
            new.bias.assign(bias)

    def add_pieces(table: np.ndarray) -> np.ndarray:
        return np.stack([*table, *(table[list(parts)].mean(axis=0) for parts in new_piece_parts)])

    for name in "output_projection", "source_embedding", "target_embedding":
        old, new = getattr(parent, name), getattr(model, name)
        table = np.zeros(new.kernel.shape, np.float32)
        table[:, map_units(2 * old_half)] = add_pieces(old.kernel.numpy())
        new.kernel.assign(table)
    model.output_projection.bias.assign(add_pieces(parent.output_projection.bias.numpy()))

    for old, new in zip(_list_bottom_layers(parent), _list_bottom_layers(model), strict=True):
        copy_projection(old.input_gates, new.input_gates, scale=parent.embedding_scale / model.embedding_scale)
        copy_projection(old.recurrent_gates, new.recurrent_gates)
    for old_stack, new_stack in (
        (parent.encoder.stack, model.encoder.stack),
        (parent.decoder.stack, model.decoder.stack),
    ):
        for old, new in zip(old_stack, new_stack, strict=False):
            for projections in zip(old.get_projections(), new.get_projections(), strict=True):
                copy_projection(*projections)
        for new in list(new_stack)[len(old_stack) :]:
            _zero_candidate_state(new)
    if parent.decoder.shortcut is not None and model.decoder.shortcut is not None:
        copy_projection(parent.decoder.shortcut, model.decoder.shortcut)

    old, new = parent.decoder.attention, model.decoder.attention
    copy_projection(old.query, new.query, np.arange(old.units))
    copy_projection(old.key, new.key, np.arange(old.units))
    new.score_vector.assign(np.pad(old.score_vector.numpy(), (0, new.units - old.units)))
    new.score_scale.assign(old.score_scale.numpy())


def _list_bottom_layers(model: GNMT) -> list[ClippedLSTM]:
    return [model.encoder.rightward, model.encoder.leftward, model.decoder.bottom]


def _zero_candidate_state(layer: ClippedLSTM) -> None:
    """With g = 0 the output m is 0, so a residual layer is the identity."""
    for projection in layer.get_projections():
        kernel = projection.kernel.numpy()
        kernel[3 * layer.units :] = 0
        projection.kernel.assign(kernel)
