"""Existing translations, which take precedence over the model's."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from gnmt_tf.errors import UserError
from gnmt_tf.text.normalization import normalize
from gnmt_tf.text.pairs import Pair

type MemorySource = TranslationMemory | Mapping[str, str] | str | Path | Sequence[str | Path]


class TranslationMemory:
    """Matches sources exactly, apart from white space. The most frequent translation wins, then the first."""

    def __init__(self, pairs: Iterable[Pair]) -> None:
        counts = Counter((normalize(source), target.strip()) for source, target in pairs)
        self._targets = {source: target for (source, target), _ in reversed(counts.most_common()) if source and target}

    def __len__(self) -> int:
        return len(self._targets)

    @classmethod
    def load(
        cls,
        memory: MemorySource,
        languages: Pair | None = None,
        *,
        language: str | None = None,
        encoding: str | None = None,
    ) -> TranslationMemory:
        """Read a mapping, or one or more paths in any format of `--corpus`.

        Args:
            languages: The source and the target language or column in each file.
            language: The model's target language. Unless `languages` is set, it selects the target in each file.
            encoding: The encoding of files that have no byte-order mark.
        """
        if isinstance(memory, TranslationMemory):
            return memory
        if isinstance(memory, Mapping):
            return cls(memory.items())
        paths = [memory] if isinstance(memory, str | Path) else memory
        return cls(pair for path in paths for pair in _read_pairs(Path(path), languages, language, encoding))

    def look_up(self, text: str, *, is_single_line: bool = False) -> str | None:
        """Return the translation of `text`, with the white space that `text` has at its ends."""
        target = self._targets.get(normalize(text)) if self._targets else None
        return target and text.replace(text.strip(), normalize(target) if is_single_line else target, 1)


def _read_pairs(path: Path, languages: Pair | None, language: str | None, encoding: str | None) -> Iterator[Pair]:
    from gnmt_tf.data.readers import open_corpus_file
    from gnmt_tf.data.readers.language_names import get_language_code, is_language_name

    if languages or not language:
        return open_corpus_file(path, languages, encoding).pairs
    try:
        reader = open_corpus_file(path, None, encoding)
    except UserError as error:
        if "--languages" not in str(error):
            raise
        return open_corpus_file(path, ("en", language), encoding).pairs  # it has more than two languages
    source_code, target_code = (is_language_name(name) and get_language_code(name) for name in reader.direction)
    if not target_code or target_code == get_language_code(language):
        return reader.pairs
    if source_code != get_language_code(language):
        raise UserError(
            f"The memory {path} is from {' to '.join(reader.direction)}, but the target language is {language}. "
            "Pass another --memory, or select its columns with --languages SOURCE TARGET."
        )
    return ((source, target) for target, source in reader.pairs)
