"""Sequence-level distillation and back-translation: training pairs from monolingual text and a teacher.

No file but the manifest is ever replaced. A chunk or a result is created once, atomically, and is verified on resuming.
"""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any

from gnmt_tf.console import log_message
from gnmt_tf.data.cleaning.cleaner import CorpusCleaner
from gnmt_tf.data.corpus import Corpus, CorpusFile, Pair
from gnmt_tf.data.lines import read_lines, reject_pipes
from gnmt_tf.errors import FileError, UserError
from gnmt_tf.files import (
    check_local_path,
    compute_digest,
    is_unused_directory,
    lock_directory,
    write_atomically,
    write_text,
)
from gnmt_tf.inference.translator import BUNDLED_MODEL, Translator
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.text.normalization import normalize

MANIFEST_NAME, PAIRS_NAME, DROPPED_NAME, CHUNKS_NAME = "distill.json", "pairs.jsonl", "dropped.tsv", "chunks"
MANIFEST_FORMAT = 1
CHUNK_LINES = 1000
PROGRESS_INTERVAL_SECONDS = 30
# The manifest's keys that must match on resuming, and their options.
_OPTION_NAMES = {
    "teacher": "--model",
    "input": "--input",
    "encoding": "--encoding",
    "back_translate": "--back-translate",
    "beam_size": "--beam-size",
}


@dataclass(frozen=True)
class _TranslatedText:
    """The input and its translations. Iteration yields a pair for each line, whose translation may be empty."""

    input_path: Path
    encoding: str | None
    chunks_path: Path
    is_back_translation: bool

    def __iter__(self) -> Iterator[Pair]:
        for path, lines in self.iter_chunks():
            for line, translation in zip(lines, self._read_translations(path, lines), strict=True):
                yield (translation, line) if self.is_back_translation else (line, translation)

    def iter_chunks(self) -> Iterator[tuple[Path, Sequence[str]]]:
        chunks = batched(read_lines(self.input_path, self.encoding), CHUNK_LINES, strict=False)
        return ((self.chunks_path / f"{index}.json", lines) for index, lines in enumerate(chunks))

    def _read_translations(self, path: Path, lines: Sequence[str]) -> list[str]:
        try:
            stored = json.loads(path.read_bytes())
            if stored["lines"] == list(lines) and len(stored["translations"]) == len(lines):
                return list(map(normalize, stored["translations"]))
        except ValueError, TypeError, LookupError:
            pass
        raise FileError(
            f"{path} is corrupt, or does not match its lines of {self.input_path}. Move it out of {path.parent}, and "
            "run the same command again."
        )


def distill(
    model: str | Path | Sequence[str | Path] | None,
    input: str | Path,
    output: str | Path,
    *,
    back_translate: bool = False,
    beam_size: int | None = None,
    encoding: str | None = None,
    threads: int | None = None,
) -> Corpus:
    """Translate the lines of `input` into the directory `output`, or resume there. Return the cleaned pairs.

    Args:
        model: The teacher: a run, a list of runs as an ensemble, an export, or None for the bundled model.
        back_translate: Make each translation the source of its pair, and the line of `input` the target.
    """
    check_local_path(output)
    reject_pipes([input])
    output = Path(output)
    teacher_paths = [Path(model)] if isinstance(model, str | Path) else list(map(Path, model or [BUNDLED_MODEL]))
    text = _TranslatedText(Path(input), encoding, output / CHUNKS_NAME, back_translate)
    line_count = nonempty_count = 0
    for line in read_lines(input, encoding):  # rejects an undecodable file before anything is written
        line_count, nonempty_count = line_count + 1, nonempty_count + bool(line)
    if not nonempty_count:
        raise UserError(f"--input ({input}) has no text. Expected one sentence per line.")
    _load_manifest(output)  # rejects another program's directory before the lock file is created in it
    translator = Translator.load(teacher_paths, threads=threads)
    translator.search([], beam_size=beam_size)  # rejects an invalid `beam_size`
    options = {
        "teacher": list(map(_fingerprint_teacher, teacher_paths)),
        "input": compute_digest(Path(input)),
        "encoding": encoding,
        "back_translate": back_translate,
        "beam_size": beam_size,
    }
    with lock_directory(output):
        if (manifest := _load_manifest(output)) is None:
            manifest = {"format": MANIFEST_FORMAT, "options": options, "sha256": {}}
            _save_manifest(output, manifest)
        if names := [name for key, name in _OPTION_NAMES.items() if manifest["options"].get(key) != options[key]]:
            raise UserError(f"{output} was started with a different {' and '.join(names)}. Choose another --output.")
        for path in output / PAIRS_NAME, output / DROPPED_NAME:
            if path.exists() and compute_digest(path) != manifest["sha256"].get(path.name):
                raise FileError(f"{path} was changed, or was not written by `gnmt distill`. Move it out of {output}.")
        if (output / PAIRS_NAME).exists():
            log_message(f"{output / PAIRS_NAME} is complete.")
        else:
            with lock_directory(text.chunks_path):  # deletes the temporary files of a killed process
                _translate_chunks(text, translator, beam_size, line_count)
            _write_results(text, output, manifest)
    return Corpus(files=[CorpusFile(output / PAIRS_NAME)])


def _fingerprint_teacher(path: Path) -> list[Any]:
    """Return what determines the translations of the model at `path`."""
    if (run := RunDirectory(path)).exists():
        search = {key: value for key, value in run.load_settings().to_flat_dict().items() if key.startswith("search.")}
        return [compute_digest(run.model_path), compute_digest(run.vocabulary_path), search]
    return [compute_digest(entry) for entry in [path, *sorted(path.rglob("*"))] if entry.is_file()]


def _load_manifest(output: Path) -> dict[str, Any] | None:
    """Return None if `output` is unused. Raise `UserError` if it is not a directory of `distill`."""
    if is_unused_directory(output):
        return None
    try:
        manifest = json.loads((output / MANIFEST_NAME).read_bytes())
        if manifest["format"] == MANIFEST_FORMAT and all(
            isinstance(manifest[key], dict) for key in ("options", "sha256")
        ):
            return dict(manifest)
    except OSError, ValueError, TypeError, LookupError:
        pass
    raise UserError(f"--output ({output}) already exists and has no valid {MANIFEST_NAME}. Choose another --output.")


def _save_manifest(output: Path, manifest: dict[str, Any]) -> None:
    write_text(output / MANIFEST_NAME, json.dumps(manifest, indent=2) + "\n")


def _translate_chunks(text: _TranslatedText, translator: Translator, beam_size: int | None, line_count: int) -> None:
    finished_count, last_log_time = 0, -float("inf")
    for path, lines in text.iter_chunks():
        finished_count += len(lines)
        if path.exists():
            continue
        best = (ranked[0] for ranked in translator.search(lines, beam_size=beam_size))
        translations = ["" if hypothesis.truncated else hypothesis.text for hypothesis in best]
        write_text(path, json.dumps({"lines": lines, "translations": translations}, ensure_ascii=False, indent=0))
        if time.monotonic() - last_log_time > PROGRESS_INTERVAL_SECONDS:
            last_log_time = time.monotonic()
            log_message(f"Translated {finished_count:,} of {line_count:,} lines.")


def _write_results(text: _TranslatedText, output: Path, manifest: dict[str, Any]) -> None:
    def create_result(name: str, write: Callable[[Path], None]) -> None:
        if not (output / name).exists():
            with write_atomically(output / name) as temporary_path:
                write(temporary_path)
                manifest["sha256"][name] = compute_digest(temporary_path)
                _save_manifest(output, manifest)  # before the rename

    cleaner = CorpusCleaner()
    incomplete_count = sum(not all(pair) for pair in cleaner.scan_pairs(text, [text.input_path]))
    cleaner.compare_inputs([1])
    pair_count = sum(map(all, cleaner.filter_pairs(0, text, classify=True)))
    counts = {"empty or truncated at the length limit": incomplete_count, **cleaner.count_dropped_pairs()}
    if skipped := ", ".join(f"{count:,} {reason}" for reason, count in counts.items() if count):
        log_message(f"Skipped: {skipped}.")
    if not pair_count:
        raise UserError(f"--model has no complete translation of any line of {text.input_path}. Use another teacher.")

    def write_pairs(path: Path) -> None:
        with path.open("w", encoding="utf-8") as file:
            for source, target in filter(all, cleaner.filter_pairs(0, text)):
                file.write(json.dumps({"source": source, "target": target}, ensure_ascii=False) + "\n")

    create_result(DROPPED_NAME, cleaner.save_dropped_pairs)
    create_result(PAIRS_NAME, write_pairs)  # last, because it marks the directory as complete
    log_message(f"Wrote {pair_count:,} pairs. Train on them with --corpus {output / PAIRS_NAME}")
