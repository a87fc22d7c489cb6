"""Small array algorithms in operators that TFLite has built in."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
import tensorflow as tf

MAX_INT32_TABLE_SIZE = 256  # a narrower type would save few bytes, and costs a cast


def gather_from_table(table: np.ndarray, indices: tf.Tensor) -> tf.Tensor:
    """Gather int32 entries from an integer `table`, which the graph stores in the narrowest type that fits."""
    dtypes = (np.int32,) if table.size <= MAX_INT32_TABLE_SIZE else (np.uint8, np.int16, np.int32)
    dtype = next(dtype for dtype in dtypes if np.array_equal(table.astype(dtype), table))
    return tf.cast(tf.gather(table.astype(dtype), indices), tf.int32)


class RangeMap:
    """A function from integers below 2**24 to integers, which is constant on ranges. A lookup is a binary search."""

    def __init__(self, values_by_start: Mapping[int, int]) -> None:
        """Each value holds from its key up to the next key. Below the first key, the function is 0."""
        starts = sorted(values_by_start)
        self._boundaries = [float(start) for start in starts] or [0.0]
        self._values = np.array([0, *([values_by_start[start] for start in starts] or [0])])

    @classmethod
    def from_items(cls, values: Mapping[int, int]) -> Self:
        """Return the function that is 0 except at the keys of `values`."""
        steps = {key + 1: 0 for key in values} | dict(values)
        return cls({key: value for key, value in steps.items() if value != values.get(key - 1, 0)})

    def __call__(self, keys: tf.Tensor) -> tf.Tensor:
        return gather_from_table(self._values, tf.raw_ops.Bucketize(input=keys, boundaries=self._boundaries))


def batch_gather(table: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    """Index each row of `table` [batch, n, ...] with the same row of `indices` [batch, ...]."""
    return tf.gather(table, indices, batch_dims=1)


def gather_nested(nest: Any, indices: tf.Tensor) -> Any:
    return tf.nest.map_structure(lambda tensor: tf.gather(tensor, indices), nest)


def cast_to_int32(condition: tf.Tensor) -> tf.Tensor:
    return tf.cast(condition, tf.int32)


def get_length(vector: tf.Tensor) -> tf.Tensor:
    return tf.shape(vector)[0]


def find_indices(mask: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.reshape(tf.where(mask), [-1]), tf.int32)


def get_previous(vector: tf.Tensor) -> tf.Tensor:
    """Return each element's predecessor. The first element is its own."""
    return tf.concat([vector[:1], vector[:-1]], 0)


def get_next(vector: tf.Tensor) -> tf.Tensor:
    """Return each element's successor. The last element is its own."""
    return tf.concat([vector[1:], vector[-1:]], 0)


def get_segment_ids(is_start: tf.Tensor) -> tf.Tensor:
    """Number the segments of a vector whose first element starts one."""
    return tf.cumsum(cast_to_int32(is_start)) - 1


def sum_segments(values: tf.Tensor, segment_ids: tf.Tensor, segment_count: tf.Tensor) -> tf.Tensor:
    """Sum `values` [n, ...] by `segment_ids` [n]."""
    return tf.scatter_nd(tf.expand_dims(segment_ids, 1), values, [segment_count, *values.shape[1:]])


def count_in_segments(mask: tf.Tensor, segment_ids: tf.Tensor, segment_count: tf.Tensor) -> tf.Tensor:
    return sum_segments(cast_to_int32(mask), segment_ids, segment_count)


def count_earlier(mask: tf.Tensor, segment_ids: tf.Tensor, segment_count: tf.Tensor) -> tf.Tensor:
    """Count the true elements of `mask` before each element in its segment."""
    flags = cast_to_int32(mask)
    offsets = tf.cumsum(sum_segments(flags, segment_ids, segment_count), exclusive=True)
    return tf.cumsum(flags, exclusive=True) - tf.gather(offsets, segment_ids)


def expand_ranges(starts: tf.Tensor, lengths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Concatenate the ranges `start` to `start + length`. Returns the elements, and the index of each one's range."""
    ends = tf.cumsum(lengths)
    total = ends[-1]
    range_ids = tf.cumsum(sum_segments(tf.ones_like(ends), ends, total + 1))[:-1]
    return tf.range(total) + tf.gather(starts + lengths - ends, range_ids), range_ids


def interleave(*tensors: tf.Tensor) -> tf.Tensor:
    """Merge vectors of equal length into one that takes an element of each in turn."""
    return tf.reshape(tf.stack(tensors, 1), [-1])


def shift_rows(rows: tf.Tensor, offset: int) -> tf.Tensor:
    """Move each row to the right, or to the left if `offset` is negative, filling with zeros."""
    if offset > 0:
        return tf.pad(rows[:, :-offset], [[0, 0], [offset, 0]])
    return tf.pad(rows[:, -offset:], [[0, 0], [0, -offset]])


def trace_pointer_chain(successors: tf.Tensor) -> tf.Tensor:
    """Return the first n nodes of each row's chain of pointers [batch, n] from node 0, in log2(n) doubling rounds."""

    def double_jumps(path: tf.Tensor, jumps: tf.Tensor, hop_counts: tf.Tensor) -> tuple[tf.Tensor, ...]:
        halves = hop_counts // 2
        return tf.where(hop_counts > 2 * halves, batch_gather(jumps, path), path), batch_gather(jumps, jumps), halves

    initial = (tf.zeros_like(successors), successors, tf.range(tf.shape(successors)[1]))
    return run_loop(lambda path, jumps, hop_counts: tf.reduce_max(hop_counts) > 0, double_jumps, initial)[0]


def run_loop(condition: Callable[..., tf.Tensor], body: Callable[..., Any], variables: tuple[Any, ...]) -> Any:
    """Run a while loop in which the first two axes of each variable may change in size."""
    shapes = tf.nest.map_structure(
        lambda tensor: tf.TensorShape([None, None, *tensor.shape[2:]][: tensor.shape.rank]), variables
    )
    return tf.while_loop(condition, body, variables, shape_invariants=shapes, parallel_iterations=1)


def run_if_any(mask: tf.Tensor, function: Callable[[], Any], default: Any) -> Any:
    """Return `function()` if any element of `mask` is true, and otherwise `default`.

    TFLite prepares both branches of a condition, up to their first operator with a data-dependent shape. The outer
    branch here starts with such an operator, so the operators of `function` cost nothing unless they run.
    """

    def run_function() -> Any:
        return tf.cond(get_length(find_indices(mask)) > 0, function, lambda: default)

    def restore_rank(result: tf.Tensor, default: tf.Tensor) -> tf.Tensor:
        """The converter loses the rank of a result whose size is static in only one branch."""
        return tf.reshape(result, [-1, *default.shape[1:]]) if default.shape.is_fully_defined() else result

    results = tf.cond(tf.reduce_max(cast_to_int32(mask)) > 0, run_function, lambda: default)
    return tf.nest.map_structure(restore_rank, results, default)


def pack_record(record: tuple[tf.Tensor, ...]) -> tf.Tensor:
    """Stack a named tuple of vectors as int32 columns, since each operand of a TFLite `IF` or `WHILE` costs time."""
    return tf.stack([cast_to_int32(field) for field in record], 1)


def unpack_record[Record](record_type: type[Record], table: tf.Tensor) -> Record:
    """Invert `pack_record`. The fields that start with `is_` or `has_` are boolean."""
    names = record_type._fields  # type: ignore[attr-defined]
    columns = zip(names, tf.unstack(table, len(names), axis=1), strict=True)
    return record_type(*(column > 0 if name.startswith(("is_", "has_")) else column for name, column in columns))


def scatter_add_rows(indices: tf.Tensor, values: tf.Tensor, width: tf.Tensor | int) -> tf.Tensor:
    """Return rows of `width` zeros, to which `values` [batch, n] are added at `indices` [batch, n]."""
    size = tf.shape(values)[0] * width
    indices += tf.expand_dims(tf.range(0, size, width), 1)
    return tf.reshape(tf.scatter_nd(tf.expand_dims(indices, 2), values, [size]), [-1, width])


def pack_left(values: tf.Tensor, keep_mask: tf.Tensor) -> tf.Tensor:
    """Move the `values` [batch, n] whose `keep_mask` is 1 to the front of their rows, and pad with zeros."""
    return scatter_add_rows(tf.cumsum(keep_mask, axis=1, exclusive=True), values * keep_mask, tf.shape(values)[1])
