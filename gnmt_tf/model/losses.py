"""The cross-entropy of the clipped softmax [7, 13], computed without storing the logits' gradient."""

from collections.abc import Callable, Sequence

import keras
from keras import ops

from gnmt_tf.layers.cell import clip
from gnmt_tf.layers.projection import Projection, Tensor, flatten_batch_dims, matmul_in_dtype, read_variable

LOGIT_BOUND = 25.0  # γ


def compute_cross_entropy(
    decoder_output: Tensor,
    targets: Tensor,
    output_projection: Projection,
    smoothing: float,
    dtype: str,
    devices: Sequence[str] = (),
    consistency: float = 0.0,
) -> Tensor:
    """Return the label-smoothed loss of each of `targets` [pieces], from `decoder_output` [pieces, width].

    With `smoothing` ε it is `log Σ exp(logit) − (1 − ε) · target's logit − ε · mean logit`. The last two terms are
    linear in `decoder_output`, so only the first needs an array of [pieces, vocabulary]. The clip has a
    straight-through gradient. `dtype` is the matmul dtype. Each of `devices` computes one slice of the vocabulary.

    With `consistency`, rows 2i and 2i + 1 are an R-Drop pair: they differ only by dropout. The gradient then includes
    that of `consistency · KL(other row ‖ this row)`, with the other row held constant. The returned loss omits it.
    """
    kernel, bias = read_variable(output_projection.kernel), read_variable(output_projection.bias)
    target_logit = ops.sum(decoder_output * ops.take(kernel, targets, axis=0), axis=1) + ops.take(bias, targets)
    mean_logit = ops.sum(decoder_output * ops.mean(kernel, axis=0), axis=1) + ops.mean(bias)
    target_logit += ops.stop_gradient(clip(target_logit, LOGIT_BOUND) - target_logit)
    log_partition = (
        _compute_sharded_log_partition(decoder_output, kernel, bias, dtype, consistency, devices)
        if devices
        else _compute_log_partition(decoder_output, kernel, bias, dtype, consistency)
    )
    return log_partition - (1 - smoothing) * target_logit - smoothing * mean_logit


def _compute_sharded_log_partition(
    inputs: Tensor, kernel: Tensor, bias: Tensor, dtype: str, consistency: float, devices: Sequence[str]
) -> Tensor:
    offsets = [kernel.shape[0] * index // len(devices) for index in range(1, len(devices))]
    kernel_shards, bias_shards = ops.split(kernel, offsets), ops.split(bias, offsets)
    shard_results = []
    for device, kernel_shard, bias_shard in zip(devices, kernel_shards, bias_shards, strict=True):
        with keras.device(device):
            shard_results.append(_compute_log_partition(inputs, kernel_shard, bias_shard, dtype, consistency))
    return ops.logsumexp(ops.stack(shard_results), axis=0)


def _compute_log_partition(inputs: Tensor, kernel: Tensor, bias: Tensor, dtype: str, consistency: float) -> Tensor:
    @ops.custom_gradient
    def compute_value(inputs: Tensor, kernel: Tensor, bias: Tensor) -> tuple[Tensor, Callable[..., tuple[Tensor, ...]]]:
        logits = matmul_in_dtype(inputs, ops.transpose(kernel), dtype) + bias
        exponentials = ops.exp(clip(logits, LOGIT_BOUND))  # clipped logits cannot overflow, so subtract no maximum
        partition = ops.sum(exponentials, axis=1)

        def compute_gradient(upstream: Tensor) -> tuple[Tensor, ...]:
            # The logits' gradient is `row_scale * unscaled`.
            if dtype == "float16":  # the exponentials would overflow
                row_scale, unscaled = upstream, exponentials / ops.expand_dims(partition, 1)
            else:  # scaling the [pieces, width] operand of each matmul saves a pass over [pieces, vocabulary]
                row_scale, unscaled = upstream / partition, exponentials
            row_scale, unscaled = ops.expand_dims(row_scale, 1), ops.cast(unscaled, dtype)
            d_bias = ops.squeeze(matmul_in_dtype(ops.transpose(row_scale), unscaled, dtype), 0)
            # R-Drop adds consistency · (this row's − the other row's probabilities) to the logits' gradient. Both
            # matmuls are linear in it, so it is applied to their [pieces, width] arrays too. In the bias it cancels.
            d_inputs = _add_consistency_gradient(matmul_in_dtype(unscaled, kernel, dtype) * row_scale, consistency)
            scaled_inputs = _add_consistency_gradient(inputs, consistency) * row_scale
            return d_inputs, matmul_in_dtype(ops.transpose(unscaled), scaled_inputs, dtype), d_bias

        return ops.log(partition), compute_gradient

    return compute_value(inputs, kernel, bias)


def _add_consistency_gradient(rows: Tensor, weight: float) -> Tensor:
    """Add to each row `weight` times its difference from the other row of its R-Drop pair."""
    if not weight:
        return rows
    pairs = ops.reshape(rows, (-1, 2, rows.shape[-1]))
    return flatten_batch_dims(pairs + weight * (pairs - ops.flip(pairs, 1)))
