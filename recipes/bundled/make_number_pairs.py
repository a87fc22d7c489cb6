"""Print English-German pairs with numbers in words and with units, which the corpora have too few of.

Each pair that has one number in words, or one unit, on both sides is repeated with random ones in their place.
"""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from random import Random

from filter_pairs import IMPERIAL_UNITS, NUMBER_WORDS, Pair, find_counted_words
from num2words import num2words

VARIANT_COUNT = 12
RARE_VARIANT_COUNT = 60  # few sentences start with a number or have a unit
UNITS = IMPERIAL_UNITS | {"centimeters": "Zentimeter", "kilometers": "Kilometer", "liters": "Liter", "meters": "Meter"}
_WORD = re.compile(r"[\w-]+")
_OTHER_NUMBER = re.compile(r"\d|hundred|thousand|million|o'clock|half|quarter|\b(at|by|till|until|past|to) \w+[.?]")


def find_only_entry(pair: Pair, dictionary: dict[str, str]) -> Pair | None:
    """Return the entry of `dictionary` in `pair`, if the source has exactly one and the target translates it once."""
    source_words, target_words = (_WORD.findall(side.lower()) for side in pair)
    entries = [(word, dictionary[word]) for word in source_words if word in dictionary]
    return entries[0] if len(entries) == 1 and target_words.count(entries[0][1].lower()) == 1 else None


def replace_word(text: str, old: str, new: str) -> str:
    """Replace `old` in any case. At the start of `text`, `new` is capitalized."""
    return re.sub(rf"(?i)\b{old}\b", lambda match: new if match.start() else new.capitalize(), text)


def sample_number(rng: Random, *, allow_digits: bool) -> Pair:
    candidates = rng.randint(13, 99), 100 * rng.randint(1, 9) + rng.randint(2, 99), 1000 * rng.randint(2, 99)
    (value,) = rng.choices(candidates, [8, 1, 1])
    if allow_digits and rng.random() < 0.6:
        digits = str(rng.choice([rng.randint(2, 99), 10 * rng.randint(10, 99)]))
        return digits, digits
    return num2words(value), num2words(value, lang="de")


def generate_variants(pair: Pair, rng: Random) -> Iterator[Pair]:
    number, unit = find_only_entry(pair, NUMBER_WORDS), find_only_entry(pair, UNITS)
    if _OTHER_NUMBER.search(pair[0]) or " Uhr" in pair[1] or " um " in pair[1]:
        number = None
    if unit and unit[0] not in find_counted_words(pair[0]):  # "my feet" has no unit
        unit = None
    if not (number or unit):
        return
    is_rare = unit or pair[0].lower().startswith(number[0])
    for _ in range(RARE_VARIANT_COUNT if is_rare else VARIANT_COUNT):
        source, target = pair
        for old, new in (number, sample_number(rng, allow_digits=bool(unit))), (unit, rng.choice(list(UNITS.items()))):
            if old:
                source, target = replace_word(source, old[0], new[0]), replace_word(target, old[1], new[1])
        yield source, target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, help="English-German TSV file")
    rng = Random(0)
    for line in parser.parse_args().corpus.read_text(encoding="utf-8").splitlines():
        source, target = line.split("\t")
        sys.stdout.buffer.writelines(
            ("\t".join(pair) + "\n").encode() for pair in generate_variants((source, target), rng)
        )


if __name__ == "__main__":
    main()
