"""Hiding constants from the TFLite converter, and inserting them into its output afterwards.

Given the weights themselves, the converter needs ten times their size in memory, dequantizes embeddings on every call
and stores a shared table twice. So each use of a constant is traced as a random tensor of the same shape, which the
converter can neither fold nor merge, and whose seed is the constant's index.
"""

from dataclasses import dataclass, field

import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema

from gnmt_tf.export import flatbuffer
from gnmt_tf.export.flatbuffer import Op
from gnmt_tf.quantization import pack_nibbles


@dataclass(eq=False)
class Constant:
    values: np.ndarray
    scales: np.ndarray | None = None  # one for each row of integer matmul weights
    bias: np.ndarray | None = None  # added after a matmul
    is_int4: bool = False
    buffer_index: int = 0  # 0 until the constant is inserted into a model


@dataclass
class Placeholders:
    constants: list[Constant] = field(default_factory=list)

    def make_matmul_operand(self, constant: Constant) -> tf.Tensor:
        """Return a placeholder for the weights of a matmul. It is traced as float32 for every dtype of `constant`."""
        if constant not in self.constants:
            self.constants.append(constant)
        index = self.constants.index(constant)
        return tf.raw_ops.RandomUniform(shape=constant.values.shape, dtype=tf.float32, seed=1, seed2=index)

    def make_tensor(self, constant: Constant) -> tf.Tensor:
        """Return a placeholder with the dtype of `constant`."""
        return tf.cast(self.make_matmul_operand(constant), constant.values.dtype)

    def insert_constants(self, model: schema.ModelT) -> None:
        for subgraph in model.subgraphs:
            self._insert_into_subgraph(model, subgraph)

    def _insert_into_subgraph(self, model: schema.ModelT, subgraph: schema.SubGraphT) -> None:
        constants: dict[int, Constant] = {}  # by tensor index
        gathered_types: dict[int, int] = {}  # the traced type of the rows gathered from a constant, by tensor index
        aliases: dict[int, int] = {}  # from the output of each removed CAST to its input
        remaining_operators = []
        for operator in subgraph.operators:
            code = flatbuffer.get_builtin_code(model, operator)
            operator.inputs = inputs = [aliases.get(index, index) for index in operator.inputs]
            output_index = operator.outputs[0]
            output = subgraph.tensors[output_index]
            if code == Op.RANDOM_UNIFORM or (code == Op.CAST and inputs[0] in constants):
                constant = constants[inputs[0]] if code == Op.CAST else self.constants[operator.builtinOptions.seed2]
                constants[output_index] = constant
                _assign_constant(model, output, constant)
            elif code == Op.CAST and gathered_types.get(inputs[0]) == output.type:
                # The converter moves `make_tensor`'s cast after the GATHER, where it is redundant.
                # Old runtimes cast int4 only to float32.
                aliases[output_index] = inputs[0]
            else:
                if code in (Op.BATCH_MATMUL, Op.FULLY_CONNECTED) and inputs[1] in constants:
                    _make_fully_connected(model, subgraph, operator, constants[inputs[1]])
                elif code == Op.GATHER and inputs[0] in constants:
                    output.type = subgraph.tensors[inputs[0]].type
                    gathered_types[output_index] = flatbuffer.get_tensor_type(constants[inputs[0]].values)
                remaining_operators.append(operator)
        subgraph.operators = remaining_operators
        subgraph.outputs = [aliases.get(index, index) for index in subgraph.outputs]


def _assign_constant(model: schema.ModelT, tensor: schema.TensorT, constant: Constant) -> None:
    if not constant.buffer_index:
        data = pack_nibbles(constant.values) if constant.is_int4 else constant.values
        constant.buffer_index = flatbuffer.add_buffer(model, data)
    tensor.buffer = constant.buffer_index
    tensor.type = schema.TensorType.INT4 if constant.is_int4 else flatbuffer.get_tensor_type(constant.values)


def _make_fully_connected(
    model: schema.ModelT, subgraph: schema.SubGraphT, operator: schema.OperatorT, weights: Constant
) -> None:
    """Only FULLY_CONNECTED multiplies floats by integer weights, which it does by quantizing each row of its input."""
    if flatbuffer.get_builtin_code(model, operator) == Op.BATCH_MATMUL:
        operator.builtinOptionsType = schema.BuiltinOptions.FullyConnectedOptions
        operator.builtinOptions = schema.FullyConnectedOptionsT(keepNumDims=True)
    bias_index = -1 if weights.bias is None else flatbuffer.add_constant(model, subgraph, weights.bias)
    operator.inputs = [*operator.inputs[:2], bias_index]
    operator.opcodeIndex = flatbuffer.register_opcode(model, Op.FULLY_CONNECTED)
    if weights.scales is not None:
        operator.builtinOptions.asymmetricQuantizeInputs = True
        flatbuffer.set_scales(subgraph.tensors[operator.inputs[1]], weights.scales)
