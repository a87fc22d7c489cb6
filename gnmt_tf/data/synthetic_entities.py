"""Generates names and numbers that no corpus has, for a model to learn copying on."""

import string
from collections import Counter
from itertools import accumulate
from random import Random


class EntityGenerator:
    def __init__(self, word_counts: Counter[str], rng: Random) -> None:
        """`word_counts` covers both languages, in the original case."""
        self._rng = rng
        self._known_words = {word.lower() for word in word_counts}
        cased = {
            word: count for word, count in word_counts.items() if 2 < len(word) < 12 and word.lower() != word.upper()
        }
        self._words = [word.lower() for word in cased]
        self._weights = list(accumulate(count**0.5 for count in cased.values()))
        # The hard names start like a frequent capitalized word, whose translation the model tends to write instead.
        self._prefix_weights = list(accumulate(count**0.8 * (0.02 + word.istitle()) for word, count in cased.items()))

    def generate_like(self, entity: str) -> str:
        """Return a number for a number, and otherwise a name or an acronym."""
        if entity[0].isdigit():
            return self._generate_number(entity)
        if entity.isupper() or self._rng.random() < 0.03:
            return "".join(self._rng.choices(string.ascii_uppercase, k=self._rng.randint(2, 5)))
        word_count = self._rng.choices([1, 2], [5, 1])[0]
        return self._rng.choice("    -").join(self._generate_word().capitalize() for _ in range(word_count))

    def _generate_number(self, original: str) -> str:
        """Most keep the original's format, since a year or a day decides the words around it."""
        rng = self._rng
        if original == "1":  # any other number would need a plural
            return original
        if rng.random() < 0.7:
            return original[0] + "".join(
                rng.choice(string.digits) if digit.isdigit() else digit for digit in original[1:]
            )
        digits = str(rng.randint(1, 9))
        for _ in range(rng.choice([1, 1, 2, 2, 3, 3, 4, 5, 6, 8])):  # runs of one digit are where a model loses count
            digits += digits[-1] if rng.random() < 0.1 else rng.choice(string.digits)
        return digits

    def _generate_word(self) -> str:
        """Join the start of one word and parts of up to two others."""
        rng = self._rng
        new_word = self._sample_word(rng.choice([self._weights, self._prefix_weights]))[: rng.randint(2, 8)]
        for _ in range(rng.choice([0, 1, 1, 1, 2])):
            word = self._sample_word(self._weights)
            start = rng.randrange(len(word) - 1)
            new_word += rng.choice([word[start:], word[start : start + 3], rng.choice(string.ascii_lowercase)])
        while new_word in self._known_words:
            new_word += rng.choice(string.ascii_lowercase)
        return new_word

    def _sample_word(self, cumulative_weights: list[float]) -> str:
        if self._words and self._rng.random() < 0.9:
            return self._rng.choices(self._words, cum_weights=cumulative_weights)[0]
        return "".join(self._rng.choices(string.ascii_lowercase, k=5))
