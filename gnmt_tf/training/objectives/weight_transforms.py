"""Training a model on kernels that are a differentiable function of its stored kernels."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from gnmt_tf.layers.projection import LinearMap, Projection, Tensor, read_variable, replace_projections
from gnmt_tf.model.gnmt import GNMT


class _TransformedProjection(LinearMap):
    def __init__(self, projection: Projection, transform: Callable[[Tensor], Tensor]) -> None:
        self.kernel = transform(read_variable(projection.kernel))
        self.bias = None if projection.bias is None else read_variable(projection.bias)
        self.product_dtype = projection.product_dtype

    def __call__(self, inputs: Tensor, training: bool = False) -> Tensor:
        return self.call(inputs, training=True)  # sampling is part of training, so it uses the same matmul dtype


def transform_kernels(
    model: GNMT, transform: Callable[[Tensor], Tensor] = lambda kernel: kernel
) -> AbstractContextManager[None]:
    """Make `model` use `transform(kernel)` for each kernel within the block. Gradients flow through `transform`.

    Each kernel is read once, so a loop neither fetches it from a parameter server at every step nor sees it change.
    """
    return replace_projections([model], lambda projection: _TransformedProjection(projection, transform))
