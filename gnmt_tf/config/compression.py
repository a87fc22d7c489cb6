"""The `compression` settings."""

from typing import Literal

from pydantic import Field

from gnmt_tf.config.section import Section


class CompressionSettings(Section):
    precision: Literal["float32", "int8", "int4"] = "float32"
    """Quantization-aware training: quantize each matrix as an export of this precision does, also in `model.keras`."""
    sparsity: float = Field(0.0, ge=0, le=0.99)
    """The fraction of each matrix that magnitude pruning sets to zero."""
    pruning_steps: int = Field(1000, ge=1)
    """Steps over which pruning reaches `sparsity`; at most half of the run."""

    @property
    def enabled(self) -> bool:
        return self.precision != "float32" or self.sparsity > 0
