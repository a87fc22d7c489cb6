"""Selection of the source and the target among the named fields of a file."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from gnmt_tf.data.readers.language_names import (
    SOURCE_WORDS,
    TARGET_WORDS,
    find_matching_names,
    get_role_word,
    is_language_name,
    is_metadata_name,
)
from gnmt_tf.errors import UserError
from gnmt_tf.formats.entries import SNIFF_ROW_COUNT, Record
from gnmt_tf.text.pairs import Pair

_MAX_LISTED_COUNT = 40
_MAX_LISTED_LENGTH = 40
_CONTROL_PATTERN = re.compile(r"[\0-\x1f\x7f-\x9f]")


class LanguagePairReader(NamedTuple):
    direction: Pair  # the names of the source and the target
    pairs: Iterator[Pair]  # not normalized
    skip_counts: Counter[str]  # by reason; complete once `pairs` is exhausted


def make_selection_error(location: Path | str, problem: str, choices: Iterable[str]) -> UserError:
    labels = [
        _CONTROL_PATTERN.sub(" ", choice if len(choice) <= _MAX_LISTED_LENGTH else f"{choice[:_MAX_LISTED_LENGTH]}…")
        for choice in choices
    ]
    listing = ", ".join(labels[:_MAX_LISTED_COUNT])
    if len(labels) > _MAX_LISTED_COUNT:
        listing += f" and {len(labels) - _MAX_LISTED_COUNT:,} more"
    return UserError(f"{location} {problem}. Available: {listing}. Select with --languages SOURCE TARGET.")


def has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def infer_direction(samples: Mapping[str, Sequence[str]]) -> Pair | None:
    """Return the source and target field names, or None if ambiguous. `samples` maps each name to its values."""
    names = [name for name, values in samples.items() if not is_metadata_name(name) or _is_indonesian(name, samples)]
    if len(names) > 2:
        names = [name for name in names if any(map(has_letters, samples[name]))]
    sources, targets = (
        [name for name in names if get_role_word(name) in words] for words in (SOURCE_WORDS, TARGET_WORDS)
    )
    if len(sources) == len(targets) == 1:
        return sources[0], targets[0]
    if len(names) > 2:
        names = list(filter(is_language_name, names))
    return (names[0], names[1]) if len(names) == 2 else None


def select_record_fields(path: Path, records: Iterator[Record], languages: Pair | None) -> LanguagePairReader:
    """Read the fields `languages` from `records`, or else the inferred direction."""
    samples, records = sample_records(path, records)
    direction = languages or infer_direction(samples)
    if direction is None:
        raise make_selection_error(path, "does not contain exactly two languages", samples)
    return read_record_fields(path, records, direction, known_names=None if languages else samples)


def sample_records(path: Path, records: Iterator[Record]) -> tuple[dict[str, list[str]], Iterator[Record]]:
    """Return the first values of each field in field order, and an iterator over all `records`."""
    first_records = list(islice(records, SNIFF_ROW_COUNT))
    samples = defaultdict(list)
    for record in sorted(first_records, key=len, reverse=True):  # an incomplete record does not show the field order
        for name, text in record:
            samples[name].append(text)
    if not samples:
        raise UserError(f"{path} contains no text.")
    return dict(samples), chain(first_records, records)


def read_record_fields(
    path: Path, records: Iterator[Record], direction: Pair, known_names: Iterable[str] | None
) -> LanguagePairReader:
    """Read the fields `direction` from `records`. Unless `known_names` is None, any other language is an error."""
    seen_names = dict.fromkeys(known_names or ())
    skip_counts: Counter[str] = Counter()

    @lru_cache(256)
    def resolve_fields(names: tuple[str, ...]) -> tuple[int | None, int | None, int]:
        """Return the source index, the target index and the number of repetitions of those two fields."""
        new_names = [name for name in names if name not in seen_names and not is_metadata_name(name)]
        seen_names.update(dict.fromkeys(names))
        if known_names is not None and any(map(is_language_name, new_names)):
            raise make_selection_error(path, "does not contain exactly two languages", seen_names)
        unique_names = list(dict.fromkeys(names))
        source_names, target_names = (find_matching_names(name, unique_names) for name in direction)
        for name, matches in zip(direction, (source_names, target_names), strict=True):
            if len(matches) > 1:
                raise make_selection_error(path, f"has more than one match for {name}", unique_names)
        if source_names == target_names:  # `en-US` and `en` must not pair a sentence with itself
            return None, None, 0
        return (
            names.index(source_names[0]) if source_names else None,
            names.index(target_names[0]) if target_names else None,
            sum(names.count(name) - 1 for name in source_names + target_names),
        )

    def iter_pairs() -> Iterator[Pair]:
        has_pair = False
        for record in records:
            source_index, target_index, variant_count = resolve_fields(tuple(name for name, _ in record))
            has_pair = has_pair or (source_index is not None and target_index is not None)
            if variant_count:
                skip_counts["additional variants of a language within a unit"] += variant_count
            yield (
                "" if source_index is None else record[source_index][1],
                "" if target_index is None else record[target_index][1],
            )
        if not has_pair:
            raise make_selection_error(path, f"has no pair of {direction[0]} and {direction[1]}", seen_names)

    return LanguagePairReader(direction, iter_pairs(), skip_counts)


def _is_indonesian(name: str, samples: Mapping[str, Sequence[str]]) -> bool:
    """Return whether the field `name` is `id` in the sense of the language code, rather than an identifier."""
    if name.strip().casefold().rpartition(".")[2] != "id":
        return False
    values = [value.strip() for value in samples[name]]
    if any(" " in value for value in values) or name.casefold().startswith("translation."):
        return True
    other_field_count = sum(not is_metadata_name(other_name) for other_name in samples)
    return other_field_count < 2 and not all(re.search(r"[\d_]", value) for value in values)
