"""Measure the memory read bandwidth of all cores, which bounds a model whose weights exceed the CPU caches."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from measurement import format_median_and_range

BUFFER_BYTES = 2**30
ROUND_COUNT = 9


def main() -> None:
    chunks = np.array_split(np.ones(BUFFER_BYTES, np.uint8), os.cpu_count() or 1)
    bandwidths = []
    with ThreadPoolExecutor(len(chunks)) as pool:
        for _ in range(ROUND_COUNT):
            start_time = time.perf_counter()
            list(pool.map(np.max, chunks))
            bandwidths.append(BUFFER_BYTES / (time.perf_counter() - start_time) / 1e9)
    print(format_median_and_range(bandwidths, digits=0), "GB/s")


if __name__ == "__main__":
    main()
