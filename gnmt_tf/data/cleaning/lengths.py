"""What the lengths of the two sides reveal: impossible ratios, and lines that are paired with a neighbour."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

SMOOTHING_BYTES = 10  # added to both lengths, because the ratio of short texts varies widely
MIN_RATIO_LIMIT = 1.7
RATIO_DEVIATIONS = 7  # median absolute deviations: 4.7 standard deviations of a normal distribution
SHIFT_OFFSETS = 1, -1, 2, -2, 3, -3
MIN_ERROR_DIFFERENCE = 0.05  # between two log ratios; a smaller one is a tie
# Log likelihood ratios of a shift, for a line that fits its neighbour better than its own partner, equally, or worse.
# Without a shift the first and the last are at best equally likely.
BETTER_SCORE, TIE_SCORE, WORSE_SCORE = 0.5, -0.125, -1.125
MIN_SHIFT_EVIDENCE = 8  # in nats, above the log of the line count
MIN_CORRELATION_GAIN = 0.3


class LengthModel(NamedTuple):
    """`lengths` are [pairs, 2], in bytes."""

    ratio: float  # the typical target length over the source length
    max_error: float = np.inf

    @classmethod
    def learn(cls, lengths: np.ndarray) -> Self:
        inliers = lengths
        for _ in range(4):  # noise inflates the first estimates
            model = cls(float(np.median(inliers[:, 1] / inliers[:, 0])))
            deviation = float(np.median(model.compute_errors(*inliers.T)))
            inliers = lengths[model.compute_errors(*lengths.T) <= 4.5 * deviation]
        return cls(model.ratio, max(np.log(MIN_RATIO_LIMIT), RATIO_DEVIATIONS * deviation))

    def compute_errors(self, source_lengths: np.ndarray, target_lengths: np.ndarray) -> np.ndarray:
        """Return the magnitude of the log ratio. Both sides are scaled to the one that takes more bytes."""
        sources, targets = source_lengths * max(self.ratio, 1), target_lengths / min(self.ratio, 1)
        return np.asarray(np.abs(np.log((targets + SMOOTHING_BYTES) / (sources + SMOOTHING_BYTES))))

    def find_outliers(self, lengths: np.ndarray) -> np.ndarray:
        return self.compute_errors(*lengths.T) > self.max_error


class Shift(NamedTuple):
    """Source n is translated by target n + `offset`, for n in range(start, stop)."""

    start: int
    stop: int
    offset: int


def find_shifts(lengths: np.ndarray, model: LengthModel) -> Iterator[Shift]:
    """Run a CUSUM test for each offset over `lengths` [pairs, 2], which are in file order."""
    sources, targets = lengths.T
    errors = model.compute_errors(sources, targets)
    min_evidence = MIN_SHIFT_EVIDENCE + np.log(len(lengths))
    for offset in SHIFT_OFFSETS:
        shifted_targets = np.roll(targets, -offset)
        gains = errors - model.compute_errors(sources, shifted_targets)
        scores = np.where(
            np.abs(gains) < MIN_ERROR_DIFFERENCE, TIE_SCORE, np.where(gains > 0, BETTER_SCORE, WORSE_SCORE)
        )
        evidence = np.cumsum(np.append(0, scores))
        evidence -= np.minimum.accumulate(evidence)
        starts = np.flatnonzero(evidence == 0)
        stops = np.append(starts[1:], len(evidence))
        for index in np.flatnonzero(np.maximum.reduceat(evidence, starts) > min_evidence):
            start = int(starts[index])
            span = slice(start, start + int(np.argmax(evidence[start : stops[index]])))
            # Generated text repeats patterns, so its lines are not the independent samples that the test assumes.
            before, after = (_correlate(sources[span], side[span]) for side in (targets, shifted_targets))
            if after > max(before, 0) + MIN_CORRELATION_GAIN:
                yield Shift(span.start, span.stop, offset)


def _correlate(first_lengths: np.ndarray, second_lengths: np.ndarray) -> float:
    first, second = (np.log(lengths + float(SMOOTHING_BYTES)) for lengths in (first_lengths, second_lengths))
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) and np.ptp(second) else 0.0
