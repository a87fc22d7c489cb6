"""A parallel corpus: sentence pairs from any number of files."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, zip_longest
from pathlib import Path
from typing import NamedTuple

from gnmt_tf.console import log_message
from gnmt_tf.data.lines import read_lines, reject_pipes
from gnmt_tf.data.readers import open_corpus_file
from gnmt_tf.data.readers.language_names import get_language_code
from gnmt_tf.errors import UserError
from gnmt_tf.text.normalization import normalize
from gnmt_tf.text.pairs import Pair as Pair

MIN_WEIGHT, MAX_WEIGHT = 0.01, 100


class CorpusFile(NamedTuple):
    """A multilingual file or a directory of catalogues, and the source and target language or column to read."""

    path: Path
    languages: Pair | None = None


@dataclass(frozen=True)
class Corpus:
    """An iterable of normalized pairs. Each iteration reads the files again, so the corpus need not fit in memory.

    `weights` maps a file's path to how often an epoch of training has each of its pairs. The default is 1. Iteration
    ignores them.
    """

    sources: Sequence[str | Path] = ()
    targets: Sequence[str | Path] = ()
    files: Sequence[CorpusFile] = ()
    encoding: str | None = None
    weights: Mapping[str | Path, float] = field(default_factory=dict, hash=False)
    _logged_messages: set[str] = field(default_factory=set, repr=False, compare=False, kw_only=True)

    def __post_init__(self) -> None:
        if len(self.sources) != len(self.targets):
            raise UserError(
                f"Got {len(self.sources)} source and {len(self.targets)} target files. "
                "Pass one target file for each source file."
            )
        reject_pipes(file.path for file in self.files)

    def __iter__(self) -> Iterator[Pair]:
        for source_path, target_path in zip(self.sources, self.targets, strict=True):
            yield from _read_aligned_lines(Path(source_path), Path(target_path), self.encoding)
        for file in self.files:
            reader = open_corpus_file(file.path, file.languages, self.encoding)
            for source, target in reader.pairs:
                yield normalize(source), normalize(target)
            if counts := [f"{reason}: {count:,}" for reason, count in reader.skip_counts.items() if count]:
                self._log_once(f"Skipped in {file.path}: {'; '.join(counts)}.")

    def get_paths(self) -> list[Path]:
        return [Path(path) for path in (*self.sources, *self.targets, *(file.path for file in self.files))]

    def split_inputs(self) -> list[Corpus]:
        """Return a corpus for each pair of line-aligned files and for each of `files`, in the order of iteration."""
        empty = replace(self, sources=(), targets=(), files=(), weights={})
        aligned_paths = zip(self.sources, self.targets, strict=True)
        return [
            *(replace(empty, sources=[source], targets=[target]) for source, target in aligned_paths),
            *(replace(empty, files=[file]) for file in self.files),
        ]

    def get_input_weights(self) -> list[float]:
        """Return the weight of each of `split_inputs`. Raise `UserError` if `weights` is invalid."""
        paths_by_input = [{path.resolve() for path in corpus.get_paths()} for corpus in self.split_inputs()]
        weights: dict[int, float] = {}
        for path, weight in self.weights.items():
            if not MIN_WEIGHT <= weight <= MAX_WEIGHT:
                raise UserError(f"--weight of {path} is {weight:g}. It must be from {MIN_WEIGHT} to {MAX_WEIGHT}.")
            if not (indices := [index for index, paths in enumerate(paths_by_input) if Path(path).resolve() in paths]):
                names = ", ".join(map(str, self.get_paths()))
                raise UserError(f"--weight names {path}, which is not a file of the corpus. Name one of {names}.")
            if any(weights.setdefault(index, weight) != weight for index in indices):
                raise UserError(f"--weight of {path} is {weight:g}, but its pairs already have another. Pass only one.")
        return [float(weights.get(index, 1)) for index in range(len(paths_by_input))]

    def get_directions(self) -> dict[CorpusFile, Pair]:
        """Return the names of the source and the target in each of `files`."""
        return {file: open_corpus_file(file.path, file.languages, self.encoding).direction for file in self.files}

    def _log_once(self, message: str) -> None:
        if message not in self._logged_messages:
            self._logged_messages.add(message)
            log_message(message)


def read_pairs(source: str | Path, target: str | Path) -> list[Pair]:
    """Return the normalized pairs of the line-aligned files `source` and `target`."""
    return list(Corpus([source], [target]))


def validate_directions(directions: Iterable[tuple[CorpusFile, Pair]]) -> None:
    """Raise `UserError` if two files differ in languages or direction, unless both have explicit `languages`."""
    for (file, direction), (other_file, other_direction) in combinations(directions, 2):
        if file.languages and other_file.languages:
            continue
        codes = [get_language_code(name) for name in (*direction, *other_direction)]
        if all(codes) and codes[:2] != codes[2:]:
            raise UserError(
                f"The direction of {file.path} is {' to '.join(direction)}, but that of {other_file.path} is "
                f"{' to '.join(other_direction)}. Select one with --languages SOURCE TARGET."
            )


def _read_aligned_lines(source_path: Path, target_path: Path, encoding: str | None) -> Iterator[Pair]:
    source_line_count = target_line_count = 0
    has_unpaired_text = False
    for source, target in zip_longest(read_lines(source_path, encoding), read_lines(target_path, encoding)):
        source_line_count += source is not None
        target_line_count += target is not None
        if source is not None and target is not None:
            yield source, target
        elif source or target:  # surplus blank lines at the end of one file cannot misalign a pair
            has_unpaired_text = True
    for path, line_count in (source_path, source_line_count), (target_path, target_line_count):
        if not line_count:
            raise UserError(f"{path} is empty. Expected one sentence per line.")
    if has_unpaired_text:
        raise UserError(
            f"{source_path} has {source_line_count:,} lines but {target_path} has {target_line_count:,}. "
            "Line n of the target file must translate line n of the source file."
        )
