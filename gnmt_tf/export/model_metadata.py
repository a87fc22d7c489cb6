"""The standard `TFLITE_METADATA` entry, which Android Studio, Netron and the TFLite Support library read.

The only packages with its generated classes are `tflite-support`, whose wheels end at Python 3.11, and MediaPipe.
The field indices here are those of their `metadata_schema.fbs`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import flatbuffers

METADATA_KEY = "TFLITE_METADATA"
_FEATURE_PROPERTIES = 1  # the member of the `ContentProperties` union for a tensor that is not an image or audio
_MODEL_DESCRIPTION = "Translates UTF-8 text. Segmentation and beam search are part of the graph."
_INPUT_DESCRIPTIONS = {"text": "The source text in UTF-8, followed by at least one zero byte and padded with zeros."}
_OUTPUT_DESCRIPTIONS = {
    "text": "The translation in UTF-8, padded with zeros.",
    "score": "The log probability of the translation, with the length and coverage penalties.",
    "truncated": "1 if the source or the translation reached its length limit, otherwise 0.",
    "attended": "For each byte of the translation, the offset of the source byte with the most attention.",
}


def build_model_metadata(input_names: Sequence[str], output_names: Sequence[str]) -> bytes:
    """Return a `ModelMetadata` flatbuffer. The names are in the order of the main subgraph's inputs and outputs."""
    builder = flatbuffers.Builder()

    def build_tensor_metadata(names: Sequence[str], descriptions: Mapping[str, str]) -> list[int]:
        tables = []
        for name in names:
            properties = _build_table(builder, {})
            builder.StartObject(2)  # Content
            builder.PrependUint8Slot(0, _FEATURE_PROPERTIES, 0)
            builder.PrependUOffsetTRelativeSlot(1, properties, 0)
            tables.append(_build_table(builder, {0: name, 1: descriptions[name], 3: builder.EndObject()}))
        return tables

    inputs = build_tensor_metadata(input_names, _INPUT_DESCRIPTIONS)
    outputs = build_tensor_metadata(output_names, _OUTPUT_DESCRIPTIONS)
    subgraph = _build_table(builder, {0: "translate", 2: inputs, 3: outputs})
    # name, description, subgraph_metadata and min_parser_version
    root = _build_table(builder, {0: "GNMT", 1: _MODEL_DESCRIPTION, 3: [subgraph], 7: "1.0.0"})
    builder.Finish(root, file_identifier=b"M001")
    return bytes(builder.Output())


def _build_table(builder: flatbuffers.Builder, fields: Mapping[int, Any]) -> int:
    """Write a table from `fields` by index. A value is a string, a table's offset or a list of tables' offsets."""
    offsets = {}
    for field_index, value in fields.items():
        if isinstance(value, list):
            builder.StartVector(4, len(value), 4)
            for offset in reversed(value):
                builder.PrependUOffsetTRelative(offset)
            offsets[field_index] = builder.EndVector()
        else:
            offsets[field_index] = builder.CreateString(value) if isinstance(value, str) else value
    builder.StartObject(max(fields, default=-1) + 1)
    for field_index, offset in offsets.items():
        builder.PrependUOffsetTRelativeSlot(field_index, offset, 0)
    return int(builder.EndObject())
