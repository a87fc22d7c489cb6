"""The `model` settings."""

from typing import Literal, Self

from pydantic import Field, model_validator

from gnmt_tf.config.section import Section


class ModelSettings(Section):
    width: int = Field(256, ge=2, le=8192, multiple_of=2)
    """Units in each LSTM layer, and the size of an embedding."""
    encoder_layers: int = Field(3, ge=2, le=32)
    """Encoder layers, counting the bidirectional one as one."""
    decoder_layers: int = Field(2, ge=2, le=32)
    """Decoder layers. The first one's output is the attention query, and the others receive the context vector."""
    attention_width: int = Field(64, ge=1, le=8192)
    """Units in the attention's hidden layer. The paper has 1024."""
    residuals_from: int | None = Field(2, ge=2)
    """The lowest layer, counted from 1, that adds its input to its output; null for none. The paper has 3."""
    wide_bidirectional: bool = False
    """Give each direction of the first layer the full width, as the paper does, instead of half."""
    query_previous_step: bool = False
    """Use the previous step's output as the attention query, as the paper does, instead of the current step's."""
    context_to_softmax: bool = True
    """Add a projection of the context vector to the softmax's input. The paper does not."""
    share_embeddings: bool = True
    """Tie the source embedding, the target embedding and the output projection. The paper does not."""
    init_range: float | None = Field(None, gt=0, le=1)
    """Initialize all weights uniformly in ± this value; null scales each matrix by its fan-in. The paper has 0.04."""
    dropout: float = Field(0.2, ge=0, lt=1)
    """The dropout rate of each layer's inputs."""
    label_smoothing: float = Field(0.1, ge=0, lt=1)
    """The probability mass that the loss distributes uniformly over the vocabulary. The paper has 0."""
    consistency: float = Field(0.0, ge=0, le=10)
    """The weight of the R-Drop loss: the KL divergence between two forward passes with different dropout masks."""
    product_dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """Mixed precision: the dtype of matmuls in training. `auto` is bfloat16 where the device supports it."""

    @model_validator(mode="after")
    def _validate_residual_width(self) -> Self:
        if self.wide_bidirectional and self.residuals_from == 2:
            raise ValueError("wide_bidirectional doubles the second layer's input, so set residuals_from to 3 or more")
        return self
