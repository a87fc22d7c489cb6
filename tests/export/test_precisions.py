"""16-bit integer LSTMs, and 4-bit weights."""

from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from toy import compute_accuracy

from gnmt_tf import GNMT, Translator, UserError, quantization
from gnmt_tf.cli import main
from gnmt_tf.export import flatbuffer
from gnmt_tf.export.conversion import convert_function
from gnmt_tf.export.export import export
from gnmt_tf.export.placeholders import Placeholders
from gnmt_tf.model import decoder
from gnmt_tf.model.saving import load_model
from gnmt_tf.run_directory import RunDirectory

pytestmark = pytest.mark.usefixtures("shared_traces")

Op, Type = schema.BuiltinOperator, schema.TensorType


def iter_operator_types(file):
    """Yield each operator's builtin code, input types and output types."""
    for subgraph in file.subgraphs:
        for operator in subgraph.operators:
            operand_lists = operator.inputs, operator.outputs
            types = (
                tuple(subgraph.tensors[index].type for index in indices if index >= 0) for indices in operand_lists
            )
            yield flatbuffer.get_builtin_code(file, operator), *types


def read_operator_versions(path):
    return {opcode.builtinCode: opcode.version for opcode in flatbuffer.parse_model(path.read_bytes()).operatorCodes}


@pytest.mark.slow
def test_int16x8_export_has_integer_lstms(toy_run, unseen_pairs, tmp_path):
    path = tmp_path / "model.tflite"
    assert main(["export", str(toy_run), "--precision", "int16x8", "--output", str(path)]) == 0
    assert (
        compute_accuracy(Translator.load(path).translate([source for source, _ in unseen_pairs]), unseen_pairs) >= 0.95
    )

    counts = Counter(iter_operator_types(flatbuffer.parse_model(path.read_bytes())))
    unary, binary, cell_count = (
        (Type.INT16,),
        (Type.INT16, Type.INT16),
        3 + 2,
    )  # the first encoder layer is bidirectional
    assert (
        counts[Op.LOGISTIC, unary, unary]
        == sum(counts[key] for key in counts if key[0] == Op.LOGISTIC)
        == 3 * cell_count
    )
    assert (counts[Op.TANH, unary, unary], counts[Op.TANH, (Type.FLOAT32,), (Type.FLOAT32,)]) == (
        cell_count,
        1,
    )  # attention's
    assert counts[Op.MUL, binary, unary] == 3 * cell_count
    assert counts[Op.ADD, binary, unary] >= 2 * cell_count
    assert (
        counts[Op.FULLY_CONNECTED, (Type.INT16, Type.INT8, Type.INT32), unary] == 2 * cell_count + 1
    )  # and the context's
    # m and c stay integers from step to step: in the two loops of each encoder LSTM, and of the search.
    state_counts = sorted(inputs.count(Type.INT16) for code, inputs, _ in counts.elements() if code == Op.WHILE)
    assert [count for count in state_counts if count] == [2] * 6 + [4, 4]
    # The expected versions are from TensorFlow's op_version.cc.
    expected_versions = {
        Op.ADD: 3,
        Op.MUL: 4,
        Op.LOGISTIC: 3,
        Op.TANH: 3,
        Op.SPLIT: 4,
        Op.QUANTIZE: 2,
        Op.DEQUANTIZE: 3,
    }
    assert expected_versions.items() <= read_operator_versions(path).items()


@pytest.mark.parametrize("project_once_width", [1, 512])
def test_int16x8_logits_match_float_model_with_paper_architecture(project_once_width, monkeypatch):
    monkeypatch.setattr(decoder, "PROJECT_ONCE_WIDTH", project_once_width)
    paper_settings = {
        "wide_bidirectional": True,
        "query_previous_step": True,
        "share_embeddings": False,
        "residuals_from": 3,
    }
    model = GNMT(20, width=16, encoder_layers=3, decoder_layers=3, context_to_softmax=False, **paper_settings)
    rng = np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign(rng.normal(0, 0.25, weight.shape))
    source, target = np.array([[4, 5, 6, 7, 10], [8, 10, 0, 0, 0]], np.int32), np.array([[3, 9], [2, 1]], np.int32)

    @tf.function(input_signature=[tf.TensorSpec([None, None], tf.int32)], autograph=False)
    def compute_second_logits(source):
        memory, state = (
            model.decoder.project_memory(model.encode(source)),
            model.get_initial_state(tf.shape(source)[0], 1),
        )
        for previous in 0 * target[:, :1], target[:, :1]:
            output, _, state = model.step(tf.minimum(previous, 19 + source[:, :1]), memory, state)
        return model.compute_logits(output)

    interpreter = Interpreter(
        model_content=flatbuffer.serialize_model(
            convert_function(compute_second_logits, [model], "int16x8", Placeholders())
        )
    )
    (logits,) = interpreter.get_signature_runner()(source=source).values()
    expected = model((source, target))[:, 1:].numpy()
    assert np.abs(logits - expected).max() < 0.03 * np.abs(expected).max()


def test_int16x8_saved_model_is_rejected(toy_run, tmp_path):
    with pytest.raises(UserError, match="--format tflite"):
        export(toy_run, tmp_path / "model", "saved-model", "int16x8")


def test_int4_values_are_packed_low_nibble_first():
    values, scales = quantization.quantize_matrix(np.array([[1, -7, -2.2, 0.4]], np.float32), "int4")
    assert (values.tolist(), scales.tolist()) == ([[1, -7, -2, 0]], [1])
    assert quantization.pack_nibbles(values).tobytes() == b"\x91\x0e"


@pytest.mark.parametrize("format", ["tflite", "saved-model"])
@pytest.mark.slow
def test_int4_export_stores_packed_weights_and_translates(toy_run, unseen_pairs, tmp_path, format):
    path = tmp_path / "model"
    export(toy_run, path, format, "int4")
    assert (
        compute_accuracy(Translator.load(path).translate([source for source, _ in unseen_pairs]), unseen_pairs) >= 0.9
    )
    content = (path if format == "tflite" else path / "saved_model.pb").read_bytes()
    for weight in load_model(RunDirectory.open(toy_run).model_path).weights:
        if len(weight.shape) == 2:
            assert (
                content.count(
                    quantization.pack_nibbles(quantization.quantize_matrix(weight.numpy(), "int4")[0]).tobytes()
                )
                == 1
            )
    if format == "tflite":
        assert {Op.GATHER: 7, Op.CAST: 6, Op.FULLY_CONNECTED: 12}.items() <= read_operator_versions(path).items()
        operators = iter_operator_types(flatbuffer.parse_model(content))
        # LiteRT before 2.5 casts int4 only to float32.
        assert {outputs for *key, outputs in operators if key == [Op.CAST, (Type.INT4,)]} == {(Type.FLOAT32,)}
