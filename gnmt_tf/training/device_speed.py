"""Measuring the speed of the device that trains. Import this after the backend has configured its devices."""

import time

import keras

from gnmt_tf.model.precision import select_matmul_dtype

MIN_SIZE, MAX_SIZE = 256, 8192
MIN_DURATION_SECONDS = 0.02  # a shorter matmul measures the dispatch overhead
REPETITION_COUNT = 4


def measure_matmul_flops(product_dtype: str) -> float:
    """Return the operations per second of a square matmul in `product_dtype`, on one device."""
    dtype = select_matmul_dtype() if product_dtype == "auto" else product_dtype
    size = MIN_SIZE
    while (seconds := _time_matmul(size, dtype)) < MIN_DURATION_SECONDS and size < MAX_SIZE:
        size *= 2
    return 2 * size**3 / seconds


def _time_matmul(size: int, dtype: str) -> float:
    matrix, durations = keras.ops.ones((size, size), dtype), []
    for _ in range(REPETITION_COUNT):
        start_time = time.perf_counter()
        float(keras.ops.matmul(matrix, matrix)[0, 0])  # synchronizes with the device
        durations.append(time.perf_counter() - start_time)
    return min(durations)
