"""Converting a `tf.function` of GNMT models to a TFLite model with weights of the requested precision."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from tensorflow.lite.python.convert import convert_saved_model

from gnmt_tf.export import flatbuffer
from gnmt_tf.export.int16_rewriter import Int16Rewriter
from gnmt_tf.export.operator_versions import update_operator_versions
from gnmt_tf.export.placeholders import Constant, Placeholders
from gnmt_tf.layers.lstm import INFERENCE_DELTA
from gnmt_tf.layers.projection import Projection, replace_projections
from gnmt_tf.model.gnmt import GNMT
from gnmt_tf.quantization import Precision, quantize_matrix


class LiteProjection:
    """A projection whose matrix is inserted into the model after conversion."""

    def __init__(self, projection: Projection, precision: Precision, placeholders: Placeholders) -> None:
        self.bias = None if projection.bias is None else projection.bias.numpy()
        self.matrix = Constant(
            *quantize_matrix(projection.kernel.numpy(), precision), self.bias, is_int4=precision == "int4"
        )
        self._placeholders = placeholders

    def __call__(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        return tf.raw_ops.BatchMatMulV2(x=inputs, y=self._placeholders.make_matmul_operand(self.matrix), adj_y=True)

    def restrict_outputs(self, ids: np.ndarray) -> Callable[[tf.Tensor], tf.Tensor]:
        """Copy the rows `ids` into a constant, so that XNNPACK packs them once and multiplies them as integers."""
        restricted, matrix = copy(self), self.matrix
        scales, restricted.bias = (None if values is None else values[ids] for values in (matrix.scales, matrix.bias))
        restricted.matrix = replace(matrix, values=matrix.values[ids], scales=scales, bias=restricted.bias)
        return restricted

    def gather_stored_rows(self, ids: tf.Tensor) -> tuple[tf.Tensor, ...]:
        # Old runtimes cast int4 only to float32.
        return (self.gather_rows(ids),) if self.matrix.is_int4 else self._gather_rows_and_scales(ids)

    def gather_rows(self, ids: tf.Tensor) -> tf.Tensor:
        rows, *scales = self._gather_rows_and_scales(ids)
        return tf.cast(rows, tf.float32) * scales[0] if scales else rows

    def _gather_rows_and_scales(self, ids: tf.Tensor) -> tuple[tf.Tensor, ...]:
        rows, scales = tf.gather(self._placeholders.make_tensor(self.matrix), ids), self.matrix.scales
        return (rows,) if scales is None else (rows, tf.gather(scales[:, np.newaxis], ids))


def convert_function(
    function: Any, models: Sequence[GNMT], precision: Precision, placeholders: Placeholders
) -> schema.ModelT:
    """Convert `function`, a `tf.function` that has an input signature and has not been traced."""
    replacements: dict[Projection, LiteProjection] = {}

    def make_replacement(projection: Projection) -> LiteProjection:
        return replacements.setdefault(projection, LiteProjection(projection, precision, placeholders))

    with replace_projections(models, make_replacement):
        concrete_function = function.get_concrete_function()
    converted = flatbuffer.parse_model(_run_converter(concrete_function))
    placeholders.insert_constants(converted)
    if precision == "int16x8":
        bounds = {
            replacements[gates].matrix.buffer_index: bound
            for model in models
            for gates, bound in _iter_gate_input_bounds(model)
        }
        Int16Rewriter(converted, bounds).rewrite_model()
    update_operator_versions(converted)
    # Declare every shape static. The interpreter still infers sizes at run time and accepts a resized input, but it
    # stops planning a loop's memory again at each step. LiteRT.js also rejects an input with a dynamic dimension.
    for subgraph in converted.subgraphs:
        for tensor in subgraph.tensors:
            tensor.shapeSignature = None
    return converted


def _run_converter(concrete_function: Any) -> bytes:
    """Convert as `tf.lite.TFLiteConverter` does, which also parses and rewrites the result three times in Python."""
    root = tf.Module()
    root.weights = list(concrete_function.variables)
    with tempfile.TemporaryDirectory() as directory:
        tf.saved_model.save(root, directory, signatures=concrete_function)
        return convert_saved_model(
            saved_model_dir=directory,
            saved_model_version=1,
            saved_model_tags=[tf.saved_model.SERVING],
            saved_model_exported_names=[tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY],
        )


def _iter_gate_input_bounds(model: GNMT) -> Iterator[tuple[Projection, float]]:
    """Yield each projection into an LSTM's gates, with the bound of its input. Only embeddings can exceed δ."""
    encoder, decoder = model.encoder, model.decoder
    tables = {
        encoder.rightward: model.source_embedding,
        encoder.leftward: model.source_embedding,
        decoder.bottom: model.target_embedding,
    }
    for layer, table in tables.items():
        yield layer.input_gates, float(np.abs(table.kernel.numpy()).max()) * model.embedding_scale
    for layer in *encoder.stack, *decoder.stack:
        yield layer.input_gates, INFERENCE_DELTA
    for layer in *tables, *encoder.stack, *decoder.stack:
        yield layer.recurrent_gates, INFERENCE_DELTA
    for layer in decoder.stack:
        yield layer.context_gates, INFERENCE_DELTA
