"""Learns how a language writes its words: their case, their apostrophes, and which are abbreviations."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from enum import IntFlag

MAX_WORD_COUNT = 12_000  # each takes 8 bytes in an export
COMMON_WORD_FREQUENCY = 2e-4
APOSTROPHE_SHIFT = 6  # four bits of a word's flags from here on hold the index of its missing apostrophe
MAX_APOSTROPHE_INDEX = 15
# A small corpus lacks these, and a cut after one changes the meaning.
ABBREVIATIONS = (
    "approx apr assn aug ave blvd bzw ca capt cf col corp dec dept dr esp etc evtl excl feb fig gen ggf gov hr hrs inc "
    "incl inkl jan jr lt ltd max mlle mme mr mrs ms mt nov nr oct pp prof rd ref rep rev sen sep sept sgt sr sra st "
    "tbsp tel tsp usw vgl vol vs"
)
COPIED_ABBREVIATIONS = "approx dept esp excl incl max pp ref tel vol"  # too rare in corpora for a model to translate
# A number after one of these is an identifier, and not an amount.
DESIGNATORS = (
    "abschnitt article artikel build capítulo chapitre chapter clause equation fig figure firmware kapitel paragraph "
    "release revision rule sección section table tabelle theorem ver version versión versions "
    "edge office opera outlook rust swift unity windows word"  # products, whose capital is no sign in a first word
)

WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)*")
_SENTENCE_START = re.compile(r"(?:^|[.!?:\"“„«»¿¡(]) ?\W*$")


class WordFlags(IntFlag):
    KNOWN = 1
    CAPITALIZED = 2  # its usual form inside a sentence starts with a capital
    UPPERCASE = 4  # its usual form is all capitals
    ACRONYM = 8  # the form in all capitals is a word of its own, as US is
    COMMON = 16  # frequent and hardly ever capitalized, so a capital marks a title or the start of a sentence
    ABBREVIATION = 32
    MISSING_APOSTROPHE = MAX_APOSTROPHE_INDEX << APOSTROPHE_SHIFT
    # These are derived when a graph is built, and never stored.
    DESIGNATOR = 1024
    FOREIGN = 2048  # common in another language, and not a word of the source language
    SHARED = 4096  # common in another language too
    COPIED_ABBREVIATION = 8192


def learn_word_flags(sentences: Iterable[str]) -> dict[str, int]:
    """Map the most frequent words of `sentences`, in lower case, to their `WordFlags`."""
    counts: Counter[str] = Counter()
    inner_forms: Counter[str] = Counter()  # not at the start of a sentence
    period_counts: Counter[str] = Counter()  # before a period that does not end the line
    for sentence in sentences:
        has_natural_case = not sentence.isupper()
        sentence = sentence.replace("’", "'")
        for match in WORD.finditer(sentence):
            word, (start, end) = match[0], match.span()
            counts[word.lower()] += 1
            if sentence.startswith(".", end) and end + 2 < len(sentence):
                period_counts[word.lower()] += 1
            if has_natural_case and (word.islower() or not _SENTENCE_START.search(sentence, max(start - 4, 0), start)):
                inner_forms[word] += 1
    forms_by_word: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for form, count in inner_forms.items():
        forms_by_word[form.lower()][form] = count

    flags, min_common_count = {}, max(COMMON_WORD_FREQUENCY * counts.total(), 5)
    for word, count in counts.most_common(MAX_WORD_COUNT):
        is_abbreviation = count >= 3 and period_counts[word] >= 0.7 * count
        flags[word] = _get_case_flags(word, forms_by_word[word], min_common_count)
        flags[word] |= WordFlags.ABBREVIATION.value * is_abbreviation
    return _find_missing_apostrophes(counts, flags) | flags


def _get_case_flags(word: str, forms: Counter[str], min_common_count: float) -> int:
    usual_form = max(forms, key=forms.__getitem__, default=word)
    uppercase_count = forms[word.upper()] if len(word) > 1 else 0
    return int(
        WordFlags.KNOWN
        | WordFlags.CAPITALIZED * (usual_form != word)
        | WordFlags.UPPERCASE * (len(word) > 1 and usual_form.isupper())
        | WordFlags.ACRONYM * (uppercase_count >= 20 or uppercase_count > 0.05 * forms.total())
        | WordFlags.COMMON * (forms[word] >= max(min_common_count, 0.97 * forms.total()))
    )


def _find_missing_apostrophes(counts: Counter[str], flags: dict[str, int]) -> dict[str, int]:
    """Return flags for spellings such as `dont`, and remove them from `flags`. A word such as `its` is left alone."""
    restored = {}
    for word in reversed(list(flags)):  # the most frequent one wins
        index, bare_word = word.find("'"), word.replace("'", "")
        is_contraction = word.count("'") == 1 and index <= MAX_APOSTROPHE_INDEX and counts[word] >= 5
        if is_contraction and counts[bare_word] <= 0.02 * counts[word]:
            restored[bare_word] = flags[word] | index << APOSTROPHE_SHIFT
    for bare_word in restored:
        flags.pop(bare_word, None)
    return restored
