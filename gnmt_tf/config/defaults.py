"""Automatic defaults that depend on the corpus size and the time budget."""

from typing import Any, NamedTuple

from gnmt_tf.config import Settings
from gnmt_tf.config.budget import TimeBudget, fit_to_budget

MEGABYTE = 1_000_000
FINE_TUNING_RATE_FRACTION = 0.2  # of the learning rate for random initial weights
MAX_PIECES_BY_SEGMENTATION = {"character": 600, "mixed": 300}  # these admit about the pairs that 150 wordpieces do


class SizePreset(NamedTuple):
    max_megabytes: float  # exclusive
    width: int
    encoder_layers: int
    decoder_layers: int
    dropout: float
    batch_pieces: int


SIZE_PRESETS = [
    SizePreset(1.5, 192, 2, 2, 0.3, 1024),
    SizePreset(8, 192, 2, 2, 0.2, 1024),
    SizePreset(20, 192, 3, 2, 0.1, 2048),
    SizePreset(100, 256, 3, 2, 0.1, 2048),
    SizePreset(1000, 512, 4, 2, 0.1, 4096),
    SizePreset(float("inf"), 1024, 6, 4, 0.1, 8192),
]


def select_default_settings(
    settings: Settings,
    corpus_bytes: int,
    budget: TimeBudget | None = None,
    *,
    is_fine_tuning: bool = False,
    is_growing: bool = False,
) -> dict[str, Any]:
    """Return defaults, by dotted key, for the keys that are unset in `settings`.

    `corpus_bytes` counts both languages; Multi30k has 4 MB and WMT'14 En→De 1,300 MB.
    """
    specified = settings.to_flat_dict(exclude_unset=True)
    megabytes = corpus_bytes / MEGABYTE
    preset = next(preset for preset in SIZE_PRESETS if megabytes < preset.max_megabytes)
    defaults: dict[str, Any] = {
        "text.vocabulary_size": int(min(max(round(2000 * megabytes**0.5, -2), 500), 32_000)),
        "model.width": preset.width,
        "model.encoder_layers": preset.encoder_layers,
        "model.decoder_layers": preset.decoder_layers,
        "model.dropout": preset.dropout,
        "training.batch_pieces": preset.batch_pieces,
    }
    if budget and not is_fine_tuning:
        defaults = fit_to_budget(defaults, specified, corpus_bytes, budget)
    defaults["model.attention_width"] = min(defaults["model.width"], preset.width) // 4 or 1
    if max_pieces := MAX_PIECES_BY_SEGMENTATION.get(settings.text.segmentation):
        defaults["text.max_pieces"] = max_pieces
    # Adam's update has the same magnitude for every weight, so a wider layer needs a lower learning rate.
    learning_rate = round(min(1 / specified.get("model.width", defaults["model.width"]), 0.005), 4)
    if settings.training.optimizer == "sgd":
        learning_rate = settings.training.sgd_rate
    defaults["training.learning_rate"] = learning_rate
    if is_fine_tuning:
        defaults["training.initial_delta"] = 1.0
    if is_fine_tuning and not is_growing:  # a grown model's new weights start at random
        defaults["training.learning_rate"] = round(learning_rate * FINE_TUNING_RATE_FRACTION, 5)
    return {key: value for key, value in defaults.items() if key not in specified}


def estimate_step_count(corpus_pieces: int, batch_pieces: int) -> int:
    """Return the default run length: about 20 epochs for half a million pieces, and 8 for ten million."""
    epochs = min(max(20 * (corpus_pieces / 500_000) ** -0.3, 4), 60)
    return max(round(epochs * corpus_pieces / batch_pieces), 300)
