"""The maximum-likelihood objective, which also defines the interface of all objectives."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from gnmt_tf.layers.projection import Tensor
from gnmt_tf.model.gnmt import GNMT


class RunProgress(NamedTuple):
    """Integer scalars."""

    step: Tensor
    total_steps: Tensor = 0  # 0 while the run length is unknown


class LikelihoodObjective:
    """The cross-entropy of the references [7]."""

    def __init__(self, model: GNMT) -> None:
        self.model = model

    def compute_loss_sum(self, source: Tensor, target: Tensor, progress: RunProgress) -> tuple[Tensor, Tensor]:
        """Return the summed loss of one micro-batch, and the number of its target pieces."""
        return self.model.compute_loss_sum(source, target, training=True)

    @contextmanager
    def use_final_weights(self) -> Iterator[None]:
        """Within the block, the model has the weights that are to be validated and saved."""
        yield
