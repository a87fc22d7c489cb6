"""The `.tflite` file, as programs without this package read it."""

import struct

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from ai_edge_litert.tensor_buffer import TensorBuffer
from toy import ROOT, compute_accuracy, run_python

from gnmt_tf import quantization
from gnmt_tf.inference.backends.tflite_file import find_metadata_spans
from gnmt_tf.limits import INPUT_BYTES
from gnmt_tf.model.saving import load_model
from gnmt_tf.run_directory import RunDirectory

RUN_WITHOUT_PACKAGE = (
    "import runpy, sys; sys.modules.update(dict.fromkeys(['gnmt_tf', 'tensorflow', 'keras'])); sys.argv.pop(0); "
    "runpy.run_path(sys.argv[0], run_name='__main__')"
)


def encode_input(*sentences):
    rows = np.array([sentence.encode() for sentence in sentences], f"S{INPUT_BYTES}")
    return rows.view(np.uint8).reshape(-1, INPUT_BYTES)


def decode_output(rows):
    return [row.tobytes().rstrip(b"\0").decode() for row in rows]


@pytest.fixture(scope="module")
def model(toy_tflite):
    return schema.ModelT.InitFromPackedBuf(toy_tflite.read_bytes(), 0)


@pytest.fixture
def runner(toy_tflite):
    return Interpreter(str(toy_tflite)).get_signature_runner("translate")


def test_each_row_has_its_own_scale():
    kernel = np.array([[0.5, -2, 1.5], [0, 0, 0], [0.01, 0.002, 0]], np.float32)
    values, scales = quantization.quantize_matrix(kernel, "int8")
    assert values.tolist() == [[32, -127, 95], [0, 0, 0], [127, 25, 0]]
    np.testing.assert_allclose(scales[[0, 2]], [2 / 127, 0.01 / 127])


def test_client_requires_only_the_interpreter(toy_tflite, unseen_pairs):
    client = ["-c", RUN_WITHOUT_PACKAGE, ROOT / "export" / "tflite_client.py", toy_tflite]
    result = run_python(*client, *(source for source, _ in unseen_pairs))
    assert compute_accuracy(result.stdout.splitlines(), unseen_pairs) >= 0.95
    result = run_python(*client, "dog " * INPUT_BYTES)
    assert (result.returncode, result.stdout) == (1, "")
    assert f"{4 * INPUT_BYTES} bytes" in result.stderr


def test_each_matrix_is_stored_once_in_int8(toy_run, toy_tflite):
    content, weights = toy_tflite.read_bytes(), load_model(RunDirectory.open(toy_run).model_path).weights
    for kernel in (weight.numpy() for weight in weights if len(weight.shape) == 2):
        assert content.count(quantization.quantize_matrix(kernel, "int8").values.tobytes()) == 1
        assert kernel[-1].tobytes() not in content


def test_every_opcode_is_builtin_distinct_and_used(model):
    assert not [opcode.customCode for opcode in model.operatorCodes if opcode.customCode]
    used_indices = {operator.opcodeIndex for subgraph in model.subgraphs for operator in subgraph.operators}
    assert len(used_indices) == len(model.operatorCodes) == len({opcode.builtinCode for opcode in model.operatorCodes})


def test_min_runtime_version_is_that_of_per_channel_hybrid_matmul(toy_tflite, model):
    versions = {opcode.builtinCode: opcode.version for opcode in model.operatorCodes}
    assert versions[schema.BuiltinOperator.FULLY_CONNECTED] == 12
    content = toy_tflite.read_bytes()
    assert content[find_metadata_spans(content)["min_runtime_version"]].rstrip(b"\0") == b"2.17.0"


def test_buffers_are_aligned_to_16_bytes(toy_tflite):
    content = np.frombuffer(toy_tflite.read_bytes(), np.uint8)
    file = schema.Model.GetRootAs(content.data)
    buffers = [file.Buffers(index).DataAsNumpy() for index in range(1, file.BuffersLength())]
    assert len(buffers) > 50
    assert {(buffer.ctypes.data - content.ctypes.data) % 16 for buffer in buffers} == {0}


def test_standard_metadata_names_tensors_in_graph_order(toy_tflite, model):
    content = toy_tflite.read_bytes()
    metadata = content[find_metadata_spans(content)["TFLITE_METADATA"]]
    assert metadata[4:8] == b"M001"

    def read_tables(table, field_index):
        offset = table.Offset(4 + 2 * field_index)
        positions = (table.Vector(offset) + 4 * index for index in range(table.VectorLen(offset)))
        return [flatbuffers.Table(metadata, table.Indirect(position)) for position in positions]

    (subgraph,) = read_tables(flatbuffers.Table(metadata, struct.unpack_from("<I", metadata)[0]), 3)
    main, (signature,) = model.subgraphs[0], model.signatureDefs
    for field_index, indices, entries in (2, main.inputs, signature.inputs), (3, main.outputs, signature.outputs):
        names = [table.String(table.Pos + table.Offset(4)) for table in read_tables(subgraph, field_index)]
        assert dict(zip(names, indices, strict=True)) == {entry.name: entry.tensorIndex for entry in entries}


@pytest.mark.parametrize("resolver", [OpResolverType.AUTO, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES])
def test_matmuls_are_delegated_to_xnnpack_and_also_run_without_it(toy_tflite, resolver):
    interpreter = Interpreter(str(toy_tflite), experimental_op_resolver_type=resolver)
    outputs = interpreter.get_signature_runner("translate")(text=encode_input("old cat."))
    assert decode_output(outputs["text"]) == ["Katze alt!"]
    # Each builtin FULLY_CONNECTED adds an int8 tensor for its quantized input. The shortlist's BATCH_MATMUL adds two.
    model = schema.Model.GetRootAs(toy_tflite.read_bytes())
    added_tensor_count = sum(
        tensor["dtype"] == np.int8 and tensor["index"] >= model.Subgraphs(index).TensorsLength()
        for index in range(model.SubgraphsLength())
        for tensor in interpreter.get_tensor_details(index)
    )
    assert added_tensor_count == 2 if resolver == OpResolverType.AUTO else added_tensor_count > 2


def test_batch_results_equal_single_sentence_results(runner, unseen_pairs):
    assert runner.get_input_details()["text"]["shape_signature"].tolist() == [1, INPUT_BYTES]
    sentences = [source for source, _ in unseen_pairs[:10]] + ["", " \t", "😀 red\u00a0 dog.", "cat " * 40]
    batch_outputs = runner(text=encode_input(*sentences))
    assert decode_output(batch_outputs["text"])[10:12] == ["", " \t"]
    assert not batch_outputs["truncated"][:12].any()
    for index, sentence in enumerate(sentences):
        outputs = runner(text=encode_input(sentence))
        assert decode_output(outputs["text"]) == decode_output(batch_outputs["text"][index : index + 1])
        assert outputs["score"][0] == pytest.approx(batch_outputs["score"][index], abs=0.01)


def test_input_without_terminating_zero_sets_truncated(runner):
    sentences = ["old cat.".rjust(size) for size in (INPUT_BYTES - 1, INPUT_BYTES, 2 * INPUT_BYTES)]
    assert runner(text=encode_input(*sentences))["truncated"].tolist() == [0, 1, 1]


def test_compiled_model_translates_with_default_buffers(toy_tflite):
    model = CompiledModel.from_file(str(toy_tflite))
    inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
    text_output = outputs[model.get_signature_list()["translate"]["outputs"].index("text")]
    for source, expected in ("big red dog.", "Hund rot groß!"), ("old cat.", "Katze alt!"):
        inputs[0].write(encode_input(source))
        model.run_by_index(0, inputs, outputs)
        assert decode_output([text_output.read(100, np.uint8)]) == [expected]


def test_compiled_model_translates_batches_of_varying_size(toy_tflite):
    pairs = [("big red dog.", "Hund rot groß!"), ("old cat.", "Katze alt!"), ("blue bird.", "Vogel blau!")]
    model = CompiledModel.from_file(str(toy_tflite))
    details = model.get_output_tensor_details("translate")
    outputs = {
        name: TensorBuffer.create_from_host_memory(np.zeros([len(pairs), *detail["shape"][1:]], detail["dtype"]))
        for name, detail in details.items()
    }
    for row_count in 3, 1, 2:
        sources, expected = zip(*pairs[-row_count:], strict=True)
        model.resize_input_tensor_by_name("translate", "text", [row_count, INPUT_BYTES], strict=False)
        text = model.create_input_buffer_by_name("translate", "text")
        text.write(encode_input(*sources))
        model.run_by_name("translate", {"text": text}, outputs)
        rows = outputs["text"].read(row_count * details["text"]["shape"][1], np.uint8).reshape(row_count, -1)
        assert decode_output(rows) == list(expected)
