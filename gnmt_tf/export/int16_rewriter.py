"""Rewriting the LSTMs of a converted model to 16-bit integer arithmetic, as in the paper's quantized inference.

The converter cannot calibrate a graph with loops, and no calibration is needed, because clipping bounds every value.
The int16 type propagates from the LSTMs' matmuls through the operators that follow them, and through loop variables.
"""

from collections.abc import Mapping

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from gnmt_tf.export.flatbuffer import Op, add_constant, add_tensor_like, get_builtin_code, register_opcode, set_scales

GATE_BOUND = 32.0  # far into the saturation of sigmoid and tanh, so that clipping a summand rarely changes a gate
INT16_LIMIT = 2**15
_INT16_CODES = {Op.ADD, Op.MUL, Op.LOGISTIC, Op.TANH, Op.SPLIT, Op.GATHER}

# The maximum magnitude of each int16 tensor, by tensor index or operand position. Its scale is bound / INT16_LIMIT.
Bounds = dict[int, float]


class Int16Rewriter:
    def __init__(self, model: schema.ModelT, input_bounds: Mapping[int, float]) -> None:
        """`input_bounds` maps the buffer index of each LSTM weight matrix to the bound of its matmul's input."""
        self._model, self._input_bounds = model, input_bounds
        self._loop_bounds: dict[int, Bounds] = {}  # by body subgraph index, then by loop variable position

    def rewrite_model(self) -> None:
        main = self._model.subgraphs[0]
        self._rewrite_subgraph(main, self._propagate_bounds(main, {}))

    def _propagate_bounds(self, subgraph: schema.SubGraphT, input_bounds: Bounds) -> Bounds:
        bounds = dict(input_bounds)
        for operator in subgraph.operators:
            _, output_bounds = self._infer_operand_bounds(subgraph, operator, bounds)
            bounds |= {operator.outputs[position]: bound for position, bound in output_bounds.items()}
        return bounds

    def _infer_operand_bounds(
        self, subgraph: schema.SubGraphT, operator: schema.OperatorT, bounds: Bounds
    ) -> tuple[Bounds, Bounds]:
        """Return the bounds of the int16 inputs and of the int16 outputs of `operator`, by position."""
        code = get_builtin_code(self._model, operator)
        if code == Op.WHILE:
            variable_bounds = self._rewrite_loop(operator.builtinOptions)
            return variable_bounds, variable_bounds
        if code == Op.FULLY_CONNECTED:
            bound = self._input_bounds.get(subgraph.tensors[operator.inputs[1]].buffer)
            return ({0: bound}, {0: GATE_BOUND}) if bound else ({}, {})
        input_bounds = {position: bounds[index] for position, index in enumerate(operator.inputs) if index in bounds}
        if not input_bounds or code not in _INT16_CODES:
            return {}, {}
        bound = max(input_bounds.values())
        if code in (Op.SPLIT, Op.GATHER):
            return input_bounds, dict.fromkeys(range(len(operator.outputs)), bound)
        if code in (Op.LOGISTIC, Op.TANH):
            return input_bounds, {0: 1.0}
        is_clipped = operator.builtinOptions.fusedActivationFunction == schema.ActivationFunctionType.RELU_N1_TO_1
        if code == Op.ADD and not is_clipped and bound != GATE_BOUND:
            return {}, {}  # the input of the softmax layer, which is unbounded
        return {0: bound, 1: bound} | input_bounds, {0: bound}  # a float operand is a gate input, or a state within ±δ

    def _rewrite_loop(self, options: schema.WhileOptionsT) -> Bounds:
        """Rewrite a loop once, and return its variables' bounds. An int16 output of the body is also an int16 input."""
        if options.bodySubgraphIndex not in self._loop_bounds:
            body = self._model.subgraphs[options.bodySubgraphIndex]
            condition = self._model.subgraphs[options.condSubgraphIndex]
            bounds = self._propagate_bounds(body, {})
            variables = {position: bounds[index] for position, index in enumerate(body.outputs) if index in bounds}
            body_bounds = {body.inputs[position]: bound for position, bound in variables.items()}
            self._rewrite_subgraph(body, self._propagate_bounds(body, body_bounds))
            condition_bounds = {condition.inputs[position]: bound for position, bound in variables.items()}
            self._rewrite_subgraph(condition, condition_bounds)
            self._loop_bounds[options.bodySubgraphIndex] = variables
        return self._loop_bounds[options.bodySubgraphIndex]

    def _rewrite_subgraph(self, subgraph: schema.SubGraphT, bounds: Bounds) -> None:
        """Change the tensors in `bounds` to int16, and insert a conversion where an operator expects another type."""
        for index, tensor_bound in bounds.items():
            _set_int16_type(subgraph.tensors[index], tensor_bound)
        operators: list[schema.OperatorT] = []
        converted_indices: dict[tuple[int, float | None], int] = {}
        for operator in subgraph.operators:
            expected_bounds, _ = self._infer_operand_bounds(subgraph, operator, bounds)
            code, operator.inputs = get_builtin_code(self._model, operator), list(operator.inputs)
            for position, index in enumerate(operator.inputs):
                if (bound := expected_bounds.get(position)) != bounds.get(index) and code != Op.SHAPE:
                    if (index, bound) not in converted_indices:
                        operators.append(self._make_conversion(subgraph, index, bound))
                        converted_indices[index, bound] = operators[-1].outputs[0]
                    operator.inputs[position] = converted_indices[index, bound]
            if expected_bounds and code == Op.FULLY_CONNECTED:
                self._quantize_bias(subgraph, operator, expected_bounds[0])
            elif expected_bounds and code == Op.ADD:
                operator.builtinOptions.potScaleInt16 = False
            operators.append(operator)
        subgraph.operators = operators

    def _make_conversion(self, subgraph: schema.SubGraphT, input_index: int, bound: float | None) -> schema.OperatorT:
        """Return an operator that converts a tensor to int16 within `bound`, or to float32 if `bound` is None."""
        output_index = add_tensor_like(subgraph, subgraph.tensors[input_index], schema.TensorType.FLOAT32)
        if bound:
            _set_int16_type(subgraph.tensors[output_index], bound)
        opcode_index = register_opcode(self._model, Op.QUANTIZE if bound else Op.DEQUANTIZE)
        return schema.OperatorT(opcodeIndex=opcode_index, inputs=[input_index], outputs=[output_index])

    def _quantize_bias(self, subgraph: schema.SubGraphT, operator: schema.OperatorT, input_bound: float) -> None:
        options, (_, weights_index, bias_index) = operator.builtinOptions, operator.inputs
        options.asymmetricQuantizeInputs, options.quantizedBiasType = False, schema.TensorType.INT32
        scales = subgraph.tensors[weights_index].quantization.scale * np.float32(input_bound / INT16_LIMIT)
        bias = (
            np.zeros_like(scales) if bias_index < 0 else self._model.buffers[subgraph.tensors[bias_index].buffer].data
        )
        quantized_bias = np.rint(bias.view(np.float32) / scales).clip(-(2**30), 2**30).astype(np.int32)
        operator.inputs[2] = add_constant(self._model, subgraph, quantized_bias)
        set_scales(subgraph.tensors[operator.inputs[2]], scales)


def _set_int16_type(tensor: schema.TensorT, bound: float) -> None:
    tensor.type = schema.TensorType.INT16
    set_scales(tensor, np.array([bound / INT16_LIMIT]))
