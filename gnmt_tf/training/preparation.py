"""Preparing a run's vocabulary, shards and trainer."""

import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager

import keras

from gnmt_tf.config import Settings
from gnmt_tf.config.budget import TimeBudget, estimate_step_seconds
from gnmt_tf.console import log_message
from gnmt_tf.data.shards import ShardSet, write_epochs
from gnmt_tf.data.training_data import TrainingData
from gnmt_tf.metrics import make_bleu_scorer
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.text.vocabulary import Vocabulary
from gnmt_tf.training.backends.base import TrainingBackend
from gnmt_tf.training.checkpoint import TrainingState
from gnmt_tf.training.device_speed import measure_matmul_flops
from gnmt_tf.training.reporting import ProgressReporter
from gnmt_tf.training.save_run import save_corpus_artifacts
from gnmt_tf.training.time_budget import StepBudget
from gnmt_tf.training.trainer import Trainer
from gnmt_tf.training.warm_start import WarmStart

# Training pairs between two validations, as a multiple of the dev set. It keeps validation under a tenth of the time.
DEV_INTERVAL_FACTOR = 100
MIN_DEV_INTERVAL = 200
MIN_REPORTED_MINUTES = 2


def measure_time_budget(settings: Settings, start_time: float) -> TimeBudget | None:
    """Return what remains of `training.max_minutes`, if that is set. `start_time` is on the monotonic clock."""
    if not (minutes := settings.training.max_minutes):
        return None
    # Learning the vocabulary and writing the shards take about as long as reading the corpus did.
    remaining_seconds = 60 * minutes - 2 * (time.monotonic() - start_time)
    return TimeBudget(max(remaining_seconds, 0), measure_matmul_flops(settings.model.product_dtype))


def prepare_corpus_artifacts(run: RunDirectory, data: TrainingData, warm_start: WarmStart | None) -> None:
    """Create the files that `run` derives from its corpus and lacks. Verify the vocabulary, lexicon and samples."""
    if not all(path.exists() for path in run.corpus_artifact_paths):
        text = run.load_settings().text
        sample = data.get_sample(augment=text.augment)
        if run.has_vocabulary():
            vocabulary = run.load_vocabulary()
        elif warm_start:
            vocabulary = warm_start.inherit_vocabulary(text, sample)
        else:
            vocabulary = Vocabulary.learn(sample, text.vocabulary_size, text.segmentation)
        if run.has_weights() and not run.has_vocabulary():
            run.restore_vocabulary(vocabulary)
        save_corpus_artifacts(
            run, vocabulary, sample, data.dev_pairs, warm_start.load_lexicon() if warm_start else None
        )
    run.check_corpus_artifacts()
    if not run.dropped_pairs_path.exists():
        data.save_dropped_pairs(run.dropped_pairs_path)


@contextmanager
def prepare_trainer(
    run: RunDirectory,
    data: TrainingData,
    warm_start: WarmStart | None,
    backend: TrainingBackend,
    state: TrainingState,
    start_time: float,
) -> Iterator[Trainer]:
    """Yield a trainer at `state`, whose shards exist inside the block. `start_time` is on the monotonic clock."""
    metadata, vocabulary = run.load_metadata(), run.load_vocabulary()
    training, total_steps = metadata.settings.training, metadata.total_steps
    with _create_shards_directory(run) as shards_key:
        use_tensorflow = keras.backend.backend() == "tensorflow" and not vocabulary.has_whole_words
        shards_path = run.shards_path(shards_key)
        shards = write_epochs(data, vocabulary, metadata.settings, shards_path, use_tensorflow=use_tensorflow)
        backend.build(run, warm_start, shards_key)
        if not total_steps and not training.max_minutes:
            total_steps = shards.compute_step_count(training)
            run.update_metadata(total_steps=total_steps)
        steps_per_epoch = -(-shards.piece_count // training.batch_pieces)
        _log_summary(run, data, shards, backend)
        if total_steps:
            suffix = f", resuming after step {state.step:,}" if state.step else ""
            log_message(f"Training for {total_steps:,} steps, {total_steps / steps_per_epoch:.1f} epochs{suffix}.")
        # The estimate does not cover the sampling in a refinement step.
        if total_steps and not (training.max_minutes or metadata.settings.refinement.enabled):
            _log_expected_time(metadata.settings, len(vocabulary), total_steps - state.step)

        sources, references = zip(*data.dev_pairs, strict=True)
        compute_bleu = make_bleu_scorer(references, training.bleu_tokenizer)
        dev_interval = DEV_INTERVAL_FACTOR * len(sources) * steps_per_epoch // shards.pair_count
        minutes = training.max_minutes
        with ProgressReporter(run.logs_path, shards.target_piece_count / steps_per_epoch) as reporter:
            yield Trainer(
                run=run,
                backend=backend,
                state=state,
                compute_dev_bleu=lambda: compute_bleu(backend.translate(sources)),
                reporter=reporter,
                budget=StepBudget(training, minutes, start_time, backend.max_pending_steps) if minutes else None,
                min_dev_interval=max(dev_interval, MIN_DEV_INTERVAL),
            )


@contextmanager
def _create_shards_directory(run: RunDirectory) -> Iterator[int]:
    key = secrets.randbits(48)
    run.shards_path(key).mkdir()
    try:
        yield key
    finally:
        shutil.rmtree(run.shards_path(key), ignore_errors=True)


def _log_expected_time(settings: Settings, vocabulary_size: int, step_count: int) -> None:
    values = settings.to_flat_dict() | {"text.vocabulary_size": vocabulary_size}
    minutes = step_count * estimate_step_seconds(values, measure_matmul_flops(settings.model.product_dtype)) / 60
    if minutes >= MIN_REPORTED_MINUTES:
        duration = f"{minutes:.0f} minutes" if minutes < 120 else f"{minutes / 60:,.1f} hours"
        log_message(f"Expected time on one device: about {duration}. For a shorter run, set training.max_minutes.")


def _log_summary(run: RunDirectory, data: TrainingData, shards: ShardSet, backend: TrainingBackend) -> None:
    settings = run.load_settings()
    for line in data.format_report():
        log_message(line)
    if run.dropped_pairs_path.exists():
        log_message(f"{run.dropped_pairs_path} lists the pairs that cleaning dropped (text.clean).")
    if shards.too_long_count:
        log_message(
            f"Skipped: {shards.too_long_count:,} with more than {settings.text.max_pieces} pieces (text.max_pieces)."
        )
    log_message(
        f"Pairs: {shards.pair_count:,} to train on{' after augmentation' * settings.text.augment}, "
        f"and a dev set of {len(data.dev_pairs):,}. Dev BLEU uses the tokenizer {settings.training.bleu_tokenizer}."
    )
    model = settings.model
    log_message(
        f"Model: {model.encoder_layers}+{model.decoder_layers} layers of {model.width}, "
        f"{len(run.load_vocabulary()):,} pieces, {backend.count_weights():,} weights, {backend.description}."
    )
