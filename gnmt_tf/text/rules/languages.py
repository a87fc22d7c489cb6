"""Learns what tells the source language from others: its common words, and its separators in numbers."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from statistics import fmean

from gnmt_tf.text.rules.character_classes import NO_BREAK_SPACE
from gnmt_tf.text.rules.word_statistics import WORD

MAX_TARGET_WORD_COUNT = 3000
MIN_EVIDENCE_COUNT = 3  # of a word or of a separator
MIN_FREQUENCY_RATIO = 20  # by which a word or a separator outnumbers its rival
MIN_IDENTIFYING_FRACTION, MIN_SIMILAR_FRACTION = 0.7, 0.2  # of a language's function words
# Function words, and the decimal and group separators. They cover a third language, and a profile that lacks both.
_LANGUAGES = {
    "the and of that with this you have are is not from what they were will would it he she we my your to": ".,",
    "der die das und ist nicht ich sie ein eine mit den dem auf für von zu wir sind auch sich bei aus wie": ",.",
    "le la les des du une un est et je vous nous pas dans que qui sur avec il elle ne au ce cette sont à": ",\xa0",
    "el los las una es y que por para con del está muy pero como su se lo mi en más yo dónde gracias": ",.",
    "il gli che non di una sono della con è ho questo anche più nel alla mi sei molto grazie": ",.",
    "os uma não que para está são você ao da dos em um é muito mais meu obrigado": ",.",
    "het een ik niet van zijn dat voor je op maar wij naar ook deze hebben heb waar": ",.",
}
_NUMBER = re.compile(r"(?<![\d.,])\d{1,3}(?:([.,])\d\d?|([.,\s])\d{3}(?:\2\d{3})*(?:(?!\2)[.,]\d+)?)(?![.,]?\d)")


def learn_separators(sentences: Sequence[str]) -> str:
    """Return the decimal and the group separator of `sentences`, or "" if they have too few numbers."""
    numbers = _NUMBER.findall("\0".join(sentences))
    decimals, groups = Counter(decimal for decimal, _ in numbers), Counter(group for _, group in numbers)
    # A period also occurs in times and versions, so only the comma is reliable.
    if decimals[","] + groups[","] + groups["."] < MIN_EVIDENCE_COUNT:
        return ""
    decimal, group = ",." if decimals[","] + groups["."] > groups[","] else ".,"
    space_count = sum(count for separator, count in groups.items() if separator.isspace())
    return decimal + (NO_BREAK_SPACE if space_count > MIN_FREQUENCY_RATIO * groups[group] else group)


def identify_separators(words: Collection[str]) -> str:
    """Return the separators of the built-in language that has most of its function words in `words`, or ""."""
    best = max(_LANGUAGES, key=lambda listed: _compute_coverage(listed, words))
    return _LANGUAGES[best] if _compute_coverage(best, words) > MIN_IDENTIFYING_FRACTION else ""


def find_foreign_function_words(common_words: Collection[str]) -> set[str]:
    """Return the function words of the built-in languages that a language with these `common_words` is unlike."""
    similar = (listed for listed in _LANGUAGES if _compute_coverage(listed, common_words) > MIN_SIMILAR_FRACTION)
    return set(" ".join(_LANGUAGES).split()) - set(" ".join(similar).split())


def learn_target_words(sources: Sequence[str], targets: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the frequent words of `targets` that `sources` hardly have, and those that both use."""
    source_counts, target_counts = (Counter(WORD.findall(" ".join(side).lower())) for side in (sources, targets))
    foreign_words, shared_words = list[str](), list[str]()
    for word, count in target_counts.most_common(MAX_TARGET_WORD_COUNT):
        if count >= MIN_EVIDENCE_COUNT and count > source_counts[word] / MIN_FREQUENCY_RATIO:
            is_foreign = count > MIN_FREQUENCY_RATIO * source_counts[word] and len(word) > 1
            (foreign_words if is_foreign else shared_words).append(word)
    return foreign_words, shared_words


def _compute_coverage(listed: str, words: Collection[str]) -> float:
    return fmean(word in words for word in listed.split())
