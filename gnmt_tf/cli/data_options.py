"""Command-line options that specify a corpus.

A command declares `data: CorpusOptions = NO_CORPUS` and calls `data.read()`. `TrainingCorpusOptions` adds `read_dev()`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from gnmt_tf.console import log_message
from gnmt_tf.data.corpus import Corpus, CorpusFile, Pair, validate_directions
from gnmt_tf.errors import UserError


@Parameter(name="*", group="Data")
@dataclass(frozen=True, kw_only=True)
class CorpusOptions:
    source: list[Path] | None = None
    """A file of source sentences, one per line. Repeatable."""
    target: Annotated[list[Path] | None, Parameter(alias="--reference")] = None
    """A file of target sentences, line-aligned with --source. One for each --source."""
    corpus: list[Path] | None = None
    """A TSV, CSV, workbook, JSON, TMX, XLIFF, PO, MO, .strings or .xcstrings file with both languages, or a
    directory of catalogues. Repeatable."""
    languages: Annotated[list[tuple[str, str]] | None, Parameter(alias="--columns")] = None
    """The source and target language or column in --corpus, as in `en fr` or `1 2`. Pass it once, or once per file."""
    encoding: str | None = None
    """The encoding of files that have no byte-order mark. Defaults to the declared encoding, or UTF-8."""

    @property
    def is_given(self) -> bool:
        return bool(self.source or self.target or self.corpus)

    def read(self) -> Corpus:
        """Return the corpus, after validating and logging the direction of each file."""
        if not self.is_given:
            raise UserError("No corpus is specified. Pass --source and --target, or --corpus.")
        corpus = self._build_corpus()
        directions = corpus.get_directions()
        validate_directions(directions.items())
        _log_directions(directions)
        return corpus

    def _build_corpus(self) -> Corpus:
        files = _build_corpus_files(self.corpus or [], self.languages, "--")
        return Corpus(self.source or [], self.target or [], files, self.encoding)


@Parameter(name="*", group="Data")
@dataclass(frozen=True, kw_only=True)
class TrainingCorpusOptions(CorpusOptions):
    weight: list[tuple[Path, float]] | None = None
    """A file of the corpus, and how often an epoch has each of its pairs, as in `legal.tsv 3`. Repeatable."""
    dev_source: list[Path] | None = None
    """Source sentences of the dev set, which selects the best model. By default it is held out from the corpus."""
    dev_target: list[Path] | None = None
    """Target sentences of the dev set. One file for each --dev-source."""
    dev_corpus: list[Path] | None = None
    """The dev set, in any format of --corpus."""
    dev_languages: Annotated[list[tuple[str, str]] | None, Parameter(alias="--dev-columns")] = None
    """Defaults to --languages."""
    dev_encoding: str | None = None
    """Defaults to --encoding."""

    def read(self) -> Corpus:
        weights = dict[str | Path, float](self.weight or [])
        return replace(super().read(), weights=weights)

    def read_dev(self) -> Corpus | None:
        """Return the dev corpus, or None if no dev file is specified."""
        default_languages = self.languages if self.dev_corpus and len(self.languages or []) == 1 else None
        files = _build_corpus_files(self.dev_corpus or [], self.dev_languages or default_languages, "--dev-")
        if not (self.dev_source or self.dev_target or files):
            return None
        dev_corpus = Corpus(self.dev_source or [], self.dev_target or [], files, self.dev_encoding or self.encoding)
        directions = dev_corpus.get_directions()
        training_directions = self._build_corpus().get_directions() if self.is_given else {}
        validate_directions([*training_directions.items(), *directions.items()])
        _log_directions(directions)
        return dev_corpus


NO_CORPUS = TrainingCorpusOptions()


def _build_corpus_files(paths: Sequence[Path], languages: Sequence[Pair] | None, prefix: str) -> list[CorpusFile]:
    if not languages:
        return [CorpusFile(path) for path in paths]
    if not paths:
        raise UserError(f"{prefix}languages ({' '.join(languages[0])}) requires {prefix}corpus. Remove it, or add one.")
    if len(languages) not in (1, len(paths)):
        raise UserError(
            f"Got {len(languages)} {prefix}languages options and {len(paths)} {prefix}corpus options. "
            f"Pass {prefix}languages once, or once for each {prefix}corpus."
        )
    return [CorpusFile(path, languages[index % len(languages)]) for index, path in enumerate(paths)]


def _log_directions(directions: dict[CorpusFile, Pair]) -> None:
    for file, (source_name, target_name) in directions.items():
        log_message(f"Reading {file.path} from {source_name} to {target_name}.")
