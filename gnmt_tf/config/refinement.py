"""The `refinement` settings."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from gnmt_tf.config.section import Section
from gnmt_tf.errors import UserError

# Sampling runs in inference mode. With dropout or δ > 1, the gradient would belong to a different policy.
REQUIRED_SETTINGS = {"refinement.enabled": True, "model.dropout": 0.0, "training.initial_delta": 1.0}


class RefinementSettings(Section):
    enabled: bool = False
    """Train on the expected GLEU of sampled translations. `gnmt refine` sets this, and the settings it requires."""
    samples: int = Field(15, ge=2, le=256)
    """Translations sampled for each sentence. Their mean reward is the baseline."""
    likelihood_weight: float = Field(0.017, ge=0, le=100)
    """The weight of the reference's log probability relative to the expected GLEU."""


def check_refinable(values: Mapping[str, Any]) -> None:
    """Raise `UserError` unless `values`, by dotted key, include `REQUIRED_SETTINGS`."""
    for key, expected in REQUIRED_SETTINGS.items():
        if values[key] != expected:
            raise UserError(f"Refinement requires {key}={expected}, not {values[key]}. `gnmt refine` defaults to it.")
