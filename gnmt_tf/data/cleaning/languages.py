"""Finds text in the wrong language. The right one is whatever most of a side is written in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from gnmt_tf.data.cleaning.ngrams import (
    compute_held_out_evidence,
    compute_log_ratios,
    compute_surprisals,
    count_ngrams,
    get_ngram_counts,
    sum_rows,
)
from gnmt_tf.text.pairs import Pair

# A separation is the difference between two groups' median evidence per n-gram, in nats.
MIN_SIDE_SEPARATION = 0.4  # below this, both sides have one language
MIN_CLUSTER_SEPARATION = 1.2
MIN_SEPARATION_FACTOR = 2.5  # a topic separates both sides of its pairs, and a language only one
MIN_EVIDENCE = 15.0  # in nats, over a whole line
MIN_COPY_EVIDENCE = 10.0  # a name or a loanword is its own translation, and has less
MIN_EVIDENCE_FRACTION = 0.4  # of the evidence per n-gram in a typical line of the other language
MAX_FOREIGN_FRACTION = 0.45
MAX_FOREIGN_LANGUAGES = 3
MIN_CLUSTER_LINES = 10
SEED_FRACTION = 0.1
ITERATION_COUNT = 6
MIN_OUTLIER_NGRAMS = 25
MIN_OUTLIER_SURPRISAL = 1.5  # in nats per n-gram, above the median
OUTLIER_DEVIATIONS = 6  # median absolute deviations


class _Contrast(NamedTuple):
    """Another language against the right one."""

    log_ratios: np.ndarray
    typical_evidence: float  # per n-gram, in a line of the other language

    def match_lines(self, ngrams: sparse.csr_array, min_evidence: float = MIN_EVIDENCE) -> np.ndarray:
        thresholds = MIN_EVIDENCE_FRACTION * self.typical_evidence * get_ngram_counts(ngrams)
        return np.asarray(ngrams @ self.log_ratios > np.maximum(thresholds, min_evidence))


@dataclass(frozen=True)
class _SideModel:
    opposite: _Contrast | None  # the other side's language, if it differs
    foreign: list[_Contrast]  # third languages that are frequent enough to be learned
    surprisals: np.ndarray  # centred on the median line. These reveal the rarer languages.
    max_surprisal: float

    def compute_surprisal(self, ngrams: sparse.csr_array) -> np.ndarray:
        return np.asarray(ngrams @ self.surprisals / get_ngram_counts(ngrams))


@dataclass(frozen=True)
class LanguageFilter:
    sides: tuple[_SideModel, _SideModel]

    @classmethod
    def learn(cls, pairs: Sequence[Pair]) -> Self:
        sources, targets = _count_side_ngrams(pairs)
        opposites, source_mask, target_mask = _learn_opposites(sources, targets)
        return cls(
            (
                _learn_side(sources, targets, source_mask, opposites[0]),
                _learn_side(targets, sources, target_mask, opposites[1]),
            )
        )

    def classify_pairs(self, pairs: Sequence[Pair]) -> tuple[np.ndarray, np.ndarray]:
        """Return which `pairs` have a side in the wrong language, and which are untranslated if they are copies."""
        ngrams = _count_side_ngrams(pairs)
        surprisals = [side.compute_surprisal(counts) for side, counts in zip(self.sides, ngrams, strict=True)]
        is_wrong, is_translatable = np.zeros((2, len(pairs)), bool)
        for index, (side, counts) in enumerate(zip(self.sides, ngrams, strict=True)):
            for contrast in side.foreign:
                is_wrong |= contrast.match_lines(counts)
            if side.opposite:
                is_wrong |= side.opposite.match_lines(counts)
                is_translatable |= side.opposite.match_lines(counts, MIN_COPY_EVIDENCE)
            # Names, code and rare topics are surprising on both sides.
            excess = surprisals[index] - np.maximum(surprisals[1 - index], 0)
            is_wrong |= (excess > side.max_surprisal) & (get_ngram_counts(counts) >= MIN_OUTLIER_NGRAMS)
        return is_wrong, is_translatable

    def find_swapped_pairs(self, pairs: Sequence[Pair]) -> np.ndarray:
        """Return which `pairs` have their source in the target language and their target in the source language."""
        is_swapped = np.ones(len(pairs), bool)
        for side, counts in zip(self.sides, _count_side_ngrams(pairs), strict=True):
            is_swapped &= counts @ side.opposite.log_ratios > 0 if side.opposite else False
        return is_swapped


def _count_side_ngrams(pairs: Sequence[Pair]) -> list[sparse.csr_array]:
    return [count_ngrams([pair[index] for pair in pairs]) for index in (0, 1)]


def _learn_opposites(
    sources: sparse.csr_array, targets: sparse.csr_array
) -> tuple[Sequence[_Contrast | None], np.ndarray, np.ndarray]:
    """Return each side's contrast with the other, and the masks of the sources and targets that are on their side."""
    source_mask = target_mask = np.ones(sources.shape[0], bool)
    source_evidence, target_evidence = compute_held_out_evidence(sources, source_mask, targets, target_mask)
    if np.median(source_evidence) - np.median(target_evidence) < MIN_SIDE_SEPARATION:
        return [None, None], source_mask, target_mask
    for _ in range(2):
        middle = (np.median(source_evidence) + np.median(target_evidence)) / 2
        source_mask, target_mask = source_evidence > middle, target_evidence < middle
        source_evidence, target_evidence = compute_held_out_evidence(sources, source_mask, targets, target_mask)
    log_ratios = compute_log_ratios(sum_rows(sources, source_mask), sum_rows(targets, target_mask))
    contrasts = [
        _Contrast(-log_ratios, -float(np.median(target_evidence))),
        _Contrast(log_ratios, float(np.median(source_evidence))),
    ]
    return contrasts, ~contrasts[0].match_lines(sources, 0), ~contrasts[1].match_lines(targets, 0)


def _learn_side(
    ngrams: sparse.csr_array, other_ngrams: sparse.csr_array, mask: np.ndarray, opposite: _Contrast | None
) -> _SideModel:
    """`mask` selects the lines that may be in the right language."""
    foreign: list[_Contrast] = []
    initial_mask = mask
    while len(foreign) < MAX_FOREIGN_LANGUAGES and (cluster := _find_foreign_cluster(ngrams, other_ngrams, mask)):
        cluster_mask, typical_evidence = cluster
        mask = mask & ~cluster_mask
        log_ratios = compute_log_ratios(sum_rows(ngrams, cluster_mask), sum_rows(ngrams, mask))
        foreign.append(_Contrast(log_ratios, typical_evidence))
    if mask.sum() < (1 - MAX_FOREIGN_FRACTION) * initial_mask.sum():  # the side is multilingual by design
        foreign, mask = [], initial_mask
    surprisals = compute_surprisals(sum_rows(ngrams, mask))
    values = (ngrams @ surprisals / get_ngram_counts(ngrams))[mask]
    median = np.rint(np.median(values) * 16) / 16
    max_surprisal = max(MIN_OUTLIER_SURPRISAL, OUTLIER_DEVIATIONS * float(np.median(np.abs(values - median))))
    return _SideModel(opposite, foreign, surprisals - np.float32(median), max_surprisal)


def _find_foreign_cluster(
    ngrams: sparse.csr_array, other_ngrams: sparse.csr_array, mask: np.ndarray
) -> tuple[np.ndarray, float] | None:
    """Split the masked lines in two by hard EM. If they differ in language, return the minority and its evidence."""

    def measure_evidence(side_ngrams: sparse.csr_array, cluster: np.ndarray) -> np.ndarray:
        return compute_held_out_evidence(side_ngrams, cluster, side_ngrams, mask & ~cluster)[0]

    def get_medians(evidence: np.ndarray, cluster: np.ndarray) -> tuple[float, float]:
        return float(np.median(evidence[cluster])), float(np.median(evidence[mask & ~cluster]))

    def is_proper(cluster: np.ndarray) -> bool:
        return bool(min(cluster.sum(), (mask & ~cluster).sum()) >= MIN_CLUSTER_LINES)

    surprisals = ngrams @ compute_surprisals(sum_rows(ngrams, mask)) / get_ngram_counts(ngrams)
    low, high = np.quantile(surprisals[mask], [SEED_FRACTION, 1 - SEED_FRACTION])
    # Another language is usually surprising, but a script with few byte patterns is the opposite.
    for cluster in mask & (surprisals >= high), mask & (surprisals <= low):
        for _ in range(ITERATION_COUNT):
            if is_proper(cluster):
                evidence = measure_evidence(ngrams, cluster)
                cluster = mask & (evidence > sum(get_medians(evidence, cluster)) / 2)
        if not is_proper(cluster):
            continue
        cluster = min(cluster, mask & ~cluster, key=np.count_nonzero)
        inside, outside = get_medians(measure_evidence(ngrams, cluster), cluster)
        other_inside, other_outside = get_medians(measure_evidence(other_ngrams, cluster), cluster)
        if inside - outside > max(MIN_CLUSTER_SEPARATION, MIN_SEPARATION_FACTOR * (other_inside - other_outside)):
            return cluster, inside
    return None
