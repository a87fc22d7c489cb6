"""Recomputed operator versions, compared with those that the converter assigns to an unedited model."""

import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla

from gnmt_tf.export import flatbuffer
from gnmt_tf.export.operator_versions import update_operator_versions


def apply_many_operators(ids):
    row, is_positive = ids[0], ids > 0
    return [
        tf.abs(ids),
        tf.add_n([ids, ids * ids, ids // 2]),
        tf.bitcast(ids, tf.uint8),
        tf.bitwise.right_shift(tf.bitwise.bitwise_xor(ids, 5), 2),
        tf.cast(tf.cast(ids, tf.int64) * 3, tf.float32),
        tf.cond(tf.reduce_all(is_positive), lambda: tf.sign(ids), lambda: tf.cumsum(ids, axis=1)),
        tf.gather(ids, ids, batch_dims=1),
        tf.gather_nd(is_positive, tf.where(is_positive)),
        tf.math.segment_sum(row, row),
        tf.math.top_k(ids, 2).indices,
        tf.math.unsorted_segment_max(row, row, 4),
        tf.one_hot(ids, 3),
        tf.pad(ids, [[0, 0], [1, 2]], constant_values=7),
        tf.reverse_sequence(ids, ids[:, 0], seq_axis=1),
        tf.scatter_nd(ids[:, :1], ids, [4, 8]),
        tf.tile(ids, [2, 1]),
        tf.transpose(is_positive),
        tf.unique(row).y,
        xla.dynamic_update_slice(ids, ids[:1], row[:2]),
        *tf.split(ids, [3, 5], axis=1),
        *tf.unstack(ids, axis=1),
    ]


def get_versions(model):
    (entry,) = (entry for entry in model.metadata if entry.name == b"min_runtime_version")
    return {code.builtinCode: code.version for code in model.operatorCodes}, bytes(model.buffers[entry.buffer].data)


def test_recomputed_versions_equal_those_of_the_converter():
    function = tf.function(apply_many_operators, autograph=False).get_concrete_function(
        tf.TensorSpec([None, 8], tf.int32)
    )
    model = flatbuffer.parse_model(tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module()).convert())
    expected_versions, expected_runtime_version = get_versions(model)
    assert sum(version > 1 for version in expected_versions.values()) >= 5
    for opcode in model.operatorCodes:
        opcode.version = 99
    update_operator_versions(model)
    assert get_versions(model) == (expected_versions, expected_runtime_version)
