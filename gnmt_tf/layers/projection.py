"""The layer that owns every weight matrix, so that quantization and pruning have one class to replace."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import MappingProxyType
from typing import Any

import keras
from keras import ops

Tensor = Any  # a tensor of the active Keras backend
Shape = tuple[int | None, ...]

_replacements: ContextVar[Mapping[Any, Any]] = ContextVar("replacements", default=MappingProxyType({}))


def get_state_dtype(matmul_dtype: str) -> str:
    """Return the dtype of states, sums and activations: at least float32, for any `matmul_dtype`."""
    return "float64" if matmul_dtype == "float64" else "float32"


def matmul_in_dtype(left: Tensor, right: Tensor, dtype: str) -> Tensor:
    """Multiply two matrices in `dtype`, and return the result in `get_state_dtype(dtype)`."""
    return ops.cast(ops.matmul(ops.cast(left, dtype), ops.cast(right, dtype)), get_state_dtype(dtype))


def read_variable(weight: Tensor) -> Tensor:
    """Return `weight` as a tensor, as a custom gradient requires. `convert_to_tensor` keeps a `tf.Variable` as is."""
    return ops.reshape(weight, weight.shape)


def flatten_batch_dims(inputs: Tensor) -> Tensor:
    """Reshape [..., width] to [rows, width]."""
    return ops.reshape(inputs, (-1, inputs.shape[-1]))


class LinearMap:
    """`inputs · kernelᵀ + bias`. The kernel has one row for each output, so it also serves as an embedding table."""

    kernel: Tensor  # [outputs, inputs]
    bias: Tensor  # [outputs], or None
    product_dtype = "float32"  # the matmul dtype in training
    compute_dtype = "float32"  # the matmul dtype at inference

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        return _apply_affine(inputs, self.kernel, self.bias, self.product_dtype if training else self.compute_dtype)

    def gather_rows(self, ids: Tensor) -> Tensor:
        return ops.take(self.kernel, ids, axis=0)

    def gather_stored_rows(self, ids: Tensor) -> tuple[Tensor, ...]:
        """Return the rows `ids` in their stored dtype, followed by their scales if that is int8."""
        return (self.gather_rows(ids),)

    def restrict_outputs(self, ids: Tensor) -> Callable[[Tensor], Tensor]:
        """Return the map that computes only the outputs with the indices `ids`."""
        kernel, bias = self.gather_rows(ids), None if self.bias is None else ops.take(self.bias, ids)
        return lambda inputs: _apply_affine(inputs, kernel, bias, self.compute_dtype)


def _apply_affine(inputs: Tensor, kernel: Tensor, bias: Tensor, dtype: str) -> Tensor:
    outputs = matmul_in_dtype(flatten_batch_dims(inputs), ops.transpose(kernel), dtype)
    outputs = ops.reshape(outputs, (*ops.shape(inputs)[:-1], outputs.shape[-1]))
    # After the reshape, TensorFlow does not fuse the bias. The fused oneDNN kernel reorders its weights on every call.
    return outputs if bias is None else outputs + ops.cast(bias, get_state_dtype(dtype))


class Projection(keras.layers.Layer, LinearMap):
    """A `LinearMap` that owns its weights. Inside `replace_projections` it delegates to its replacement.

    Args:
        units: The size of the output's last axis.
        kernel_initializer: An initializer for a kernel of shape [inputs, units], as in `keras.layers.Dense`. None is
            LeCun uniform.
        bias_initializer: The initializer of the bias, or None for no bias.
        product_dtype: The matmul dtype in training. None is the policy's compute dtype.
    """

    def __init__(
        self,
        units: int,
        *,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        product_dtype: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        self.units = units
        self.product_dtype = product_dtype or self.compute_dtype
        self.supports_masking = True
        self._kernel_initializer = _make_kernel_initializer(kernel_initializer)
        self._bias_initializer = bias_initializer

    def build(self, input_shape: Shape) -> None:
        self._kernel = self.add_weight(
            shape=(self.units, input_shape[-1]), initializer=self._kernel_initializer, autocast=False, name="kernel"
        )
        self._bias = None
        if self._bias_initializer is not None:
            self._bias = self.add_weight(
                shape=(self.units,), initializer=self._bias_initializer, autocast=False, name="bias"
            )

    @property
    def kernel(self) -> Tensor:
        return self._kernel if self._replacement is None else self._replacement.kernel

    @property
    def bias(self) -> Tensor:
        return self._bias if self._replacement is None else self._replacement.bias

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if self._replacement is None:
            return LinearMap.call(self, inputs, training)
        return self._replacement(inputs, training=training)

    def gather_rows(self, ids: Tensor) -> Tensor:
        return self._get_linear_map().gather_rows(ids)

    def gather_stored_rows(self, ids: Tensor) -> tuple[Tensor, ...]:
        return self._get_linear_map().gather_stored_rows(ids)

    def restrict_outputs(self, ids: Tensor) -> Callable[[Tensor], Tensor]:
        return self._get_linear_map().restrict_outputs(ids)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], self.units)

    def _get_linear_map(self) -> Any:
        return super() if self._replacement is None else self._replacement

    @property
    def _replacement(self) -> Any:
        return _replacements.get().get(self)


class ProjectionOwner(keras.layers.Layer):
    """A layer of `units` whose projections share its `kernel_initializer`, `product_dtype` and dtype policy."""

    def __init__(self, units: int, kernel_initializer: Any, product_dtype: str | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not isinstance(units, int) or units < 1:
            raise ValueError(f"`units` must be a positive integer. Received: units={units!r}")
        self.units = units
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.product_dtype = product_dtype

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "units": self.units,
            "kernel_initializer": keras.saving.serialize_keras_object(self.kernel_initializer),
            "product_dtype": self.product_dtype,
        }

    def _create_projection(self, units: int, name: str, bias_initializer: Any = None) -> Projection:
        return Projection(
            units,
            kernel_initializer=self.kernel_initializer,
            bias_initializer=bias_initializer,
            product_dtype=self.product_dtype,
            dtype=self.dtype_policy,
            trainable=self.trainable,
            name=name,
        )


def _make_kernel_initializer(identifier: Any) -> Callable[..., Tensor]:
    """Return an initializer for a kernel that is stored as [outputs, inputs], the transpose of Keras's layout."""
    if identifier is None:
        return keras.initializers.VarianceScaling(mode="fan_out", distribution="uniform")
    initializer = keras.initializers.get(identifier)
    if isinstance(initializer, keras.Initializer):  # a shared instance would give all kernels the same values
        initializer = initializer.from_config(initializer.get_config())
    return lambda shape, dtype=None: ops.transpose(initializer(shape[::-1], dtype=dtype))


@contextmanager
def replace_projections(models: Iterable[Any], replace: Callable[[Projection], Any]) -> Iterator[None]:
    """Make each projection of `models` delegate to `replace(projection)`, within the block and in this thread only.

    `replace` is called once for each projection, on entry, and must read the weights that it needs at that time. Its
    result implements `__call__(inputs, training)` and the members of `LinearMap` that the block uses. In a nested
    block, `replace` reads the outer replacement's weights.
    """
    projections = dict.fromkeys(projection for model in models for projection in model.get_projections())
    token = _replacements.set(
        {**_replacements.get(), **{projection: replace(projection) for projection in projections}}
    )
    try:
        yield
    finally:
        _replacements.reset(token)
