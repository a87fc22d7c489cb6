"""95% confidence intervals by bootstrap resampling of the test sentences."""

from collections.abc import Callable, Iterator

import numpy as np
from sacrebleu.metrics import BLEU

RESAMPLE_COUNT = 1000


def format_interval(
    metric: Callable[[np.ndarray], float], statistics: np.ndarray, digits: int = 1, sign: str = ""
) -> str:
    """Format `metric` and its interval. It is a function of `statistics` [sentences, n] summed over the sentences."""
    sentence_count = len(statistics)
    probabilities = np.full(sentence_count, 1 / sentence_count)
    multiplicities = np.random.default_rng(0).multinomial(sentence_count, probabilities, RESAMPLE_COUNT)
    lower, upper = np.percentile([metric(sums) for sums in multiplicities @ statistics], [2.5, 97.5])
    estimate = metric(statistics.sum(axis=0))
    return "{} ({} to {})".format(*(f"{value:{sign}.{digits}f}" for value in (estimate, lower, upper)))


def format_bleu_rows(systems: list[list[str]], references: list[str]) -> Iterator[tuple[str, str]]:
    """Yield each system's BLEU, and its paired difference from the first system's BLEU."""
    baseline, *others = (_compute_bleu_statistics(translations, references) for translations in systems)
    yield format_interval(_compute_bleu, baseline), ""
    for statistics in others:
        difference = format_interval(_compute_bleu_difference, np.hstack([statistics, baseline]), sign="+")
        yield format_interval(_compute_bleu, statistics), difference


def _compute_bleu_statistics(translations: list[str], references: list[str]) -> np.ndarray:
    """Return [sentences, 10]: 4 n-gram match counts, 4 n-gram totals, and the hypothesis and reference lengths."""
    metric = BLEU(tokenize="none", effective_order=True, force=True)
    pairs = zip(translations, references, strict=True)
    scores = (metric.sentence_score(translation, [reference]) for translation, reference in pairs)
    return np.array([[*score.counts, *score.totals, score.sys_len, score.ref_len] for score in scores])


def _compute_bleu(sums: np.ndarray) -> float:
    return BLEU.compute_bleu(list(sums[:4]), list(sums[4:8]), sums[8], sums[9], smooth_method="exp").score


def _compute_bleu_difference(paired_sums: np.ndarray) -> float:
    system_sums, baseline_sums = np.split(paired_sums, 2)
    return _compute_bleu(system_sums) - _compute_bleu(baseline_sums)
