"""The signatures of a SavedModel.

TensorFlow Serving's batching concatenates requests along axis 0 and splits the outputs along it, so every input and
output has one row for each text, and no row depends on another.
"""

from typing import Any

import tensorflow as tf

from gnmt_tf.graph.search.hypotheses import EMPTY_SCORE
from gnmt_tf.limits import MAX_BEAM_SIZE, OUTPUT_BYTES

_TEXT_SPEC = tf.TensorSpec([None], tf.string, "text")
_SIZE_SPECS = [tf.TensorSpec([None], tf.int32, name) for name in ("beam_size", "n_best")]


def build_signatures(search: Any, default_beam_size: int) -> dict[str, Any]:
    """`search` is the concrete function of `string_io.get_string_function`, which requires a non-empty batch."""

    @tf.function(input_signature=[_TEXT_SPEC], autograph=False)
    def translate_texts(text: tf.Tensor) -> dict[str, tf.Tensor]:
        row_count = tf.size(text)
        nonempty_batch = tf.pad(text, [[0, tf.cast(tf.equal(row_count, 0), tf.int32)]], constant_values="")
        outputs = search(nonempty_batch, tf.constant(default_beam_size), tf.constant(1))
        return {name: outputs[name][:row_count] for name in ("text", "score", "truncated")}

    @tf.function(input_signature=[_TEXT_SPEC, *_SIZE_SPECS], autograph=False)
    def search_texts(text: tf.Tensor, beam_size: tf.Tensor, n_best: tf.Tensor) -> dict[str, tf.Tensor]:
        return _search_in_groups(search, text, beam_size, n_best)

    return {"serving_default": translate_texts, "search": search_texts}


def _search_in_groups(search: Any, text: tf.Tensor, beam_size: tf.Tensor, n_best: tf.Tensor) -> dict[str, tf.Tensor]:
    """Call `search` once for each distinct pair of sizes. Inputs are [batch], and outputs [batch, max(n_best), ...]."""
    # An assertion would also fail the other requests in a merged batch, so sizes are clipped.
    beam_size, n_best = (
        tf.broadcast_to(tf.clip_by_value(sizes, 1, MAX_BEAM_SIZE), tf.shape(text)) for sizes in (beam_size, n_best)
    )
    keys, group_indices = tf.unique(beam_size * (MAX_BEAM_SIZE + 1) + n_best)
    shape = [tf.size(text), tf.maximum(tf.reduce_max(n_best), 0)]

    def search_group(group_index: tf.Tensor, outputs: dict[str, tf.Tensor]) -> tuple[Any, ...]:
        rows = tf.cast(tf.where(tf.equal(group_indices, group_index))[:, 0], tf.int32)
        group_outputs = search(tf.gather(text, rows), beam_size[rows[0]], n_best[rows[0]])
        indices = tf.reshape(tf.stack(tf.meshgrid(rows, tf.range(n_best[rows[0]]), indexing="ij"), axis=2), [-1, 2])
        return group_index + 1, {
            name: tf.tensor_scatter_nd_update(tensor, indices, group_outputs[name]) for name, tensor in outputs.items()
        }

    padding = {
        "text": tf.fill(shape, ""),
        "score": tf.fill(shape, EMPTY_SCORE),
        "truncated": tf.fill(shape, False),
        "attended": tf.zeros([*shape, OUTPUT_BYTES], tf.int32),
    }
    _, outputs = tf.while_loop(lambda group_index, _: group_index < tf.size(keys), search_group, (0, padding))
    max_text_bytes = tf.maximum(tf.reduce_max(tf.strings.length(outputs["text"])), 0)
    return outputs | {"attended": outputs["attended"][:, :, :max_text_bytes]}
