"""What the text rules know about a model's training text. Given other text, a model drops and invents words."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from gnmt_tf.limits import INPUT_BYTES
from gnmt_tf.text.pairs import Pair
from gnmt_tf.text.rules import character_classes as classes
from gnmt_tf.text.rules.word_statistics import WordFlags, add_default_abbreviations, learn_word_flags
from gnmt_tf.text.special_tokens import SENTINELS

MAX_SAMPLE_PAIRS = 100_000
MIN_CHARACTER_FREQUENCY = 1e-5  # a model cannot copy a rarer letter reliably
MIN_SENTENCE_LIMIT = 100  # bytes
LENGTH_EXTRAPOLATION = 1.5  # how far past its long training sentences a model still translates whole
_DIGITS = re.compile(r"\d+")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_ENTITY = re.compile(r"&#?\w+;")
_ORDINAL = re.compile(r"\d\. \w")


@dataclass(frozen=True)
class SourceProfile:
    max_sentence_bytes: int = INPUT_BYTES - 1  # a longer sentence is translated in chunks
    characters: str = string.printable  # that the model can read, the most frequent first
    word_flags: Mapping[str, int] = field(default_factory=dict)
    has_sentinels: bool = False  # the model was trained to copy them
    has_entities: bool = False  # the corpus is escaped, so `&apos;` is ordinary text
    has_ordinal_periods: bool = False  # as in German "3. Oktober"
    copies_numbers: bool = True  # false if the task is to spell numbers out
    is_typography_task: bool = False  # the target is the source with other case or punctuation

    @classmethod
    def learn(cls, pairs: Sequence[Pair]) -> Self:
        """Learn from normalized `pairs`."""
        pairs = pairs[:: len(pairs) // MAX_SAMPLE_PAIRS + 1]
        sources = [source for source, _ in pairs]
        text = "\n".join(sources)
        numbered = [(source, target) for source, target in pairs if _DIGITS.search(source)]
        return cls(
            max_sentence_bytes=_get_max_sentence_bytes(sources),
            characters=_select_characters(Counter(text)),
            word_flags=learn_word_flags(sources),
            has_sentinels=sum(map(text.count, SENTINELS)) > 0.01 * len(pairs),
            has_entities=len(_ENTITY.findall(text)) > 0.005 * len(pairs),
            has_ordinal_periods=len(_ORDINAL.findall(text)) > 0.05 * len(numbered) + 2,
            copies_numbers=len(numbered) < 20 or any(_DIGITS.search(target) for _, target in numbered[::3]),
            is_typography_task=is_typography_task(pairs),
        )

    @classmethod
    def from_samples(cls, pieces: Iterable[str], sources: Sequence[str]) -> Self:
        """Estimate the profile of a vocabulary that stores none, from its pieces and a few source sentences."""
        pieces = list(pieces)
        words = [piece[1:] for piece in pieces if piece.startswith(" ") and piece[1:].isalpha()]
        flags = {word.lower(): int(WordFlags.KNOWN | WordFlags.CAPITALIZED) for word in words}
        flags |= {word: int(WordFlags.KNOWN) for word in words if word.islower()}
        text = "".join([*sources, *pieces, string.ascii_letters, string.digits, " .,;:!?'\"-/()"])
        return cls(
            max_sentence_bytes=_get_max_sentence_bytes(sources),
            characters="".join(character for character, _ in Counter(text).most_common()),
            word_flags=add_default_abbreviations(flags),
            has_entities="&" in text and any("apos" in piece for piece in pieces),
        )

    @classmethod
    def from_config(cls, stored: Mapping[str, Any]) -> Self:
        return cls(
            max_sentence_bytes=int(stored["max_sentence_bytes"]),
            characters=str(stored["characters"]),
            word_flags={word: int(flags) for flags, words in stored["words"].items() for word in words.split(" ")},
            has_sentinels=bool(stored["has_sentinels"]),
            has_entities=bool(stored["has_entities"]),
            has_ordinal_periods=bool(stored["has_ordinal_periods"]),
            copies_numbers=bool(stored["copies_numbers"]),
            is_typography_task=bool(stored["is_typography_task"]),
        )

    def get_config(self) -> dict[str, Any]:
        words_by_flags: dict[str, list[str]] = {}
        for word, flags in self.word_flags.items():
            words_by_flags.setdefault(str(flags), []).append(word)
        return {
            "max_sentence_bytes": self.max_sentence_bytes,
            "characters": self.characters,
            "words": {flags: " ".join(words) for flags, words in words_by_flags.items()},
            "has_sentinels": self.has_sentinels,
            "has_entities": self.has_entities,
            "has_ordinal_periods": self.has_ordinal_periods,
            "copies_numbers": self.copies_numbers,
            "is_typography_task": self.is_typography_task,
        }

    def to_dict(self) -> dict[str, Any]:
        """Return the `familiarity` entry of a model's description."""
        letters = (character for character in self.characters if character.isalpha() and character >= "\u0370")
        return {
            "part_bytes": self.max_sentence_bytes,
            "scripts": sorted({unicodedata.name(letter, "UNNAMED").split()[0] for letter in letters} - {"LATIN"}),
            "bare_numbers": not self.copies_numbers,
            "text_rules": True,  # the graph applies them; an export from before 0.4.0 lacks this key
        }

    def merge(self, earlier: SourceProfile) -> Self:
        """Return the profile of a model that was trained on `earlier`'s text and then on this one's."""
        return replace(
            self,
            max_sentence_bytes=max(self.max_sentence_bytes, earlier.max_sentence_bytes),
            characters="".join(dict.fromkeys(self.characters + earlier.characters)),
            word_flags={**self.word_flags, **earlier.word_flags},
            has_sentinels=self.has_sentinels or earlier.has_sentinels,
        )


def is_typography_task(pairs: Sequence[Pair]) -> bool:
    """Return whether most targets equal their source apart from case and punctuation."""
    sample = [
        [_NOT_ALPHANUMERIC.sub("", side).casefold() for side in pair] for pair in pairs[:: len(pairs) // 1000 + 1]
    ]
    return 2 * sum(source == target for source, target in sample) > len(sample)


def _get_max_sentence_bytes(sources: Sequence[str]) -> int:
    sizes = sorted(len(source.encode()) for source in sources) or [INPUT_BYTES]
    return min(max(MIN_SENTENCE_LIMIT, int(LENGTH_EXTRAPOLATION * sizes[len(sizes) * 99 // 100])), INPUT_BYTES - 1)


def _select_characters(counts: Counter[str]) -> str:
    min_count = MIN_CHARACTER_FREQUENCY * counts.total()
    known = [
        character
        for character, count in counts.most_common()
        # A rare ideograph is still a word to translate, and not a letter of a foreign name.
        if (count >= min_count or classes.get_character_class(character) == classes.UNSPACED_LETTER)
        and unicodedata.category(character) != "Cc"
    ]
    if any(map(str.isupper, known)):  # a rare capital starts a sentence
        known += [character.upper() for character in known if len(character.upper()) == 1]
    return "".join(dict.fromkeys(known))
