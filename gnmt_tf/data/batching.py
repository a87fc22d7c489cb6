"""Grouping pairs of similar length into batches of about `batch_pieces` pieces."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from types import ModuleType
from typing import Any, NamedTuple, Self

import numpy as np

from gnmt_tf.data.buckets import Bucket
from gnmt_tf.text.pairs import Pair
from gnmt_tf.text.special_tokens import END, PAD
from gnmt_tf.text.vocabulary import Vocabulary

Array = Any  # of NumPy or TensorFlow
Batch = tuple[np.ndarray, np.ndarray]  # source and target ids, each [rows, length]


class EncodedPairs(NamedTuple):
    ids: np.ndarray  # source, END, target, END, source, and so on
    lengths: np.ndarray  # [pairs, 2], including END

    @classmethod
    def from_ids(cls, ids: np.ndarray) -> Self:
        return cls(ids, np.diff(np.flatnonzero(ids == END), prepend=-1).reshape(-1, 2))

    def compute_max_lengths(self) -> np.ndarray:
        """Return the length of each pair's longer side, which is what the pair counts towards `batch_pieces`."""
        return np.maximum(self.lengths[:, 0], self.lengths[:, 1])


def segment_pairs(
    pairs: Sequence[Pair], vocabulary: Vocabulary, max_pieces: int, *, use_tensorflow: bool = False
) -> EncodedPairs:
    """Encode the pairs that have between 1 and `max_pieces` pieces on both sides. The ids are the same either way."""
    lines = list(chain.from_iterable(pairs))
    if use_tensorflow:
        rows = vocabulary.segment(lines)
        ids, lengths = rows.values.numpy(), rows.row_lengths().numpy()
    else:
        ids, lengths = vocabulary.encode(lines)
    lengths = lengths.reshape(-1, 2)
    is_usable = find_usable_pairs(lengths, max_pieces)
    return EncodedPairs(ids[np.repeat(is_usable, lengths.sum(axis=1))], lengths[is_usable])


def find_usable_pairs(lengths: Array, max_pieces: int) -> Array:
    """`lengths` [pairs, 2] include END."""
    is_usable = (lengths > 1) & (lengths <= max_pieces + 1)
    return is_usable[:, 0] & is_usable[:, 1]


def compute_sort_keys(lengths: Array, numpy: ModuleType = np) -> Array:
    """Return integers that order pairs by their longer side, and then by the difference of their sides."""
    max_lengths = numpy.maximum(lengths[:, 0], lengths[:, 1])
    # The secondary key alternates in direction, so that pairs stay similar where the primary key changes.
    differences = (lengths[:, 1] - lengths[:, 0]) * (1 - 2 * (max_lengths % 2))
    return max_lengths * 2 * numpy.max(max_lengths) + differences


def assign_batch_indices(sorted_lengths: Array, batch_pieces: int, numpy: ModuleType = np) -> Array:
    """Return each pair's batch, so that the batches have about equal piece counts of at most `batch_pieces`."""
    ends = numpy.cumsum(sorted_lengths)
    batch_count = -(-ends[-1] // batch_pieces)
    return (ends - sorted_lengths) * batch_count // ends[-1]


@dataclass(frozen=True)
class Batcher:
    """Sorts pairs by length, splits them into batches, and shuffles the batches.

    Args:
        batch_pieces: The pieces in a batch, counting the longer side of each pair.
        buckets: If not empty, every batch has one of these shapes. Otherwise it is as small as its pairs allow.
        worker_index: Each batch keeps only the rows `[worker_index::worker_count]`.
    """

    batch_pieces: int
    buckets: Sequence[Bucket] = ()
    worker_index: int = 0
    worker_count: int = 1

    def count_batches(self, pairs: EncodedPairs) -> int:
        """Return the number of batches in an epoch, which does not depend on the seed."""
        return len(self._compute_limits(np.sort(pairs.compute_max_lengths()))) - 1

    def iter_batches(self, pairs: EncodedPairs, seed: int | Sequence[int], first_index: int = 0) -> Iterator[Batch]:
        """Yield one epoch, starting at batch `first_index`. Equal seeds give equal batches."""
        rng, max_lengths = np.random.default_rng(seed), pairs.compute_max_lengths()
        order = np.argsort(compute_sort_keys(pairs.lengths) + rng.random(len(max_lengths)))
        limits = self._compute_limits(max_lengths[order])
        offsets = np.cumsum(pairs.lengths).reshape(-1, 2) - pairs.lengths
        for index in rng.permutation(len(limits) - 1)[first_index:]:
            rows = order[limits[index] : limits[index + 1]]
            shape = self.get_batch_shape(max_lengths[rows[-1]]) if self.buckets else None
            rows = rows[self.worker_index :: self.worker_count]
            yield (
                pad_sentences(pairs.ids, offsets[rows, 0], pairs.lengths[rows, 0], shape),
                pad_sentences(pairs.ids, offsets[rows, 1], pairs.lengths[rows, 1], shape),
            )

    def get_batch_shape(self, max_length: int) -> tuple[int, int]:
        """Return the shape of this worker's part of the shortest bucket that holds `max_length` pieces."""
        row_count, length = next(bucket for bucket in self.buckets if bucket.length >= max_length)
        return -(-row_count // self.worker_count), length

    def _compute_limits(self, sorted_lengths: np.ndarray) -> np.ndarray:
        """Return the index at which each batch starts, then the pair count. No batch is a small remainder."""
        if not self.buckets:
            batch_indices = assign_batch_indices(sorted_lengths, self.batch_pieces)
            return np.append(np.flatnonzero(np.diff(batch_indices, prepend=-1)), len(sorted_lengths))
        # Longest bucket first: its last batch is filled with pairs of the next shorter bucket, not with padding.
        limits = [len(sorted_lengths)]
        firsts = np.searchsorted(sorted_lengths, [0, *(bucket.length for bucket in self.buckets[:-1])], side="right")
        for bucket, first in zip(reversed(self.buckets), firsts[::-1], strict=True):
            end = limits[-1]
            batch_count = -(-(end - first) // bucket.row_count)
            pair_count = min(batch_count * bucket.row_count, end)
            limits += [end - pair_count * (index + 1) // batch_count for index in range(batch_count)]
        return np.array(limits[::-1])


def pad_sentences(
    ids: np.ndarray, offsets: np.ndarray, lengths: np.ndarray, shape: tuple[int, int] | None = None
) -> np.ndarray:
    """Copy the sentences at `offsets` in `ids` into the rows of an array. The default `shape` is minimal, not empty."""
    padded = np.full(shape or (max(len(lengths), 1), lengths.max(initial=1)), PAD, np.int32)
    positions = np.arange(padded.shape[1])
    sentences = ids.take(offsets[:, np.newaxis] + positions, mode="clip")
    np.copyto(padded[: len(lengths)], sentences, where=positions < lengths[:, np.newaxis])
    return padded


def pad_rows(ids: np.ndarray, multiple: int) -> np.ndarray:
    """Append rows of PAD to `ids` until the row count is a multiple of `multiple`."""
    missing_count = -len(ids) % multiple
    return np.pad(ids, [(0, missing_count), (0, 0)], constant_values=PAD) if missing_count else ids
