"""The paths in a run directory. This imports no third-party package, so that every installation can check outputs."""

from pathlib import Path

from gnmt_tf.errors import UserError
from gnmt_tf.files import LOCK_NAME, TEMPORARY_PREFIX


class RunLayout:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.metadata_path = path / "run.json"
        self.model_path = path / "model.keras"
        self.vocabulary_path = path / "vocabulary.json"
        self.samples_path = path / "samples.json"
        self.lexicon_path = path / "companions.npz"
        self.checkpoint_path = path / "checkpoint.npz"
        self.dropped_pairs_path = path / "dropped.tsv"
        self.logs_path = path / "logs"
        # These files are derived from the corpus before the first step.
        self.corpus_artifact_paths = [self.lexicon_path, self.samples_path, self.vocabulary_path]

    def shards_path(self, key: int) -> Path:
        """Return the temporary directory of the segmented corpus. The chief sends `key` to the other workers."""
        return self.path / f"{TEMPORARY_PREFIX}shards-{key}"

    def exists(self) -> bool:
        return self.metadata_path.is_file()


def check_not_run_file(output: Path) -> None:
    """Raise `UserError` if `output` resolves to one of a run's own files, whether or not that exists yet."""
    path = output.resolve()
    run = RunLayout(path.parent)
    reserved_paths = [run.metadata_path, run.model_path, run.checkpoint_path, run.logs_path, run.path / LOCK_NAME]
    if run.exists() and path in (*reserved_paths, run.dropped_pairs_path, *run.corpus_artifact_paths):
        raise UserError(f"--output ({output}) is a file of the run {run.path}. Choose another --output.")
