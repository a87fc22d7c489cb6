"""Recomputing operator versions and `min_runtime_version` after the converter's output has been edited.

The rules depend on each operator's types and options, and exist only inside the converter. It applies them whenever it
writes a model, so a small probe model with the same operators and no weights is passed through it.
"""

from collections.abc import Iterable
from copy import copy

from ai_edge_litert import schema_py_generated as schema
from tensorflow.lite.python.convert import mlir_sparsify

from gnmt_tf.export import flatbuffer
from gnmt_tf.export.flatbuffer import Op

MIN_RUNTIME_VERSION_KEY = "min_runtime_version"
_CONTROL_FLOW_CODES = (Op.WHILE, Op.IF)  # these refer to other subgraphs, and have only version 1


def update_operator_versions(model: schema.ModelT) -> None:
    """Rebuild the opcode table with only the operators in use, each at the lowest version that supports its uses."""
    # `mlir_sparsify` is the converter's entry point from flatbuffer to flatbuffer. It changes only constants.
    probe = flatbuffer.parse_model(mlir_sparsify(flatbuffer.serialize_model(_build_probe(model))))
    versions = {opcode.builtinCode: opcode.version for opcode in probe.operatorCodes}
    versions |= dict.fromkeys(_CONTROL_FLOW_CODES, 1)
    if _has_int16_add(probe):
        versions[Op.ADD] = max(versions[Op.ADD], 3)  # for `pot_scale_int16=False`, which the converter does not read
    operators = [operator for subgraph in model.subgraphs for operator in subgraph.operators]
    builtin_codes = [flatbuffer.get_builtin_code(model, operator) for operator in operators]
    model.operatorCodes = []
    for operator, builtin_code in zip(operators, builtin_codes, strict=True):
        operator.opcodeIndex = flatbuffer.register_opcode(model, builtin_code)
        model.operatorCodes[operator.opcodeIndex].version = versions[builtin_code]
    (entry,) = (entry for entry in probe.metadata if entry.name == MIN_RUNTIME_VERSION_KEY.encode())
    buffer_index = flatbuffer.add_buffer(model, probe.buffers[entry.buffer].data)
    flatbuffer.set_metadata(model, MIN_RUNTIME_VERSION_KEY, buffer_index)


def _has_int16_add(probe: schema.ModelT) -> bool:
    (graph,) = probe.subgraphs
    return any(
        flatbuffer.get_builtin_code(probe, operator) == Op.ADD
        and graph.tensors[operator.outputs[0]].type == schema.TensorType.INT16
        for operator in graph.operators
    )


def _build_probe(model: schema.ModelT) -> schema.ModelT:
    """Return a model with each distinct operator, in which every operand is a separate graph input or output."""
    graph = schema.SubGraphT(name=b"main", tensors=[], inputs=[], outputs=[], operators=[])

    def copy_operands(subgraph: schema.SubGraphT, indices: list[int], graph_indices: list[int]) -> list[int]:
        new_indices = []
        for index in indices:
            new_indices.append(-1 if index < 0 else len(graph.tensors))  # -1 is an omitted optional operand
            if index >= 0:
                tensor = copy(subgraph.tensors[index])
                tensor.buffer, tensor.name = 0, b"%d" % len(graph.tensors)
                graph_indices.append(len(graph.tensors))
                graph.tensors.append(tensor)
        return new_indices

    for subgraph, original in _select_distinct_operators(model):
        operator, builtin_code = copy(original), flatbuffer.get_builtin_code(model, original)
        if builtin_code in _CONTROL_FLOW_CODES:
            continue
        operator.inputs = copy_operands(subgraph, operator.inputs, graph.inputs)
        operator.outputs = copy_operands(subgraph, operator.outputs, graph.outputs)
        operator.debugMetadataIndex = -1
        if builtin_code == Op.FULLY_CONNECTED and graph.tensors[operator.inputs[1]].type == schema.TensorType.INT4:
            # The converter has no rule for float inputs with int4 weights, which use int8's per-channel kernel.
            graph.tensors[operator.inputs[1]].type = schema.TensorType.INT8
        graph.operators.append(operator)
    return schema.ModelT(
        version=model.version, operatorCodes=model.operatorCodes, subgraphs=[graph], buffers=[schema.BufferT()]
    )


def _select_distinct_operators(model: schema.ModelT) -> Iterable[tuple[schema.SubGraphT, schema.OperatorT]]:
    """Return one operator, with its subgraph, for each combination of opcode, options and operand descriptions."""

    def describe_tensor(tensor: schema.TensorT) -> tuple[object, ...]:
        scales = tensor.quantization and tensor.quantization.scale
        return (
            tensor.type,
            tuple(tensor.shape if tensor.shape is not None else ()),
            None if scales is None else tuple(scales),
        )

    operators = {}
    for subgraph in model.subgraphs:
        for operator in subgraph.operators:
            indices = *operator.inputs, *operator.outputs
            operands = [describe_tensor(subgraph.tensors[index]) for index in indices if index >= 0]
            options = operator.builtinOptions and repr(vars(operator.builtinOptions))
            operators[operator.opcodeIndex, options, *operands] = subgraph, operator
    return operators.values()
