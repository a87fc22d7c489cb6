"""Naive Bayes over hashed 4-grams of UTF-8 bytes, which need no word boundaries and suit every script."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

HASH_BITS = 17
MAX_CHARACTERS = 400  # of a line; more do not change its language
BACKOFF_FRACTION = 0.05  # of each model's probability mass goes to the other model, which bounds an n-gram's evidence
_PADDING = b"   "
_HASH_MULTIPLIER = np.uint32(2_654_435_761)


def count_ngrams(lines: Sequence[str]) -> sparse.csr_array:
    """Return the counts [lines, 2**HASH_BITS]. A row has one stored entry for each occurrence."""
    rows = [line[:MAX_CHARACTERS].encode() for line in lines]
    data = _PADDING.join([b"", *rows, b""]).lower()
    ngrams: np.ndarray = np.ndarray(len(data) - len(_PADDING), "<u4", data, strides=(1,))
    columns = (ngrams * _HASH_MULTIPLIER >> (32 - HASH_BITS)).view(np.int32)
    row_starts = np.cumsum([0, *(len(row) + len(_PADDING) for row in rows)], dtype=np.int32)
    return sparse.csr_array((np.ones(len(columns), np.float32), columns, row_starts), (len(rows), 2**HASH_BITS))


def get_ngram_counts(ngrams: sparse.csr_array) -> np.ndarray:
    """Return the number of n-grams in each row."""
    return np.diff(ngrams.indptr)


def compute_overlaps(lines: Sequence[str], other_lines: Sequence[str]) -> np.ndarray:
    """Return the fraction of its n-grams that the shorter line of each pair shares with the longer."""
    first, second = count_ngrams(lines), count_ngrams(other_lines)
    ngram_counts = np.minimum(get_ngram_counts(first), get_ngram_counts(second))
    return np.asarray(first.minimum(second).sum(axis=1) / ngram_counts)


def sum_rows(ngrams: sparse.csr_array, mask: np.ndarray) -> np.ndarray:
    return np.asarray(mask.astype(np.float32) @ ngrams)


def compute_log_ratios(counts: np.ndarray, other_counts: np.ndarray) -> np.ndarray:
    """Return each n-gram's evidence, in nats, for the model of `counts` against that of `other_counts`."""
    totals = max(counts.sum(dtype=float), 1), max(other_counts.sum(dtype=float), 1)
    first, second = counts / totals[0], other_counts / totals[1]
    backoff, floor = BACKOFF_FRACTION * (second - first), 0.5 / min(totals)
    return _round_scores(np.log((first + backoff + floor) / (second - backoff + floor)))


def compute_surprisals(counts: np.ndarray) -> np.ndarray:
    """Return -log p of each n-gram. One occurrence is discounted, or the lines of the sample would score better."""
    return _round_scores(-np.log((np.maximum(counts.astype(float) - 1, 0) + 0.5) / max(counts.sum(dtype=float), 1)))


def compute_held_out_evidence(
    first: sparse.csr_array, first_mask: np.ndarray, second: sparse.csr_array, second_mask: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the evidence per n-gram of every row of `first` and of `second`, for the first model against the second.

    Each model is learned from its masked rows. Even rows are scored by the models of the odd rows, and conversely.
    """
    is_even = np.arange(len(first_mask)) % 2 == 0
    even_table, odd_table = (
        compute_log_ratios(sum_rows(first, first_mask & half), sum_rows(second, second_mask & half))
        for half in (is_even, ~is_even)
    )

    def compute_evidence(ngrams: sparse.csr_array) -> np.ndarray:
        return np.asarray(np.where(is_even, ngrams @ odd_table, ngrams @ even_table) / get_ngram_counts(ngrams))

    first_evidence = compute_evidence(first)
    return first_evidence, first_evidence if second is first else compute_evidence(second)


def _round_scores(scores: np.ndarray) -> np.ndarray:
    """Sums of multiples of 1/16 are exact, so a resumed run drops the same pairs on any machine."""
    return (np.rint(scores * 16) / 16).astype(np.float32)
