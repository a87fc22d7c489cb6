"""Varies training pairs, so that a model copies sentinels and unseen names, and copes with the way people type."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from random import Random

from gnmt_tf.data.synthetic_entities import EntityGenerator
from gnmt_tf.text.normalization import replace_no_break_spaces
from gnmt_tf.text.pairs import Pair
from gnmt_tf.text.rules.source_profile import is_typography_task
from gnmt_tf.text.special_tokens import SENTINELS

# Each is a fraction of the pairs that it can apply to.
SYNTHETIC_ENTITY_FRACTION = 0.4
ENTITY_SENTINEL_FRACTION = 0.15  # sentinels replace the names and numbers that both sides have
WORD_SENTINEL_FRACTION = 0.04  # sentinels replace words and their translations, as a glossary does
SINGLE_WORD_FRACTION = 0.02  # a word and its translation become an extra pair
LOWERCASE_FRACTION = 0.08
UNPUNCTUATED_FRACTION = 0.08  # both sides lose their final mark, as headings and labels do
UNFINISHED_FRACTION = 0.04  # only the source does

NUMBERED_FRACTION, MAX_REPEATS = 0.02, 5  # pairs that copy a number are repeated until they make up this fraction
MAX_ALIGNMENT_PAIRS = 60_000
_WORD = re.compile(r"(\d+(?:[.,:]\d+)*|[^\W\d_]+)")
_DIGIT = re.compile(r"\d")
_SENTINEL = re.compile(f"[{SENTINELS}]")
_FINAL_MARKS = ".。"


class Augmenter:
    def __init__(self, pairs: Sequence[Pair]) -> None:
        """`pairs` show which words are names and which translate each other, and give the syllables of new names."""
        from gnmt_tf.data.word_alignment import learn_word_translations

        words = [(_WORD.findall(source), _WORD.findall(target)) for source, target in pairs]
        source_counts = Counter(word for source, _ in words for word in source)
        self._word_counts = source_counts + Counter(word for _, target in words for word in target)
        self._ordinary_words = {
            word for word, count in source_counts.items() if 10 * source_counts[word.lower()] > count
        }
        self._translations = learn_word_translations(words[:: len(words) // MAX_ALIGNMENT_PAIRS + 1])
        numbered_count = sum(any(word[0].isdigit() for word in self._find_entities(*pair)) for pair in words)
        self._repeat_count = min(int(NUMBERED_FRACTION * len(pairs) / max(numbered_count, 1)), MAX_REPEATS)
        self._capitalized_fraction = sum(source[:1].isupper() for source, _ in pairs) / max(len(pairs), 1)
        self._varies_typography = not is_typography_task(pairs)

    def varied(self, pairs: Iterable[Pair], seed: int = 0) -> Iterator[Pair]:
        """Yield each pair, usually unchanged, and a few extra ones. The same `seed` gives the same result."""
        rng = Random(seed)
        generator = EntityGenerator(self._word_counts, rng)
        single_words = list(self._translations.items()) if self._varies_typography else []
        for source, target in pairs:
            pair = _SENTINEL.sub("", source), _SENTINEL.sub("", target)
            for repeat in range(1 + self._count_repeats(pair)):
                varied = self._replace_words(
                    pair, rng.random() * (SYNTHETIC_ENTITY_FRACTION if repeat else 1), generator, rng
                )
                # A synthetic name in lower case would teach the model to capitalize what it should copy.
                yield _vary_typography(varied, rng, may_lowercase=varied == pair) if self._varies_typography else varied
            if single_words and rng.random() < SINGLE_WORD_FRACTION:
                word, translation = rng.choice(single_words)
                is_capitalized = 2 * rng.random() < self._capitalized_fraction
                yield (_capitalize(word), _capitalize(translation)) if is_capitalized else (word, translation)

    def _count_repeats(self, pair: Pair) -> int:
        if not (self._repeat_count and _DIGIT.search(pair[0])):
            return 0
        return self._repeat_count * any(word[0].isdigit() for word in self._find_entities(*map(_WORD.findall, pair)))

    def _replace_words(self, pair: Pair, sample: float, generator: EntityGenerator, rng: Random) -> Pair:
        """`sample`, from [0, 1), selects the kind of replacement."""
        if SYNTHETIC_ENTITY_FRACTION + ENTITY_SENTINEL_FRACTION <= sample < 1 - WORD_SENTINEL_FRACTION:
            return pair
        source, target = map(_WORD.split, pair)  # the words are at the odd indices
        source_words, target_words = source[1::2], target[1::2]
        aligned = {word: word for word in self._find_entities(source_words, target_words)}
        if sample < SYNTHETIC_ENTITY_FRACTION:
            replacements = {word: generator.generate_like(word) for word in aligned}
        else:
            if sample >= 1 - WORD_SENTINEL_FRACTION:
                candidates = [word for word in source_words if self._translations.get(word) in target_words]
                chosen = rng.sample(candidates, min(len(candidates), rng.choice([1, 1, 2, 4])))
                aligned |= {word: self._translations[word] for word in chosen}
            # The graph numbers sentinels from 1 in source order. Other starts give the higher ones enough examples.
            words = [word for word in source_words if word in aligned]
            words = [word for word in words if words.count(word) == 1 == target_words.count(aligned[word])][
                : len(SENTINELS)
            ]
            first = rng.choice([0, rng.randint(0, len(SENTINELS) - len(words))])
            replacements = dict(zip(words, SENTINELS[first:], strict=False))
        if not replacements:
            return pair
        target_replacements = {aligned[word]: replacement for word, replacement in replacements.items()}
        source[1::2] = [replacements.get(word, word) for word in source_words]
        target[1::2] = [target_replacements.get(word, word) for word in target_words]
        return "".join(source), "".join(target)

    def _find_entities(self, source_words: list[str], target_words: list[str]) -> list[str]:
        """Return the names and numbers that both sides have equally often."""
        return [
            word
            for word in sorted(set(source_words).intersection(target_words))
            if (word[0].isdigit() or (len(word) > 2 and word[0].isupper() and word not in self._ordinary_words))
            and source_words.count(word) == target_words.count(word)
        ]


def _vary_typography(pair: Pair, rng: Random, *, may_lowercase: bool) -> Pair:
    source, target = pair
    if may_lowercase and rng.random() < LOWERCASE_FRACTION:
        source = source.lower()
    sample = rng.random()
    if sample < UNPUNCTUATED_FRACTION:
        if source[-1:] in _FINAL_MARKS and target[-1:] in _FINAL_MARKS:
            source, target = source[:-1].rstrip() or source, target[:-1].rstrip() or target
    elif sample < UNPUNCTUATED_FRACTION + UNFINISHED_FRACTION:
        source = source.rstrip("?! ") or source
    return replace_no_break_spaces(source) if sample > 0.5 else source, target


def _capitalize(word: str) -> str:
    return word[0].upper() + word[1:]
