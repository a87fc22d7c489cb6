"""The files of a run directory, with integrity checks. No file stores a path, so the directory can be moved."""

import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from zipfile import BadZipFile, ZipFile

from pydantic import TypeAdapter, ValidationError

from gnmt_tf.config import Settings
from gnmt_tf.errors import FileError, UserError
from gnmt_tf.files import compute_digest, write_atomically, write_text
from gnmt_tf.limits import FORMAT, check_format
from gnmt_tf.run_layout import RunLayout
from gnmt_tf.run_metadata import DevScore, ModelRecord, RunMetadata, select_best_score
from gnmt_tf.text.pairs import Pair
from gnmt_tf.text.rules.source_profile import SourceProfile
from gnmt_tf.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from gnmt_tf.text.lexicon import Lexicon

# What the JSON, NumPy and ZIP readers raise on arbitrary bytes. RuntimeError includes RecursionError.
PARSE_ERRORS = (
    ValueError, TypeError, LookupError, AttributeError, RuntimeError, EOFError, OSError, BadZipFile, zlib.error,
)  # fmt: skip


class RunDirectory(RunLayout):
    @classmethod
    def open(cls, path: str | Path) -> Self:
        run = cls(Path(path))
        if not run.exists():
            raise UserError(f"{path} is not a run directory: it has no run.json. `gnmt train --output` creates one.")
        run.load_metadata()
        return run

    def load_metadata(self) -> RunMetadata:
        try:
            stored = json.loads(self.metadata_path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise self._make_metadata_error(str(error)) from None
        check_format(stored.get("format") if isinstance(stored, dict) else None, FORMAT, self.metadata_path)
        try:
            return RunMetadata.model_validate(stored, by_name=False)
        except ValidationError as error:
            detail = error.errors()[0]
            raise self._make_metadata_error(f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}") from None

    def save_metadata(self, metadata: RunMetadata) -> None:
        write_text(self.metadata_path, json.dumps(metadata.model_dump(mode="json"), indent=2) + "\n")

    def update_metadata(self, **changes: Any) -> RunMetadata:
        """Replace the fields of `RunMetadata` that `changes` names. The caller holds the directory's lock."""
        fields = dict(self.load_metadata()) | changes
        metadata = RunMetadata.model_validate(fields, by_alias=False, by_name=True, extra="forbid")
        self.save_metadata(metadata)
        return metadata

    def load_settings(self) -> Settings:
        return self.load_metadata().settings

    def has_vocabulary(self) -> bool:
        return self.vocabulary_path.is_file()

    def has_weights(self) -> bool:
        return self.checkpoint_path.exists() or self.model_path.exists()

    def load_vocabulary(self) -> Vocabulary:
        with self._read_artifact(self.vocabulary_path):
            vocabulary = Vocabulary.load(self.vocabulary_path)
            if vocabulary.segmentation != self.load_settings().text.segmentation or not all(vocabulary.pieces):
                raise ValueError("invalid segmentation or pieces")
        if vocabulary.source_profile is None and self.samples_path.exists():  # written before 0.4.0
            sources = [source for source, _ in self.load_samples()]
            return vocabulary.with_source_profile(SourceProfile.from_samples(vocabulary.learned, sources))
        return vocabulary

    def save_vocabulary(self, vocabulary: Vocabulary) -> None:
        self._save_artifact(self.vocabulary_path, vocabulary.save)

    def restore_vocabulary(self, vocabulary: Vocabulary) -> None:
        """Save a relearned `vocabulary` only if its digest proves that the weights were trained with it."""
        with write_atomically(self.vocabulary_path) as temporary_path:
            vocabulary.save(temporary_path)
            if compute_digest(temporary_path) != self.load_metadata().file_digests.get(self.vocabulary_path.name):
                raise FileError(f"{self.vocabulary_path} is missing and cannot be recreated. Restore it from a backup.")

    def load_samples(self) -> list[Pair]:
        """Return the dev pairs that verify an export."""
        with self._read_artifact(self.samples_path):
            pairs = TypeAdapter(list[tuple[str, str]]).validate_json(self.samples_path.read_bytes())
            if not pairs:
                raise ValueError("no pairs")
        return pairs

    def save_samples(self, pairs: Sequence[Pair]) -> None:
        text = json.dumps(pairs, ensure_ascii=False, indent=0)
        self._save_artifact(self.samples_path, lambda path: path.write_text(text, encoding="utf-8"))

    def load_lexicon(self) -> Lexicon:
        from gnmt_tf.text.lexicon import Lexicon

        piece_count = len(self.load_vocabulary())
        with self._read_artifact(self.lexicon_path):
            lexicon = Lexicon.load(self.lexicon_path)
            row_count, _ = lexicon.candidate_ids.shape
            if row_count != piece_count or lexicon.common_ids.max() >= piece_count:
                raise ValueError("shape does not match the vocabulary")
        return lexicon

    def save_lexicon(self, lexicon: Lexicon) -> None:
        self._save_artifact(self.lexicon_path, lexicon.save)

    def check_corpus_artifacts(self) -> None:
        """Raise `FileError` unless the vocabulary, the lexicon and the samples are intact."""
        self.load_lexicon()  # loads the vocabulary too
        self.load_samples()

    def require_model(self) -> None:
        """Raise `FileError` unless `model.keras` is intact and belongs to this run and its vocabulary."""
        self._load_model_record()

    def load_model_score(self) -> DevScore | None:
        """Return the step and dev BLEU of `model.keras`, or None if it is absent or was never validated."""
        return self._load_model_record().score if self.model_path.exists() else None

    @contextmanager
    def replace_model(self, score: DevScore | None) -> Iterator[Path]:
        """Yield a temporary path, and install the file written there as `model.keras` with this dev `score`."""
        previous_records = [self._load_model_record()] if self.model_path.exists() else []
        with write_atomically(self.model_path) as temporary_path:
            yield temporary_path
            record = ModelRecord(digest=compute_digest(temporary_path), score=score)
            self.update_metadata(model_records=[*previous_records, record])  # before the rename

    def _load_model_record(self) -> ModelRecord:
        if not self.model_path.exists():
            raise FileError(f"{self.path} has no model.keras. {self._get_model_remedy()}")
        # The file is hashed first, because a training process updates run.json first.
        digest, metadata = compute_digest(self.model_path), self.load_metadata()
        if not metadata.model_records:
            self._check_unrecorded_model()
            return ModelRecord(digest=digest, score=select_best_score(metadata.dev_scores))
        for record in reversed(metadata.model_records):
            if record.digest == digest:
                return record
        raise self._make_model_error()

    def _check_unrecorded_model(self) -> None:
        """Without a digest, check the archive's CRCs and the vocabulary size."""
        try:
            with ZipFile(self.model_path) as archive:
                if archive.testzip():
                    raise BadZipFile
                model_piece_count = json.loads(archive.read("config.json"))["config"]["vocabulary_size"]
        except PARSE_ERRORS:
            raise self._make_model_error() from None
        if model_piece_count != (piece_count := len(self.load_vocabulary())):
            raise FileError(
                f"{self.model_path} has {model_piece_count} pieces and {self.vocabulary_path} has {piece_count}, so "
                "one of them belongs to another run. Restore it from a backup."
            )

    def _make_model_error(self) -> FileError:
        return FileError(
            f"{self.model_path} is corrupt or belongs to another run. Move it out of {self.path}. "
            f"{self._get_model_remedy()}"
        )

    def _get_model_remedy(self) -> str:
        metadata = self.load_metadata()
        if metadata.data_fingerprint and not any(score.step for score in metadata.dev_scores):
            return "Repeat the run's training command to continue training."
        if self.checkpoint_path.exists():
            return "Repeat the run's training command to recreate the model from checkpoint.npz."
        return "Restore the model from a backup, because the run has no checkpoint.npz."

    def _make_metadata_error(self, reason: str) -> FileError:
        return FileError(f"{self.metadata_path} is invalid ({reason}). Correct it, or restore it from a backup.")

    def _save_artifact(self, path: Path, save: Callable[[Path], object]) -> None:
        with write_atomically(path) as temporary_path:
            save(temporary_path)
            digests = self.load_metadata().file_digests | {path.name: compute_digest(temporary_path)}
            self.update_metadata(file_digests=digests)

    @contextmanager
    def _read_artifact(self, path: Path) -> Iterator[None]:
        """Verify the recorded digest of `path`, and convert the block's parse errors to `FileError`."""
        metadata = self.load_metadata()
        expected_digest = metadata.file_digests.get(path.name)
        try:
            if expected_digest and compute_digest(path) != expected_digest:
                raise ValueError("digest mismatch")
            yield
        except PermissionError:
            raise
        except PARSE_ERRORS:
            problem = "is corrupt or belongs to another run" if path.exists() else "is missing"
            remedy = "Restore it from a backup"
            # A relearned vocabulary can be trusted only if a digest proves that it is the same.
            if metadata.data_fingerprint and (expected_digest or path != self.vocabulary_path):
                remedy += f", or {'delete it and ' * path.exists()}repeat the run's training command to recreate it"
            raise FileError(f"{path} {problem}. {remedy}.") from None
