"""Predicting the time of a training step, and selecting the model that a time budget trains best.

`docs/performance.md` has the runs that the constants were fitted on.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

MATMUL_EFFICIENCY = 0.7  # a step's matmuls reach this fraction of the speed of one large matmul
LOOP_OVERHEAD_SECONDS = 0.008  # of each LSTM in each step
MIN_PIECES_PER_WEIGHT = 1.0  # a model that trains on fewer is worse than the next smaller one
MIN_STEP_COUNT = 2500
MIN_BATCH_PIECES = 512
MIN_DROPOUT_EPOCHS = 2  # a shorter run cannot overfit
BYTES_PER_PIECE = 9  # of a corpus, counting both languages, for each piece of a batch

_SHAPE_KEYS = "model.width", "model.encoder_layers", "model.decoder_layers", "text.vocabulary_size"
_SHAPES = [
    (1024, 6, 4, 32_000),
    (768, 4, 2, 24_000),
    (512, 4, 2, 16_000),
    (384, 3, 2, 10_000),
    (256, 3, 2, 6000),
    (192, 2, 2, 4000),
    (128, 2, 2, 3000),
    (96, 2, 2, 2000),
]


class TimeBudget(NamedTuple):
    seconds: float
    matmul_flops: float  # of the device


def estimate_step_seconds(values: Mapping[str, Any], matmul_flops: float) -> float:
    """Predict a step of the settings `values`. A weight takes 6 operations for each piece, forward and backward."""
    copy_count = 2 if values.get("model.consistency") else 1  # R-Drop runs each pair twice
    operation_count = 6 * estimate_weight_count(values) * values["training.batch_pieces"] * copy_count
    loop_count = values["model.encoder_layers"] + values["model.decoder_layers"] + 1  # one layer is bidirectional
    return float(operation_count / (MATMUL_EFFICIENCY * matmul_flops) + LOOP_OVERHEAD_SECONDS * loop_count)


def estimate_weight_count(values: Mapping[str, Any]) -> float:
    """Count the LSTM kernels, the projection of the context and one embedding table of the settings `values`."""
    width, encoder_layers, decoder_layers, vocabulary_size = (values[key] for key in _SHAPE_KEYS)
    return float(width * vocabulary_size + width**2 * (8 * encoder_layers + 12 * decoder_layers - 5))


def fit_to_budget(
    defaults: Mapping[str, Any], specified: Mapping[str, Any], corpus_bytes: int, budget: TimeBudget
) -> dict[str, Any]:
    """Reduce the `defaults` for a corpus to the largest model that `budget` trains. `specified` values stay."""
    for shape in [tuple(defaults[key] for key in _SHAPE_KEYS), *_SHAPES]:
        values = {**defaults, **{key: min(defaults[key], size) for key, size in zip(_SHAPE_KEYS, shape, strict=True)}}
        batch_pieces = defaults["training.batch_pieces"]
        while _count_steps({**values, **specified}, budget) < MIN_STEP_COUNT and batch_pieces > MIN_BATCH_PIECES:
            values["training.batch_pieces"] = batch_pieces = batch_pieces // 2
        values |= specified
        piece_count = _count_steps(values, budget) * values["training.batch_pieces"]
        if piece_count >= MIN_PIECES_PER_WEIGHT * estimate_weight_count(values):
            break
    if piece_count < MIN_DROPOUT_EPOCHS * corpus_bytes / BYTES_PER_PIECE and not values.get("model.consistency"):
        values["model.dropout"] = 0.0
    return {key: values[key] for key in defaults}


def _count_steps(values: Mapping[str, Any], budget: TimeBudget) -> float:
    return budget.seconds / estimate_step_seconds(values, budget.matmul_flops)
