"""Copy English-German TSV pairs from standard input, except those from which a model would learn to change a value.

From "five yards" and "fünf Meter", it learns to change the unit and keep the number. The teacher also gets number words
wrong, drops negations, and cannot write Ä or Ö, which a German word list restores.
"""

import argparse
import re
import sys
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from num2words import num2words

UNKNOWN = "⁇"  # what the teacher writes for a character that it has no piece for
MAX_LENGTH_RATIO = 2
STEM_LENGTH = 6  # a compound is recognized by its first characters
IMPERIAL_UNITS = {
    "acres": "Acres",
    "feet": "Fuß",
    "gallons": "Gallonen",
    "inches": "Zoll",
    "miles": "Meilen",
    "ounces": "Unzen",
    "pounds": "Pfund",
    "yards": "Yards",
}
MIN_NUMBER = 3  # "one" and "two" are often articles, pronouns or "beide"
NUMBER_WORDS = {num2words(value): num2words(value, lang="de") for value in range(MIN_NUMBER, 100)}
_QUANTITY = re.compile(r"(?:\d|ty|teen|two|three|four|five|six|seven|eight|nine|ten|twelve|hundred|thousand) (?=(\w+))")
_DIGIT = re.compile(r"\d")
_ENGLISH_NEGATION = re.compile(r"\b(?:not|never|cannot)\b|n['’]t\b")
_GERMAN_NEGATION = re.compile(r"nicht|kein|\b(?:nie|nirgend|ohne|weder|erst\b|un[a-zäöü]{5})")

Pair = tuple[str, str]


def find_counted_words(sentence: str) -> list[str]:
    """Return the words of the English `sentence` that follow a number."""
    return _QUANTITY.findall(sentence.lower())


def keeps_values(source: str, target: str) -> bool:
    source, target = source.lower(), target.lower()
    units = [IMPERIAL_UNITS[word].lower() for word in find_counted_words(source) if word in IMPERIAL_UNITS]
    numbers = [NUMBER_WORDS[word] for word in re.findall(r"[\w-]+", source) if word in NUMBER_WORDS]
    return (
        all(unit[:4] in target for unit in units)  # a prefix also matches the singular
        and all(number in target for number in numbers)
        and sorted(_DIGIT.findall(source)) == sorted(_DIGIT.findall(target))
        and not (_ENGLISH_NEGATION.search(source) and not _GERMAN_NEGATION.search(target))
    )


def list_umlaut_stems(german_text: str) -> set[str]:
    return {word[:STEM_LENGTH] for word in re.findall(r"\b[ÄÖ]\w+", german_text)}


def restore_umlauts(target: str, stems: Container[str]) -> str:
    def restore_word(match: re.Match[str]) -> str:
        words = [letter + match[1] for letter in "ÄÖ" if (letter + match[1])[:STEM_LENGTH] in stems]
        return words[0] if len(words) == 1 else match[0]

    return re.sub(rf"(?<!\w){UNKNOWN}(\w+)", restore_word, target)


def filter_pairs(pairs: Iterable[Pair], stems: Container[str]) -> Iterator[Pair]:
    for source, target in pairs:
        target = restore_umlauts(target, stems)
        is_complete = len(source) < MAX_LENGTH_RATIO * len(target) and len(target) < MAX_LENGTH_RATIO * len(source) + 20
        if is_complete and UNKNOWN not in target and source != target and keeps_values(source, target):
            yield source, target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("german", type=Path, help="any German text")
    stems = list_umlaut_stems(parser.parse_args().german.read_text(encoding="utf-8"))
    pairs = (line.decode().removesuffix("\n").split("\t") for line in sys.stdin.buffer)
    sys.stdout.buffer.writelines(f"{source}\t{target}\n".encode() for source, target in filter_pairs(pairs, stems))


if __name__ == "__main__":
    main()
