"""A scan over the time axis that copies nothing from the device to the host.

On TensorFlow, `keras.ops.scan` keeps its carry and inputs in device-side lists. A time index in either is copied from
the GPU to the host at every step, and scanning several arrays instead fails if their length is dynamic (Keras 3.16).
So that backend uses a loop counter, which stays on the host, and this is the layers' only backend-specific module.
"""

from collections.abc import Callable

import keras
from keras import ops

from gnmt_tf.layers.projection import Tensor

Tensors = tuple[Tensor, ...]
Step = Callable[[Tensors, Tensors], tuple[Tensors, Tensors]]  # carry, one step of each input -> carry, outputs

BLOCK_SIZE = 8


def scan_time_axis(step: Step, carry: Tensors, inputs: Tensors, output_like: Tensors, reverse: bool = False) -> Tensors:
    """Apply `step` along axis 0 of `inputs`, and return its stacked outputs.

    `output_like` has the shapes and dtypes of one step's outputs.
    """
    if keras.backend.backend() != "tensorflow":
        return ops.scan(step, carry, inputs, reverse=reverse)[1]
    import tensorflow as tf

    step_count = tf.shape(inputs[0])[0]

    def run_step(count: Tensor, carry: Tensors, arrays: Tensors) -> tuple[Tensor, Tensors, Tensors]:
        time = step_count - 1 - count if reverse else count
        carry, outputs = step(carry, tuple(sequence[time] for sequence in inputs))
        return count + 1, carry, tuple(array.write(time, output) for array, output in zip(arrays, outputs, strict=True))

    arrays = tuple(tf.TensorArray(output.dtype, step_count, element_shape=output.shape) for output in output_like)
    *_, arrays = tf.while_loop(
        lambda count, *_: count < step_count, run_step, (0, carry, arrays), parallel_iterations=1
    )
    return tuple(
        tf.ensure_shape(array.stack(), [inputs[0].shape[0], *output.shape])
        for array, output in zip(arrays, output_like, strict=True)
    )


def scan_into_queue(
    step: Callable[[Tensors, Tensor], Tensors], carry: Tensors, inputs: Tensor, queue: Tensor
) -> Tensor:
    """Apply `step` along axis 0 of `inputs` on TensorFlow, and return the first carry of every step.

    TFLite cannot convert a `TensorArray`, so the outputs pass through `queue`, which has the shape of the result.
    An append copies the whole queue, so it takes BLOCK_SIZE steps at a time, which a short queue collects.
    """
    import tensorflow as tf

    step_count = tf.shape(inputs)[0]

    def run_step(time: Tensor, block: Tensor, carry: Tensors) -> tuple[Tensor, Tensor, Tensors]:
        carry = step(carry, tf.gather(inputs, time))
        return time + 1, tf.concat([block[1:], tf.expand_dims(carry[0], 0)], 0), carry

    def run_block(time: Tensor, queue: Tensor, carry: Tensors) -> tuple[Tensor, Tensor, Tensors]:
        # Only the first block can be incomplete, and its unused rows leave the queue with the last block.
        end = time + 1 + (step_count - 1 - time) % BLOCK_SIZE
        block = tf.stack([carry[0]] * BLOCK_SIZE)
        time, block, carry = tf.while_loop(lambda time, *_: time < end, run_step, (time, block, carry))
        return time, tf.ensure_shape(tf.concat([queue, block], 0)[BLOCK_SIZE:], queue.shape), carry

    return tf.while_loop(lambda time, *_: time < step_count, run_block, (0, queue, carry))[1]
