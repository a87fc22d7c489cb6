"""What a `.tflite` export stores so that a training run can start from it.

The metadata entry is LZMA-compressed JSON. It holds the settings and the vocabulary, and refers to each array by its
index in `_list_arrays`. An array that the graph already contains, as it does every matrix, is not stored again.
"""

import json
import lzma
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from gnmt_tf.config import Settings
from gnmt_tf.errors import UserError
from gnmt_tf.inference.backends.formats import make_corruption_error
from gnmt_tf.inference.backends.tflite_file import find_metadata_spans, read_tflite_file
from gnmt_tf.quantization import Precision, pack_nibbles, quantize_matrix, unpack_nibbles
from gnmt_tf.text.lexicon import Lexicon
from gnmt_tf.text.vocabulary import Vocabulary

EMBEDDED_RUN_KEY = "gnmt_run"
_STORED_SETTING_PREFIXES = ("text.", "model.", "search.", "training.bleu_tokenizer")


@dataclass(frozen=True)
class EmbeddedRun:
    settings: Settings
    vocabulary: Vocabulary
    lexicon: Lexicon | None  # None if the export has no shortlist
    weights: Sequence[np.ndarray] | None  # in the order of `GNMT.get_weights`; None for an ensemble

    def encode(self, model: schema.ModelT, precision: Precision, kernel_indices: Collection[int]) -> bytes:
        """Return the metadata entry, and append the arrays that `model` lacks to its buffers.

        `kernel_indices` are those of the `weights` that the graph has quantized. Buffer indices must be final.
        """
        indices = {array.tobytes(): index for index, array in enumerate(_list_arrays(model)) if array is not None}
        scale_count = len(_list_arrays(model)) - len(model.buffers)

        def store_array(array: np.ndarray) -> dict[str, Any]:
            if (content := array.tobytes()) not in indices:
                indices[content] = scale_count + len(model.buffers)
                model.buffers.append(schema.BufferT(data=np.frombuffer(content, np.uint8)))
            return {"index": indices[content], "dtype": array.dtype.name, "shape": array.shape}

        def store_ids(ids: np.ndarray) -> dict[str, Any]:
            variants = [ids.astype(dtype) for dtype in (np.uint8, np.int16, np.int32)]
            variants = [variant for variant in variants if np.array_equal(variant, ids)]
            return store_array(next((variant for variant in variants if variant.tobytes() in indices), variants[0]))

        def store_weight(index: int, weight: np.ndarray) -> dict[str, Any]:
            values, scales = quantize_matrix(weight, precision) if index in kernel_indices else (weight, None)
            if scales is None:
                return {"values": store_array(values)}
            is_int4 = precision == "int4"
            values = pack_nibbles(values) if is_int4 else values
            return {"values": store_array(values), "scales": store_array(scales), "int4": is_int4}

        values = self.settings.to_flat_dict()
        entry: dict[str, Any] = {
            "settings": {key: value for key, value in values.items() if key.startswith(_STORED_SETTING_PREFIXES)},
            "vocabulary": self.vocabulary.with_source_profile(self.vocabulary.get_source_profile()).get_config(),
        }
        if self.lexicon is not None:
            common_ids, candidate_ids = map(store_ids, self.lexicon)
            entry["lexicon"] = {"common": common_ids, "candidates": candidate_ids}
        if self.weights is not None:
            entry["weights"] = [store_weight(index, weight) for index, weight in enumerate(self.weights)]
        return lzma.compress(json.dumps(entry, ensure_ascii=False, separators=(",", ":")).encode())

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read the export at `path`. Quantized matrices are converted back to float32."""
        content = read_tflite_file(path).content
        if not (span := find_metadata_spans(content).get(EMBEDDED_RUN_KEY)):
            raise UserError(
                f"{path} was exported by gnmt 0.3 or earlier, which did not store what training needs. "
                "Pass its run directory, or export that run again."
            )
        try:
            return cls.decode(content[span], schema.ModelT.InitFromPackedBuf(content, 0))
        except (lzma.LZMAError, ValueError, TypeError, LookupError, AttributeError) as error:
            raise make_corruption_error(path, f"its entry {EMBEDDED_RUN_KEY} is invalid ({error})") from None

    @classmethod
    def decode(cls, content: bytes, model: schema.ModelT) -> Self:
        """Invert `encode`."""
        entry, arrays = json.loads(lzma.decompress(content)), _list_arrays(model)

        def load_array(stored: dict[str, Any]) -> np.ndarray:
            shape = stored["shape"]
            return np.frombuffer(arrays[stored["index"]], stored["dtype"], math.prod(shape)).reshape(shape)

        def load_weight(stored: dict[str, Any]) -> np.ndarray:
            values = load_array(stored["values"])
            if "scales" not in stored:
                return values
            return (unpack_nibbles(values) if stored["int4"] else values) * load_array(stored["scales"])[:, np.newaxis]

        lexicon = None
        if "lexicon" in entry:
            lexicon = Lexicon(*(load_array(entry["lexicon"][key]).astype(np.int32) for key in ("common", "candidates")))
        return cls(
            settings=Settings.from_flat_dict(entry["settings"]),
            vocabulary=Vocabulary.from_config(entry["vocabulary"]),
            lexicon=lexicon,
            weights=list(map(load_weight, entry["weights"])) if "weights" in entry else None,
        )


def _list_arrays(model: schema.ModelT) -> list[Any]:
    """Return the scales of each quantized tensor, and then the data of each buffer, which is None if it is empty."""
    quantizations = (tensor.quantization for subgraph in model.subgraphs for tensor in subgraph.tensors)
    scales = [np.asarray(entry.scale, np.float32) for entry in quantizations if entry and entry.scale is not None]
    return [*scales, *(buffer.data for buffer in model.buffers)]
