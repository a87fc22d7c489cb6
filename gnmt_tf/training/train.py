"""Starting or resuming a run. Input is validated before the framework is imported and before anything is written."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from gnmt_tf.config import Settings
from gnmt_tf.data.corpus import Corpus
from gnmt_tf.data.training_data import TrainingData
from gnmt_tf.errors import UserError
from gnmt_tf.files import check_local_path, is_unused_directory, lock_directory
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.run_metadata import RunMetadata
from gnmt_tf.training.backends.cluster import CLUSTER_EXAMPLES, Cluster
from gnmt_tf.training.backends.selection import create_backend, run_cluster_worker
from gnmt_tf.training.checkpoint import TrainingState
from gnmt_tf.training.new_run import create_metadata, create_run, inherit_settings
from gnmt_tf.training.outcome import is_run_finished, report_finished_run, report_outcome
from gnmt_tf.training.resume import resume_run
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

    _check_output_directory(run)
    # The chief joins its cluster first, or the workers could time out while it reads the corpus.
    with create_backend(settings, cluster) if cluster else nullcontext() as cluster_backend:
        data = TrainingData(corpus, dev_corpus, clean=(run.load_settings() if run.exists() else settings).text.clean)
        new_settings = None if run.exists() else inherit_settings(settings, warm_start)
        backend = cluster_backend or create_backend(settings, None)
        from gnmt_tf.training.preparation import measure_time_budget, prepare_corpus_artifacts, prepare_trainer

        new_metadata = None
        if new_settings:
            budget = measure_time_budget(new_settings, start_time)
            new_metadata = create_metadata(run, new_settings, data, warm_start, budget)
        with _open_run(run, new_metadata, settings, data, warm_start) as state:
            prepare_corpus_artifacts(run, data, warm_start)
            if is_run_finished(run, state.step):
                report_finished_run(run, state.step)
                return
            with (
                prepare_trainer(run, data, warm_start, backend, state, start_time) as trainer,
                backend.interrupt.catch_signals(),
            ):
                trainer.train(validate_initial_weights=validate_initial_weights)
            metadata, model_score = run.load_metadata(), run.load_model_score()
    report_outcome(run, metadata, model_score, state.step)


def _check_output_directory(run: RunDirectory) -> None:
    if run.exists():
        run.load_metadata()  # rejects another program's run.json before the lock file is created beside it
    elif not is_unused_directory(run.path):
        raise UserError(f"--output ({run.path}) already exists and is not a run directory. Choose another --output.")


@contextmanager
def _open_run(
    run: RunDirectory,
    new_metadata: RunMetadata | None,
    settings: Settings,
    data: TrainingData,
    warm_start: WarmStart | None,
) -> Iterator[TrainingState]:
    """Lock `run`, and create it with `new_metadata` or resume it with `settings`."""
    with lock_directory(run.path):
        if new_metadata and not run.exists():  # another process may have created it before the lock was acquired
            with create_run(run, new_metadata):
                yield TrainingState(run_id=new_metadata.run_id)
        else:
            yield resume_run(run, settings, data.fingerprint, warm_start)
