"""Grouping pairs of similar length into batches of about `batch_pieces` pieces."""

from __future__ import annotations  # tf.data inspects signatures, and `tf` is not defined at module level

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, chain
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from gnmt_tf.config import TextSettings, TrainingSettings
from gnmt_tf.data.buckets import Bucket
from gnmt_tf.errors import UserError
from gnmt_tf.text.pairs import Pair
from gnmt_tf.text.special_tokens import END, PAD
from gnmt_tf.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    import tensorflow as tf

Batch = tuple[np.ndarray, np.ndarray]  # source and target ids, each [rows, length]
STREAM_WINDOW_PAIRS = 50_000  # a streamed dataset is sorted and shuffled in windows of this size
BATCHES_PER_TRANSFER = 64  # a call from tf.data into Python costs more than building a batch


class EncodedPairs(NamedTuple):
    ids: np.ndarray  # source, END, target, END, source, and so on
    lengths: np.ndarray  # [pairs, 2], including END

    @classmethod
    def from_ids(cls, ids: np.ndarray) -> Self:
        return cls(ids, np.diff(np.flatnonzero(ids == END), prepend=-1).reshape(-1, 2))

    def compute_max_lengths(self) -> np.ndarray:
        """Return the length of each pair's longer side, which is what the pair counts towards `batch_pieces`."""
        return np.maximum(self.lengths[:, 0], self.lengths[:, 1])


def segment_pairs(pairs: Sequence[Pair], vocabulary: Vocabulary, max_pieces: int) -> EncodedPairs:
    """Encode the pairs that have between 1 and `max_pieces` pieces on both sides."""
    ids, lengths = vocabulary.encode(chain.from_iterable(pairs))
    lengths = lengths.reshape(-1, 2)
    is_usable = ((lengths > 1) & (lengths <= max_pieces + 1)).all(axis=1)
    return EncodedPairs(ids[np.repeat(is_usable, lengths.sum(axis=1))], lengths[is_usable])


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
        # The secondary key alternates in direction, so that pairs stay similar where the primary key changes.
        differences = (pairs.lengths[:, 1] - pairs.lengths[:, 0]) * (1 - 2 * (max_lengths % 2))
        order = np.argsort(max_lengths * 2 * max_lengths.max() + differences + rng.random(len(max_lengths)))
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
            piece_count = sorted_lengths.sum()
            batch_count = -(-piece_count // self.batch_pieces)
            batch_indices = (np.cumsum(sorted_lengths) - sorted_lengths) * batch_count // piece_count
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


def make_batches(
    pairs: Sequence[Pair] | tf.data.Dataset,
    vocabulary: Vocabulary,
    batch_pieces: int = TrainingSettings().batch_pieces,
    max_pieces: int = TextSettings().max_pieces,
    seed: int = TrainingSettings().seed,
) -> tf.data.Dataset:
    """Return one epoch of `((source, target), target)` for `GNMT.fit`, reshuffled on each iteration.

    Args:
        pairs: A list of (source, target) strings, or a `tf.data.Dataset` of them. A dataset is streamed in windows of
            50,000 pairs, so the number of batches is unknown.
        vocabulary: Encodes both sides.
        batch_pieces: The pieces in a batch, counting the longer side of each pair.
        max_pieces: Pairs with a longer side, or with an empty side, are dropped.
        seed: Seeds the shuffling.
    """
    import tensorflow as tf

    batcher = Batcher(batch_pieces)
    signature = tf.TensorSpec([None], tf.int32), tf.TensorSpec([None, 2, 2], tf.int32)
    seeds = tf.data.Dataset.random(seed, rerandomize_each_iteration=True)
    replica_count = _count_replicas()  # Keras fails on a first batch that does not divide among the replicas

    def generate_batches(epoch_seed: int, window: np.ndarray | None = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        if window is None:
            encoded = all_encoded
        else:
            encoded = segment_pairs([(row[0].decode(), row[1].decode()) for row in window], vocabulary, max_pieces)
        batches = batcher.iter_batches(encoded, int(epoch_seed)) if len(encoded.lengths) else ()
        for group in batched(batches, BATCHES_PER_TRANSFER, strict=False):
            arrays = [pad_rows(ids, replica_count) for batch in group for ids in batch]
            yield np.concatenate(arrays, axis=None), np.reshape([ids.shape for ids in arrays], (-1, 2, 2))

    def make_dataset(*arguments: tf.Tensor) -> tf.data.Dataset:
        return tf.data.Dataset.from_generator(generate_batches, output_signature=signature, args=arguments).flat_map(
            _unpack_batches
        )

    if isinstance(pairs, tf.data.Dataset):
        batches = tf.data.Dataset.zip(seeds, _stack_pairs(pairs).batch(STREAM_WINDOW_PAIRS)).flat_map(make_dataset)
    else:
        all_encoded = segment_pairs(pairs, vocabulary, max_pieces)
        if not len(all_encoded.lengths):
            raise UserError(f"No pair has between 1 and {max_pieces} pieces (max_pieces) on both sides.")
        cardinality = tf.data.experimental.assert_cardinality(batcher.count_batches(all_encoded))
        batches = seeds.take(1).flat_map(make_dataset).apply(cardinality)
    return batches.prefetch(2)


def _unpack_batches(ids: tf.Tensor, shapes: tf.Tensor) -> tf.data.Dataset:
    """Split the concatenated `ids` into `((source, target), target)` with the `shapes` [batches, side, axis]."""
    import tensorflow as tf

    sizes = tf.reduce_prod(shapes, axis=2, keepdims=True)
    starts = tf.reshape(tf.cumsum(tf.reshape(sizes, [-1]), exclusive=True), [-1, 2, 1])

    def slice_batch(*sides: tuple[tf.Tensor, ...]) -> tuple[tuple[tf.Tensor, ...], tf.Tensor]:
        source, target = (tf.reshape(tf.slice(ids, start, size), shape) for start, size, shape in sides)
        return (source, target), target

    sides = tuple((starts[:, side], sizes[:, side], shapes[:, side]) for side in range(2))
    return tf.data.Dataset.from_tensor_slices(sides).map(slice_batch)


def _stack_pairs(pairs: tf.data.Dataset) -> tf.data.Dataset:
    """Convert elements that are two string scalars, or one string vector of size 2, to the latter."""
    import tensorflow as tf

    spec = pairs.element_spec
    specs = spec if isinstance(spec, tuple) else (spec,)
    expected = tf.TensorSpec([] if len(specs) == 2 else [2], tf.string)
    if len(specs) <= 2 and all(isinstance(part, tf.TensorSpec) and expected.is_compatible_with(part) for part in specs):
        return pairs.map(lambda *parts: tf.reshape(tf.stack(parts), [2]))
    raise UserError(f"The elements of pairs must be unbatched (source, target) strings, but element_spec is {spec}.")


def _count_replicas() -> int:
    """Return the replica count of the strategy in scope, or else that of a default `MirroredStrategy`."""
    import tensorflow as tf

    if tf.distribute.has_strategy():
        return tf.distribute.get_strategy().num_replicas_in_sync
    return len(tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU"))
