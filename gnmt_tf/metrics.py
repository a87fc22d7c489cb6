"""BLEU, chrF and GLEU, and the choice of sacreBLEU's tokenizer."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:  # imported on use, because the settings import this module
    from sacrebleu.metrics import BLEU

BleuTokenizer = Literal["13a", "none", "intl", "char", "zh"]

MAX_NGRAM_ORDER = 4
# Scripts are identified by the first word of a character's Unicode name.
_HAN_SCRIPTS = {"CJK", "IDEOGRAPHIC"}
# These separate no words with spaces, except for Hangul, where a space-delimited unit is a word with its particles.
_CHARACTER_SCRIPTS = {
    "BALINESE", "HALFWIDTH", "HANGUL", "HIRAGANA", "JAVANESE", "KATAKANA", "KHMER", "LAO", "MYANMAR", "TAI", "THAI",
    "TIBETAN", "YI",
}  # fmt: skip
# Far below one half, because a Latin name or placeholder has several times the letters of a Chinese word.
_MIN_UNSEGMENTED_FRACTION = 0.2
_MIN_HAN_FRACTION = 0.9  # of the letters in those scripts; Japanese has more kana than the remainder


class Scores(NamedTuple):
    """Corpus-level scores from 0 to 100, with sacreBLEU's signatures."""

    bleu: float
    chrf: float
    gleu: float
    bleu_signature: str
    chrf_signature: str


def select_tokenizer(references: Iterable[str]) -> BleuTokenizer:
    """Return `zh` for Chinese `references`, `char` for other scripts without word delimiters, and else `13a`."""
    letter_counts: Counter[str] = Counter()  # by script
    for character, count in Counter("".join(references)).items():
        if character.isalpha():
            letter_counts[unicodedata.name(character, "").partition(" ")[0]] += count
    han_count = sum(letter_counts[script] for script in _HAN_SCRIPTS)
    unsegmented_count = han_count + sum(letter_counts[script] for script in _CHARACTER_SCRIPTS)
    if unsegmented_count <= _MIN_UNSEGMENTED_FRACTION * letter_counts.total():
        return "13a"
    return "zh" if han_count >= _MIN_HAN_FRACTION * unsegmented_count else "char"


def compute_bleu(translations: Sequence[str], references: Sequence[str], tokenize: str) -> float:
    return make_bleu_scorer(references, tokenize)(translations)


def make_bleu_scorer(references: Sequence[str], tokenize: str) -> Callable[[Sequence[str]], float]:
    """Return a function from translations to BLEU, which tokenizes `references` only once."""
    metric = _create_bleu_metric(references, tokenize)
    return lambda translations: metric.corpus_score(translations, None).score


def compute_scores(translations: Sequence[str], references: Sequence[str], tokenize: str) -> Scores:
    from sacrebleu.metrics import CHRF

    bleu_metric, chrf_metric = _create_bleu_metric(references, tokenize), CHRF()
    return Scores(
        bleu=bleu_metric.corpus_score(translations, None).score,
        chrf=chrf_metric.corpus_score(translations, [references]).score,
        gleu=compute_gleu(
            *([bleu_metric.tokenizer(line).split() for line in side] for side in (translations, references))
        ),
        bleu_signature=str(bleu_metric.get_signature()),
        chrf_signature=str(chrf_metric.get_signature()),
    )


def compute_gleu(translations: Sequence[Sequence[str]], references: Sequence[Sequence[str]]) -> float:
    """Return the minimum of precision and recall over all 1- to 4-grams, with the counts summed over pairs."""
    match_count = ngram_count = 0
    for translation, reference in zip(translations, references, strict=True):
        actual, expected = _count_ngrams(translation), _count_ngrams(reference)
        match_count += (actual & expected).total()
        ngram_count += max(actual.total(), expected.total())
    return 100 * match_count / ngram_count if ngram_count else 0.0


def _create_bleu_metric(references: Sequence[str], tokenize: str) -> BLEU:
    from sacrebleu.metrics import BLEU

    # If no reference has a 4-gram, as in a glossary, standard BLEU is 0 even for perfect translations.
    tokenizer = BLEU(tokenize=tokenize).tokenizer
    has_all_orders = any(len(tokenizer(line).split()) >= MAX_NGRAM_ORDER for line in references)
    return BLEU(tokenize=tokenize, force=True, effective_order=not has_all_orders, references=[references])


def _count_ngrams(words: Sequence[str]) -> Counter[tuple[str, ...]]:
    return Counter(
        tuple(words[start : start + order])
        for order in range(1, MAX_NGRAM_ORDER + 1)
        for start in range(len(words) - order + 1)
    )
