"""Normalized additive attention [4]."""

from typing import Any, NamedTuple

import keras
from keras import ops

from gnmt_tf.layers.projection import Projection, ProjectionOwner, Shape, Tensor, get_state_dtype

MASK_LOGIT = -1e4  # softmax and sigmoid map this to exactly 0
INITIAL_SCORE_SCALE = 3.0


class AttentionMemory(NamedTuple):
    """The part of the attention that depends only on the source, and is computed once for all queries."""

    keys: Tensor  # [batch, 1, source, units]
    values: Tensor  # [batch, source, width], or a list of such tensors, which gives a list of contexts
    padding: Tensor  # [batch, 1, source]: MASK_LOGIT at padding positions, and 0 elsewhere


@keras.saving.register_keras_serializable(package="gnmt_tf")
class AdditiveAttention(ProjectionOwner):
    """Additive attention with one hidden layer and a weight-normalized score vector [4].

        score = g · (v / ‖v‖) · tanh(W_q · query + W_k · value + b)
        context = softmax(score) · value

    Unlike `keras.layers.AdditiveAttention` it owns the projections `W_q` and `W_k`, so `query` and `value` may differ
    in width. To decode step by step, call `build_memory` once and `attend` at each step.

    Args:
        units: The size of the hidden layer.
        return_attention_scores: Whether to return the attention weights as a second output.
        kernel_initializer: The initializer of `W_q` and `W_k`. None is LeCun uniform.
        product_dtype: The dtype of the two projections in training. None is the dtype policy's compute dtype. The
            softmax is at least float32 under every policy.
        **kwargs: Arguments of `keras.layers.Layer`, such as `name` and `dtype`.

    Call arguments:
        query: `(batch, targets, query_width)`. Its mask is propagated to the outputs.
        value: `(batch, sources, value_width)`.
        value_mask: Boolean, `(batch, sources)`. A position that is False gets the weight 0. The default is the Keras
            mask of `value`.
        training: Whether to use `product_dtype`.

    Returns:
        The context, `(batch, targets, value_width)`. With `return_attention_scores`, a tuple of the context and the
        weights, `(batch, targets, sources)`.

    Example:

    >>> attention = AdditiveAttention(16, return_attention_scores=True)
    >>> context, weights = attention(keras.ops.ones((2, 3, 8)), keras.ops.ones((2, 5, 4)))
    >>> tuple(context.shape), tuple(weights.shape)
    ((2, 3, 4), (2, 3, 5))
    """

    def __init__(
        self,
        units: int,
        *,
        return_attention_scores: bool = False,
        kernel_initializer: Any = None,
        product_dtype: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(units, kernel_initializer, product_dtype, **kwargs)
        self.return_attention_scores = return_attention_scores
        self.query = self._create_projection(units, "query")
        self.key = self._create_projection(units, "key", "zeros")
        self._vector_initializer = keras.initializers.RandomUniform(-1, 1)
        self.supports_masking = True

    def build(self, query_shape: Shape, value_shape: Shape) -> None:
        if len(query_shape) != 3 or len(value_shape) != 3:
            raise ValueError(
                "`query` and `value` must have the shape (batch, time, width). "
                f"Received: query_shape={query_shape}, value_shape={value_shape}"
            )
        self.query.build(query_shape)
        self.key.build(value_shape)
        options = {"dtype": get_state_dtype(self.compute_dtype), "autocast": False}
        self.score_vector = self.add_weight(
            shape=(self.units,), initializer=self._vector_initializer, name="v", **options
        )
        self.score_scale = self.add_weight(
            shape=(), initializer=keras.initializers.Constant(INITIAL_SCORE_SCALE), name="g", **options
        )

    def call(self, query: Tensor, value: Tensor, value_mask: Tensor = None, training: bool = False) -> Tensor:
        dtype = get_state_dtype(self.compute_dtype)
        value = ops.cast(value, dtype)
        mask = ops.ones_like(value[:, :, 0]) if value_mask is None else ops.cast(value_mask, dtype)
        outputs = self.attend(query, self.build_memory(value, mask, training), training)
        context, weights = (ops.cast(output, self.compute_dtype) for output in outputs)
        return (context, weights) if self.return_attention_scores else context

    def build_memory(self, value: Tensor, mask: Tensor, training: bool = False) -> AttentionMemory:
        """Project `value` [batch, source, width]. `mask` [batch, source] is 0.0 on padding, and 1.0 elsewhere."""
        keys = ops.expand_dims(self.key(value, training=training), 1)
        return AttentionMemory(keys, value, ops.expand_dims((1 - mask) * MASK_LOGIT, 1))

    def attend(self, query: Tensor, memory: AttentionMemory, training: bool = False) -> tuple[Tensor, Tensor]:
        """Return the contexts [batch, n, width] and the weights [batch, n, source] for `query` [batch, n, width].

        The n queries of a sentence are its target steps in training, and its hypotheses in a beam search.
        """
        hidden = ops.tanh(ops.expand_dims(self.query(query, training=training), 2) + memory.keys)
        vector = self.score_vector * (self.score_scale * ops.rsqrt(ops.sum(ops.square(self.score_vector))))
        # The two forms are equal. The first has the cheaper gradient, and the second needs no reshape in TFLite.
        scores = ops.tensordot(hidden, vector, 1) if training else ops.sum(hidden * vector, axis=3)
        weights = ops.softmax(scores + memory.padding)
        return keras.tree.map_structure(lambda values: ops.matmul(weights, values), memory.values), weights

    def get_projections(self) -> list[Projection]:
        return [self.query, self.key]

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor) -> Tensor:
        return (previous_mask, previous_mask) if self.return_attention_scores else previous_mask

    def compute_output_shape(self, query_shape: Shape, value_shape: Shape) -> Shape | tuple[Shape, Shape]:
        context_shape = (*query_shape[:2], value_shape[2])
        return (context_shape, (*query_shape[:2], value_shape[1])) if self.return_attention_scores else context_shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"return_attention_scores": self.return_attention_scores}
