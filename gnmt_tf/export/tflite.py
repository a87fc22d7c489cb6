"""The `.tflite` export: text in, text out, in builtin operators."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from gnmt_tf.export import flatbuffer
from gnmt_tf.export.conversion import convert_function
from gnmt_tf.export.model_metadata import METADATA_KEY, build_model_metadata
from gnmt_tf.export.placeholders import Constant, Placeholders
from gnmt_tf.graph.translation import TranslationGraph
from gnmt_tf.inference.backends import tflite_file
from gnmt_tf.inference.backends.formats import TFLITE_FORMAT
from gnmt_tf.inference.embedded_run import EMBEDDED_RUN_KEY, EmbeddedRun
from gnmt_tf.limits import INPUT_BYTES
from gnmt_tf.model.gnmt import GNMT
from gnmt_tf.quantization import Precision


def write_tflite(
    graph: TranslationGraph, precision: Precision, description: Mapping[str, Any], run: EmbeddedRun, path: Path
) -> None:
    placeholders = Placeholders()
    search_sizes = Constant(np.array([graph.settings.beam_size, 1], np.int32))

    @tf.function(input_signature=[tf.TensorSpec([None, INPUT_BYTES], tf.uint8, "text")], autograph=False)
    def translate(text: tf.Tensor) -> dict[str, tf.Tensor]:
        outputs = graph.translate_bytes(text, *tf.unstack(placeholders.make_tensor(search_sizes)))
        return outputs | {"truncated": tf.cast(outputs["truncated"], tf.uint8)}  # LiteRT.js has no bool tensors

    model = convert_function(translate, graph.models, precision, placeholders)
    main, (signature,) = model.subgraphs[0], model.signatureDefs
    signature.signatureKey = "translate"
    for key, data in {
        METADATA_KEY: build_model_metadata(
            _get_tensor_names(signature.inputs, main.inputs), _get_tensor_names(signature.outputs, main.outputs)
        ),
        tflite_file.DESCRIPTION_KEY: json.dumps({"format": TFLITE_FORMAT, **description}).encode(),
        # The serializer merges equal buffers, and this one is overwritten, so its initial value must be unique.
        tflite_file.CHECKSUM_KEY: b"CRC!",
    }.items():
        flatbuffer.set_metadata(model, key, flatbuffer.add_buffer(model, data))
    flatbuffer.set_metadata(model, tflite_file.SEARCH_SIZES_KEY, search_sizes.buffer_index)
    flatbuffer.strip_unused_fields(model)
    run_entry = run.encode(model, precision, _find_kernel_indices(graph.models[0]))
    flatbuffer.set_metadata(model, EMBEDDED_RUN_KEY, flatbuffer.add_buffer(model, run_entry))
    content = bytearray(flatbuffer.serialize_model(model))
    tflite_file.update_checksum(content)
    path.write_bytes(content)


def _find_kernel_indices(model: GNMT) -> set[int]:
    kernel_ids = {id(projection.kernel) for projection in model.get_projections()}
    return {index for index, weight in enumerate(model.weights) if id(weight) in kernel_ids}


def _get_tensor_names(tensor_maps: Sequence[Any], tensor_indices: Sequence[int]) -> list[str]:
    names = {entry.tensorIndex: entry.name.decode() for entry in tensor_maps}
    return [names[index] for index in tensor_indices]
