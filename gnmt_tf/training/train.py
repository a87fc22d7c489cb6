"""Starting or resuming a run. Input is validated before the framework is imported and before anything is written."""

import hashlib
import json
import os
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from gnmt_tf.config import Settings
from gnmt_tf.config.budget import TimeBudget
from gnmt_tf.config.defaults import select_default_settings
from gnmt_tf.config.refinement import check_refinable
from gnmt_tf.console import log_message
from gnmt_tf.data.corpus import Corpus
from gnmt_tf.data.training_data import TrainingData
from gnmt_tf.errors import UserError
from gnmt_tf.files import check_local_path, is_unused_directory, lock_directory
from gnmt_tf.metrics import select_tokenizer
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.run_metadata import RunMetadata
from gnmt_tf.training.backends.cluster import CLUSTER_EXAMPLES, Cluster
from gnmt_tf.training.backends.selection import create_backend, run_cluster_worker
from gnmt_tf.training.checkpoint import TrainingState
from gnmt_tf.training.resume import resume_run
from gnmt_tf.training.trainer import find_reached_limits
from gnmt_tf.training.warm_start import WarmStart


def train(
    settings: Settings,
    corpus: Corpus,
    dev_corpus: Corpus | None,
    output: str | Path,
    *,
    init_from: str | Path | None = None,
    vocabulary_from: str | Path | None = None,
    validate_initial_weights: bool = False,
) -> None:
    """Train into the directory `output`, or resume the run that the same call started there.

    Args:
        init_from: A run, a `.tflite` export or "bundled", which provides the vocabulary, the initial weights, and the
            `text`, `model` and `search` settings.
        vocabulary_from: The same, but it provides only the vocabulary and the `text` settings.
        validate_initial_weights: Validate step 0, so that its weights remain the model unless a later step is as good.
    """
    start_time = time.monotonic()
    check_local_path(output)
    run = RunDirectory(Path(output))
    warm_start = WarmStart.from_options(init_from, vocabulary_from, run.path)
    strategy = settings.training.strategy
    cluster = Cluster.from_environment(strategy) if strategy in CLUSTER_EXAMPLES else None
    if cluster and not cluster.is_chief:
        run_cluster_worker(run, warm_start, cluster, settings)
        return

    if run.exists():
        run.load_metadata()  # rejects another program's run.json before the lock file is created beside it
    elif not is_unused_directory(run.path):
        raise UserError(f"--output ({output}) already exists and is not a run directory. Choose another --output.")
    with ExitStack() as stack:
        # The chief joins its cluster first, or the workers could time out while it reads the corpus.
        backend = stack.enter_context(create_backend(settings, cluster)) if cluster else None
        data = TrainingData(corpus, dev_corpus, clean=(run.load_settings() if run.exists() else settings).text.clean)
        new_settings = None if run.exists() else _inherit_settings(settings, warm_start)
        backend = backend or create_backend(settings, None)
        from gnmt_tf.training.preparation import measure_time_budget, prepare_corpus_artifacts, prepare_trainer

        new_metadata = None
        if new_settings:
            budget = measure_time_budget(new_settings, start_time)
            new_metadata = _create_metadata(run, new_settings, data, warm_start, budget)
        stack.enter_context(lock_directory(run.path))
        if new_metadata and not run.exists():  # checked again under the lock
            stack.enter_context(_create_run(run, new_metadata))
            state = TrainingState(run_id=new_metadata.run_id)
        else:
            state = resume_run(run, settings, data.fingerprint, warm_start)
        prepare_corpus_artifacts(run, data, warm_start)
        if _is_finished(run, state):
            limits = " and ".join(find_reached_limits(run.load_metadata(), state.step))
            advice = f" Raise {limits} to train it further." * run.checkpoint_path.exists()
            log_message(f"{run.path} has finished its {state.step:,} steps.{advice}")
            return
        with prepare_trainer(run, data, warm_start, backend, state, start_time) as trainer:  # noqa: SIM117
            with backend.interrupt.catch_signals():
                trainer.train(validate_initial_weights=validate_initial_weights)
        metadata, model_score = run.load_metadata(), run.load_model_score()

    reached_limits = find_reached_limits(metadata, state.step)
    if not (reached_limits and model_score):
        log_message(f"Interrupted after step {state.step:,}. Run the same command again to resume.")
        raise KeyboardInterrupt
    if "training.max_steps" not in reached_limits:
        patience = metadata.settings.training.patience
        log_message(f"Stopped after {patience} validations without improvement (training.patience).")
    log_message(f"Done. {run.path} has the model of step {model_score.step:,}, with dev BLEU {model_score.bleu:.2f}.")


def _is_finished(run: RunDirectory, state: TrainingState) -> bool:
    """Return whether the run has reached a limit, validated its last step, and has an intact model."""
    metadata = run.load_metadata()
    is_validated = any(score.step == state.step for score in metadata.dev_scores)
    return bool(run.load_model_score() and is_validated and find_reached_limits(metadata, state.step))


def _inherit_settings(settings: Settings, warm_start: WarmStart | None) -> Settings:
    """Complete the user-specified `settings` with the values of `warm_start`, and validate the result."""
    if warm_start:
        settings = warm_start.inherit_settings(settings)
    if settings.refinement.enabled and not (warm_start and warm_start.inherits_weights):
        raise UserError("refinement.enabled=true requires a trained model. Train without it, then run `gnmt refine`.")
    return settings


def _create_metadata(
    run: RunDirectory, settings: Settings, data: TrainingData, warm_start: WarmStart | None, budget: TimeBudget | None
) -> RunMetadata:
    """Complete `settings` with the automatic defaults."""
    is_fine_tuning = bool(warm_start and warm_start.inherits_weights)
    defaults = select_default_settings(settings, data.statistics.byte_count, budget, is_fine_tuning=is_fine_tuning)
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
def _create_run(run: RunDirectory, metadata: RunMetadata) -> Iterator[None]:
    """Write `run.json`. Roll back if the input is rejected before the first step, so that it can be corrected."""
    run.save_metadata(metadata)
    try:
        yield
    except UserError:
        if not run.logs_path.exists():
            for path in (*run.corpus_artifact_paths, run.dropped_pairs_path, run.metadata_path):
                path.unlink(missing_ok=True)
        raise
