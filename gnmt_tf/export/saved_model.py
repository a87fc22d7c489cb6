"""The SavedModel export: strings in, strings out, with TensorFlow alone."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf

from gnmt_tf.export.serving_signatures import build_signatures
from gnmt_tf.graph.string_io import get_string_function
from gnmt_tf.graph.translation import TranslationGraph
from gnmt_tf.inference.backends.formats import SAVED_MODEL_FORMAT
from gnmt_tf.inference.backends.saved_model_manifest import write_manifest
from gnmt_tf.layers.projection import LinearMap, Projection, replace_projections
from gnmt_tf.quantization import Precision, QuantizedMatrix, pack_nibbles, quantize_matrix


class LoadedMatrix(tf.saved_model.experimental.TrackableResource):
    """A matrix that is stored quantized, and dequantized once on loading, because TensorFlow has no fast int8 matmul.

    It has no destructor, because users often keep a reference to a signature but not to the loaded object.
    """

    def __init__(self, matrix: QuantizedMatrix, name: str, *, is_int4: bool) -> None:
        super().__init__()
        self._is_int4 = is_int4
        self._name = name
        self._matrix = matrix

    def read_value(self) -> tf.Tensor:
        value = tf.raw_ops.ReadVariableOp(resource=self.resource_handle, dtype=tf.float32)
        return tf.ensure_shape(value, self._matrix.values.shape)

    def _create_resource(self) -> tf.Tensor:
        return tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=self._matrix.values.shape, shared_name=self._name)

    def _initialize(self) -> None:
        values, scales = self._matrix
        value = tf.constant(pack_nibbles(values) if self._is_int4 else values)
        if self._is_int4:
            nibbles = tf.stack([tf.bitwise.left_shift(value, 4), value], 2)
            value = tf.reshape(tf.bitwise.right_shift(nibbles, 4), values.shape)  # an arithmetic shift
        if scales is not None:
            value = tf.cast(value, tf.float32) * scales[:, None]
        tf.raw_ops.AssignVariableOp(resource=self.resource_handle, value=value)


class SavedProjection(LinearMap):
    __call__ = LinearMap.call

    def __init__(self, projection: Projection, precision: Precision, root: tf.Module) -> None:
        self._matrix = LoadedMatrix(
            quantize_matrix(projection.kernel.numpy(), precision),
            f"matrix_{len(root.matrices)}",
            is_int4=precision == "int4",
        )
        root.matrices.append(self._matrix)
        self.bias = None if projection.bias is None else projection.bias.numpy()

    @property
    def kernel(self) -> tf.Tensor:
        return self._matrix.read_value()


def write_saved_model(
    graph: TranslationGraph, precision: Precision, description: Mapping[str, Any], path: Path
) -> None:
    root = tf.Module()
    root.matrices = []
    root.gnmt_format = tf.Variable(SAVED_MODEL_FORMAT, trainable=False)
    root.beam_size = tf.Variable(graph.settings.beam_size, trainable=False)
    root.gnmt_description = tf.Variable(json.dumps({"format": SAVED_MODEL_FORMAT, **description}), trainable=False)
    with replace_projections(graph.models, lambda projection: SavedProjection(projection, precision, root)):
        search = get_string_function(graph).get_concrete_function()
    root.weights = list(search.variables)
    tf.saved_model.save(root, str(path), signatures=build_signatures(search, graph.settings.beam_size))
    write_manifest(path)
