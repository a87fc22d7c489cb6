"""The paths in a run directory. This imports no third-party package, so that every installation can check outputs."""

from dataclasses import dataclass
from pathlib import Path

from gnmt_tf.errors import UserError
from gnmt_tf.files import LOCK_NAME, TEMPORARY_PREFIX


@dataclass(frozen=True)
class RunLayout:
    path: Path

    @property
    def metadata_path(self) -> Path:
        return self.path / "run.json"

    @property
    def model_path(self) -> Path:
        return self.path / "model.keras"

    @property
    def vocabulary_path(self) -> Path:
        return self.path / "vocabulary.json"

    @property
    def samples_path(self) -> Path:
        return self.path / "samples.json"

    @property
    def lexicon_path(self) -> Path:
        return self.path / "companions.npz"

    @property
    def checkpoint_path(self) -> Path:
        return self.path / "checkpoint.npz"

    @property
    def dropped_pairs_path(self) -> Path:
        return self.path / "dropped.tsv"

    @property
    def logs_path(self) -> Path:
        return self.path / "logs"

    @property
    def corpus_artifact_paths(self) -> list[Path]:
        """The files that are derived from the corpus before the first step."""
        return [self.lexicon_path, self.samples_path, self.vocabulary_path]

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
