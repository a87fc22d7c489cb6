"""The batches of `GNMT.fit` as a `tf.data` pipeline. It calls no Python, unless `Vocabulary.segment` does."""

from collections.abc import Sequence

import tensorflow as tf

from gnmt_tf.config import TextSettings, TrainingSettings
from gnmt_tf.data.batching import assign_batch_indices, compute_sort_keys, find_usable_pairs
from gnmt_tf.errors import UserError
from gnmt_tf.text.pairs import Pair
from gnmt_tf.text.vocabulary import Vocabulary

STREAM_WINDOW_PAIRS = 50_000  # a streamed dataset is sorted and shuffled in windows of this size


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
    seeds = tf.data.Dataset.random(seed, rerandomize_each_iteration=True)
    replica_count = _count_replicas()

    def segment_window(lines: Sequence[str] | tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Return the ids of all `lines`, and the offsets and lengths [pairs, 2] of the usable pairs in them."""
        rows = vocabulary.segment(lines)
        offsets, lengths = (tf.reshape(values, [-1, 2]) for values in (rows.row_starts(), rows.row_lengths()))
        is_usable = find_usable_pairs(lengths, max_pieces)
        return rows.values, offsets[is_usable], lengths[is_usable]

    def split_window(window_seed: tf.Tensor, window: tuple[tf.Tensor, ...]) -> tf.data.Dataset:
        ids, offsets, lengths = window

        def gather_batch(index: tf.Tensor) -> tuple[tuple[tf.Tensor, ...], tf.Tensor]:
            rows = groups.values[groups.row_splits[index] : groups.row_splits[index + 1]]
            starts, sizes = tf.gather(offsets, rows), tf.gather(lengths, rows)
            source, target = (_pad_sentences(ids, starts[:, side], sizes[:, side], replica_count) for side in range(2))
            return (source, target), target

        groups = _group_pairs(lengths, batch_pieces, window_seed)
        order = tf.random.experimental.stateless_shuffle(tf.range(groups.nrows()), [window_seed, 1])
        return tf.data.Dataset.from_tensor_slices(order).map(gather_batch)

    if isinstance(pairs, tf.data.Dataset):
        lines = _stack_pairs(pairs).batch(STREAM_WINDOW_PAIRS).map(lambda rows: tf.reshape(rows, [-1]))
        windows = lines.map(segment_window, num_parallel_calls=2).filter(lambda *window: tf.size(window[1]) > 0)
        return tf.data.Dataset.zip(seeds, windows).flat_map(split_window).prefetch(2)
    window = segment_window([line for pair in pairs for line in pair])
    if not len(window[1]):
        raise UserError(f"No pair has between 1 and {max_pieces} pieces (max_pieces) on both sides.")
    cardinality = tf.data.experimental.assert_cardinality(_group_pairs(window[2], batch_pieces, seed).nrows())
    return seeds.take(1).flat_map(lambda epoch_seed: split_window(epoch_seed, window)).apply(cardinality).prefetch(2)


def _group_pairs(lengths: tf.Tensor, batch_pieces: int, seed: tf.Tensor | int) -> tf.RaggedTensor:
    """Return the pair indices of each batch, for `lengths` [pairs, 2]."""
    noise = tf.random.stateless_uniform(tf.shape(lengths)[:1], [seed, 0], dtype=tf.float64)
    order = tf.argsort(tf.cast(compute_sort_keys(lengths, tf.experimental.numpy), tf.float64) + noise)
    sorted_lengths = tf.gather(tf.reduce_max(lengths, axis=1), order)
    batch_indices = assign_batch_indices(sorted_lengths, batch_pieces, tf.experimental.numpy)
    return tf.RaggedTensor.from_value_rowids(order, tf.unique(batch_indices, tf.int64).idx, validate=False)


def _pad_sentences(ids: tf.Tensor, offsets: tf.Tensor, lengths: tf.Tensor, row_multiple: int) -> tf.Tensor:
    """Keras fails on a first batch that does not divide among the replicas, so add empty rows up to `row_multiple`."""
    rows = tf.gather(ids, tf.ragged.range(offsets, offsets + lengths)).to_tensor()
    return tf.pad(rows, [[0, -tf.shape(rows)[0] % row_multiple], [0, 0]])


def _stack_pairs(pairs: tf.data.Dataset) -> tf.data.Dataset:
    """Convert elements that are two string scalars, or one string vector of size 2, to the latter."""
    spec = pairs.element_spec
    specs = spec if isinstance(spec, tuple) else (spec,)
    expected = tf.TensorSpec([] if len(specs) == 2 else [2], tf.string)
    if len(specs) <= 2 and all(isinstance(part, tf.TensorSpec) and expected.is_compatible_with(part) for part in specs):
        return pairs.map(lambda *parts: tf.reshape(tf.stack(parts), [2]))
    raise UserError(f"The elements of pairs must be unbatched (source, target) strings, but element_spec is {spec}.")


def _count_replicas() -> int:
    """Return the replica count of the strategy in scope, or else that of a default `MirroredStrategy`."""
    if tf.distribute.has_strategy():
        return tf.distribute.get_strategy().num_replicas_in_sync
    return len(tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU"))
