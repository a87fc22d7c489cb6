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
from gnmt_tf.text.rules.languages import (
    find_foreign_function_words,
    identify_separators,
    learn_separators,
    learn_target_words,
)
from gnmt_tf.text.rules.word_statistics import (
    ABBREVIATIONS,
    COPIED_ABBREVIATIONS,
    DESIGNATORS,
    WordFlags,
    learn_word_flags,
)
from gnmt_tf.text.special_tokens import SENTINELS

MAX_SAMPLE_PAIRS = 100_000
MIN_CHARACTER_FREQUENCY = 1e-5  # a model cannot copy a rarer letter reliably
MIN_SENTENCE_LIMIT = 100  # bytes
LENGTH_EXTRAPOLATION = 1.5  # how far past its long training sentences a model still translates whole
MIN_WORD_COUNT = 1000  # a smaller corpus lacks even common words of its own language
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
    source_separators: str = ""  # the decimal and the group separator; empty if unknown
    target_separators: str = ""
    foreign_words: Sequence[str] = ()  # frequent in targets and hardly in sources, the most frequent first
    shared_words: Sequence[str] = ()  # frequent in targets, and also in sources

    @classmethod
    def learn(cls, pairs: Sequence[Pair]) -> Self:
        """Learn from normalized `pairs`."""
        pairs = pairs[:: len(pairs) // MAX_SAMPLE_PAIRS + 1]
        sources, targets = [source for source, _ in pairs], [target for _, target in pairs]
        foreign_words, shared_words = learn_target_words(sources, targets)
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
            source_separators=learn_separators(sources),
            target_separators=learn_separators(targets),
            foreign_words=tuple(foreign_words),
            shared_words=tuple(shared_words),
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
            word_flags=flags,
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
            # Version 0.7 and earlier stored none of these.
            source_separators=str(stored.get("source_separators", "")),
            target_separators=str(stored.get("target_separators", "")),
            foreign_words=tuple(stored.get("foreign_words", "").split()),
            shared_words=tuple(stored.get("shared_words", "").split()),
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
            "source_separators": self.source_separators,
            "target_separators": self.target_separators,
            "foreign_words": " ".join(self.foreign_words),
            "shared_words": " ".join(self.shared_words),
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
        frequent_words = set(self.foreign_words[:50])
        has_same_target = 2 * len(frequent_words.intersection(earlier.foreign_words)) >= len(frequent_words)
        inherited = earlier if has_same_target else self
        return replace(
            self,
            source_separators=self.source_separators or inherited.source_separators,
            target_separators=self.target_separators or inherited.target_separators,
            foreign_words=inherited.foreign_words or self.foreign_words,
            shared_words=inherited.shared_words or self.shared_words,
            max_sentence_bytes=max(self.max_sentence_bytes, earlier.max_sentence_bytes),
            characters="".join(dict.fromkeys(self.characters + earlier.characters)),
            word_flags={**self.word_flags, **earlier.word_flags},
            has_sentinels=self.has_sentinels or earlier.has_sentinels,
        )

    def add_defaults(self, pieces: Iterable[str]) -> Self:
        """Return the profile that a graph applies, with built-in knowledge added. `pieces` cover both languages."""
        flags = dict(self.word_flags)
        common_words = {word for word, value in flags.items() if value & WordFlags.COMMON}
        target_words = {*self.foreign_words} or {piece[1:] for piece in pieces if piece[0] == " "} - common_words
        groups = {
            WordFlags.ABBREVIATION: ABBREVIATIONS.split(),
            WordFlags.DESIGNATOR: DESIGNATORS.split(),
            WordFlags.COPIED_ABBREVIATION: COPIED_ABBREVIATIONS.split(),
        }
        if common_words and len(flags) >= MIN_WORD_COUNT:
            foreign_words = find_foreign_function_words(common_words).union(self.foreign_words)
            groups[WordFlags.FOREIGN] = sorted(foreign_words - {*common_words, *self.shared_words})
            groups[WordFlags.SHARED] = list(self.shared_words)
        for flag, words in groups.items():
            flags |= {word: flags.get(word, 0) | flag.value for word in words}
        return replace(
            self,
            word_flags=flags,
            source_separators=self.source_separators or identify_separators(common_words),
            target_separators=self.target_separators or identify_separators(target_words),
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
