"""Choosing the few batch shapes for which XLA compiles the training step."""

from typing import NamedTuple

import numpy as np

MAX_BUCKET_COUNT = 8  # each takes seconds to compile
MIN_BATCHES_PER_BUCKET = 4
ROW_MULTIPLE = 8  # tensor cores need aligned dimensions


class Bucket(NamedTuple):
    """The shape of both the source and the target ids of a batch."""

    row_count: int
    length: int


def select_buckets(length_counts: np.ndarray, batch_pieces: int) -> list[Bucket]:
    """Return the buckets that minimize padding, by ascending length. A batch holds about `batch_pieces` real pieces.

    `length_counts[n]` is the number of pairs whose longer side has n pieces.
    """
    lengths = np.flatnonzero(length_counts)
    pair_sums = np.append(0, np.cumsum(length_counts[lengths]))
    piece_sums = np.append(0, np.cumsum(length_counts[lengths] * lengths))
    batch_count = piece_sums[-1] // batch_pieces
    bucket_count = min(max(batch_count // MIN_BATCHES_PER_BUCKET, 1), MAX_BUCKET_COUNT, len(lengths))

    # Dynamic programming. costs[start, end] is the padded size of the pairs of lengths[start:end] in one bucket.
    costs = (pair_sums - pair_sums[:, np.newaxis]) * np.append(0.0, lengths)
    costs[np.tril_indices_from(costs)] = np.inf
    min_costs, best_starts = costs[0], [np.zeros(len(costs), int)]
    for _ in range(bucket_count - 1):
        candidates = min_costs[:, np.newaxis] + costs
        min_costs = candidates.min(axis=0)
        best_starts.append(candidates.argmin(axis=0))

    buckets, end = [], len(lengths)
    for starts in reversed(best_starts):
        start = starts[end]
        mean_length = (piece_sums[end] - piece_sums[start]) / (pair_sums[end] - pair_sums[start])
        row_count = min(batch_pieces / mean_length, pair_sums[-1])
        multiple = ROW_MULTIPLE if row_count > 8 * ROW_MULTIPLE else 1
        buckets.append(Bucket(max(round(row_count / multiple), 1) * multiple, int(lengths[end - 1])))
        end = start
    return buckets[::-1]
