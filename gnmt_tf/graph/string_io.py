"""A string interface to the translation graph."""

from typing import Any

import tensorflow as tf

from gnmt_tf.graph.translation import TranslationGraph
from gnmt_tf.limits import INPUT_BYTES


def translate_strings(
    graph: TranslationGraph, text: tf.Tensor, beam_size: tf.Tensor, n_best: tf.Tensor
) -> dict[str, tf.Tensor]:
    """Apply `graph.translate_bytes` to strings [batch]. The `text` output is strings [batch * n_best]."""
    outputs = graph.translate_bytes(tf.io.decode_raw(text, tf.uint8, fixed_length=INPUT_BYTES), beam_size, n_best)
    return outputs | {
        "text": _decode_byte_rows(outputs["text"]),
        "truncated": outputs["truncated"] | tf.repeat(tf.strings.length(text) >= INPUT_BYTES, n_best),
    }


def get_string_function(graph: TranslationGraph) -> Any:
    """Return `translate_strings` as a `tf.function` of `text`, `beam_size` and `n_best`."""
    scalar = tf.TensorSpec([], tf.int32)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string), scalar, scalar], autograph=False)
    def search(text: tf.Tensor, beam_size: tf.Tensor, n_best: tf.Tensor) -> dict[str, tf.Tensor]:
        return translate_strings(graph, text, beam_size, n_best)

    return search


def _decode_byte_rows(rows: tf.Tensor) -> tf.Tensor:
    """Convert zero-padded uint8 [batch, bytes] to strings [batch]. Invalid UTF-8 becomes U+FFFD."""
    codes = tf.cast(rows, tf.int32)
    codes = codes[:, : tf.reduce_max(tf.math.count_nonzero(codes, axis=1))]
    joined = tf.strings.reduce_join(tf.gather([b""] + [bytes([byte]) for byte in range(1, 256)], codes), axis=1)
    return tf.strings.unicode_transcode(joined, "UTF-8", "UTF-8")
