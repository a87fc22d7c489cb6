"""Completing the settings of a new run, and creating its `run.json`."""

import hashlib
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from gnmt_tf.config import Settings
from gnmt_tf.config.budget import TimeBudget
from gnmt_tf.config.defaults import select_default_settings
from gnmt_tf.config.refinement import check_refinable
from gnmt_tf.console import log_message
from gnmt_tf.data.training_data import TrainingData
from gnmt_tf.errors import UserError
from gnmt_tf.metrics import select_tokenizer
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.run_metadata import RunMetadata
from gnmt_tf.training.warm_start import WarmStart


def inherit_settings(settings: Settings, warm_start: WarmStart | None) -> Settings:
    """Complete the user-specified `settings` with the values of `warm_start`, and validate the result."""
    if warm_start:
        settings = warm_start.inherit_settings(settings)
    if settings.refinement.enabled and not (warm_start and warm_start.inherits_weights):
        raise UserError("refinement.enabled=true requires a trained model. Train without it, then run `gnmt refine`.")
    return settings


def create_metadata(
    run: RunDirectory, settings: Settings, data: TrainingData, warm_start: WarmStart | None, budget: TimeBudget | None
) -> RunMetadata:
    """Complete `settings` with the automatic defaults."""
    is_fine_tuning = bool(warm_start and warm_start.inherits_weights)
    is_growing = bool(warm_start and warm_start.is_smaller_than(settings))
    defaults = select_default_settings(
        settings, data.statistics.byte_count, budget, is_fine_tuning=is_fine_tuning, is_growing=is_growing
    )
    if "bleu_tokenizer" not in settings.training.model_fields_set:
        defaults["training.bleu_tokenizer"] = select_tokenizer(target for _, target in data.dev_pairs)
    if warm_start and not is_fine_tuning and "seed" not in settings.training.model_fields_set:
        defaults["training.seed"] = zlib.crc32(os.fsencode(run.path.resolve())) % 2**31  # ensemble members must differ
    settings = settings.with_values(defaults)
    if settings.refinement.enabled:
        check_refinable(settings.to_flat_dict())
    if defaults:
        log_message("Automatic defaults: " + ", ".join(f"{key}={value}" for key, value in defaults.items()))
    warm_start_fingerprint = warm_start.compute_fingerprint() if warm_start else None
    identity = json.dumps([data.fingerprint, warm_start_fingerprint, settings.to_flat_dict()])
    return RunMetadata(
        run_id=hashlib.sha256(identity.encode()).hexdigest()[:16],
        data_fingerprint=data.fingerprint,
        warm_start_fingerprint=warm_start_fingerprint,
        settings=settings,
    )


@contextmanager
def create_run(run: RunDirectory, metadata: RunMetadata) -> Iterator[None]:
    """Write `run.json`. Roll back if the input is rejected before the first step, so that it can be corrected."""
    run.save_metadata(metadata)
    try:
        yield
    except UserError:
        if not run.logs_path.exists():
            for path in (*run.corpus_artifact_paths, run.dropped_pairs_path, run.metadata_path):
                path.unlink(missing_ok=True)
        raise
