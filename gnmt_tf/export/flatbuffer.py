"""Parsing, editing and serializing a TFLite model through the flatbuffer object API."""

import hashlib
from copy import copy

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

Op = schema.BuiltinOperator
BUFFER_ALIGNMENT = 16  # the schema's `force_align` for `Buffer.data`, which the generated Python code ignores


class _AlignedDeduplicatingBuilder(flatbuffers.Builder):
    """Aligns byte arrays, and writes equal arrays once. Zero points alone would take 8 bytes for each matrix row."""

    def __init__(self, initial_size: int) -> None:
        super().__init__(initial_size)
        self._offsets: dict[tuple[str, bytes], int] = {}

    def CreateNumpyVector(self, values: np.ndarray) -> int:
        key = values.dtype.str, hashlib.sha256(np.ascontiguousarray(values).data).digest()
        if key not in self._offsets:
            if values.dtype == np.uint8:
                self.Prep(BUFFER_ALIGNMENT, values.nbytes)
            self._offsets[key] = super().CreateNumpyVector(values)
        return self._offsets[key]


def parse_model(content: bytes) -> schema.ModelT:
    return schema.ModelT.InitFromPackedBuf(content, 0)


def serialize_model(model: schema.ModelT) -> bytes:
    data_bytes = sum(len(buffer.data) for buffer in model.buffers if buffer.data is not None)
    builder = _AlignedDeduplicatingBuilder(data_bytes + 2**24)
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def strip_unused_fields(model: schema.ModelT) -> None:
    """Remove what no interpreter reads: internal tensor names, empty quantization records and empty buffers."""
    new_indices = {0: 0}  # by old buffer index. Buffer 0 is the shared empty buffer.
    for subgraph in model.subgraphs:
        for index, tensor in enumerate(subgraph.tensors):
            if subgraph is not model.subgraphs[0] or index not in [*subgraph.inputs, *subgraph.outputs]:
                tensor.name = None
            if tensor.quantization and tensor.quantization.scale is None:
                tensor.quantization = None
    for entry in [*(tensor for subgraph in model.subgraphs for tensor in subgraph.tensors), *model.metadata]:
        is_empty = model.buffers[entry.buffer].data is None
        entry.buffer = 0 if is_empty else new_indices.setdefault(entry.buffer, len(new_indices))
    model.buffers = [model.buffers[old_index] for old_index in new_indices]


def get_builtin_code(model: schema.ModelT, operator: schema.OperatorT) -> int:
    opcode = model.operatorCodes[operator.opcodeIndex]
    return int(max(opcode.builtinCode, opcode.deprecatedBuiltinCode))


def register_opcode(model: schema.ModelT, builtin_code: int) -> int:
    """Return the index of `builtin_code` in the opcode table, adding it at version 1 if it is absent."""
    for index, opcode in enumerate(model.operatorCodes):
        if opcode.builtinCode == builtin_code:
            return index
    deprecated_code = min(builtin_code, Op.PLACEHOLDER_FOR_GREATER_OP_CODES)
    model.operatorCodes.append(schema.OperatorCodeT(builtinCode=builtin_code, deprecatedBuiltinCode=deprecated_code))
    return len(model.operatorCodes) - 1


def add_buffer(model: schema.ModelT, values: np.ndarray | bytes) -> int:
    array = np.frombuffer(values, np.uint8) if isinstance(values, bytes) else np.ascontiguousarray(values)
    model.buffers.append(schema.BufferT(data=array.view(np.uint8).ravel()))
    return len(model.buffers) - 1


def set_metadata(model: schema.ModelT, name: str, buffer_index: int) -> None:
    other_entries = [entry for entry in model.metadata or [] if entry.name != name.encode()]
    model.metadata = [*other_entries, schema.MetadataT(name=name.encode(), buffer=buffer_index)]


def add_tensor_like(subgraph: schema.SubGraphT, template: schema.TensorT, tensor_type: int) -> int:
    """Add an unquantized, non-constant tensor with the shape of `template`, and return its index."""
    tensor = copy(template)
    tensor.type, tensor.buffer, tensor.name, tensor.quantization = tensor_type, 0, None, None
    subgraph.tensors.append(tensor)
    return len(subgraph.tensors) - 1


def add_constant(model: schema.ModelT, subgraph: schema.SubGraphT, values: np.ndarray) -> int:
    shape, buffer_index = np.array(values.shape, np.int32), add_buffer(model, values)
    subgraph.tensors.append(
        schema.TensorT(shape=shape, type=get_tensor_type(values), buffer=buffer_index, hasRank=True)
    )
    return len(subgraph.tensors) - 1


def get_tensor_type(values: np.ndarray) -> int:
    return int(getattr(schema.TensorType, values.dtype.name.upper()))


def set_scales(tensor: schema.TensorT, scales: np.ndarray) -> None:
    """Set symmetric quantization, with one scale for the tensor or one for each row."""
    tensor.quantization = schema.QuantizationParametersT()
    tensor.quantization.scale = np.asarray(scales, np.float32)
    tensor.quantization.zeroPoint = np.zeros(len(scales), np.int64)
