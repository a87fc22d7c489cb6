"""Compare a `model.fit` step with the same architecture and batches on PyTorch's fused `nn.LSTM`.

Without --corpus, the batches are random sentences of 32 pieces. With KERAS_BACKEND=jax, TensorFlow is not imported.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import gnmt_tf

import keras
import numpy as np
from baseline_process import BaselineProcess
from measurement import format_time_ratio, run_interleaved

from gnmt_tf.config import Settings, load_settings
from gnmt_tf.data.batching import Batch, Batcher, segment_pairs
from gnmt_tf.training.backends.update_rule import ADAM_BETA_2, MAX_GRADIENT_NORM
from gnmt_tf.training.device_speed import measure_matmul_flops

RANDOM_SENTENCE_LENGTH = 32


def load_batches(corpus_paths: list[Path] | None, settings: Settings, batch_count: int) -> list[Batch]:
    vocabulary_size, batch_pieces = settings.text.vocabulary_size, settings.training.batch_pieces
    if not corpus_paths:
        shape = batch_count, 2, batch_pieces // RANDOM_SENTENCE_LENGTH, RANDOM_SENTENCE_LENGTH
        ids = np.random.default_rng(0).integers(1, vocabulary_size, shape, np.int32)
        return [(source, target) for source, target in ids]
    pairs = gnmt_tf.read_pairs(corpus_paths[0], corpus_paths[1])
    encoded_pairs = segment_pairs(pairs, gnmt_tf.Vocabulary.learn(pairs, vocabulary_size), settings.text.max_pieces)
    return list(islice(Batcher(batch_pieces).iter_batches(encoded_pairs, settings.training.seed), batch_count))


def count_model_flops(model: gnmt_tf.GNMT, batches: list[Batch]) -> float:
    """Count 6 operations per weight and piece, forward and backward. Padding and the optimizer are excluded."""
    source_piece_count = sum(np.count_nonzero(source) for source, _ in batches)
    target_piece_count = sum(np.count_nonzero(target) for _, target in batches)
    target_weight_count = model.decoder.count_params() + np.prod(model.output_projection.kernel.shape)
    return 6.0 * (source_piece_count * model.encoder.count_params() + target_piece_count * target_weight_count)


class StepTimer(keras.callbacks.Callback):
    def __init__(self, batches: list[Batch]) -> None:
        super().__init__()
        self._batches = batches
        self._timestamps: list[float] = []

    def time_epoch(self, model: keras.Model) -> float:
        """Return the seconds for one step per batch. An extra first step, untimed, starts the input pipeline."""
        data = ((batch,) for batch in cycle(self._batches))
        model.fit(data, steps_per_epoch=len(self._batches) + 1, shuffle=False, verbose=0, callbacks=[self])
        start_time, end_time = self._timestamps[-2:]
        return end_time - start_time

    def on_train_batch_end(self, batch: int, logs: dict) -> None:
        if batch in (0, len(self._batches)):
            float(logs["loss"])  # synchronizes with the device
            self._timestamps.append(time.perf_counter())


def create_model(settings: Settings) -> gnmt_tf.GNMT:
    model = gnmt_tf.GNMT(settings.text.vocabulary_size, **settings.model.model_dump())
    optimizer = keras.optimizers.AdamW(1e-4, beta_2=ADAM_BETA_2, global_clipnorm=MAX_GRADIENT_NORM)
    model.compile(optimizer=optimizer, jit_compile=keras.backend.backend() == "jax")
    return model


def select_thread_count(peer: BaselineProcess) -> int:
    def measure_duration(thread_count: int) -> float:
        return min(peer.time_job(thread_count=thread_count, dtype="float32") for _ in range(2))

    return min({1, os.cpu_count() or 1}, key=measure_duration)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", nargs="?")
    parser.add_argument("--corpus", type=Path, nargs=2, metavar=("SOURCE", "TARGET"))
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--peer-python", type=Path, required=True, help="the Python of the peers' environment")
    parser.add_argument("--batches", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    settings = load_settings(arguments.config, arguments.set)
    batches = load_batches(arguments.corpus, settings, arguments.batches)
    model = create_model(settings)

    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, *(ids for batch in batches for ids in batch))
        setup = {
            "vocabulary_size": settings.text.vocabulary_size,
            "model_settings": settings.model.model_dump(),
            "batches_path": file.name,
        }
        with BaselineProcess(arguments.peer_python, "torch_step.py", setup) as peer:
            thread_count = select_thread_count(peer)
            systems: dict[str, Callable[[], float]] = {"gnmt": partial(StepTimer(batches).time_epoch, model)}
            for dtype in dict.fromkeys(["float32", model.output_projection.product_dtype]):
                name = f"PyTorch, {dtype}, {thread_count} threads"
                systems[name] = partial(peer.time_job, thread_count=thread_count, dtype=dtype)
            run_interleaved(systems, round_count=1)  # warm-up
            durations = run_interleaved(systems, arguments.rounds)

    dtype, flop_count = model.output_projection.product_dtype, count_model_flops(model, batches)
    peak_flops = measure_matmul_flops(dtype)
    piece_count = sum(np.count_nonzero(ids) for batch in batches for ids in batch)
    print(f"{model.count_params():,} weights. Peak {dtype} matmul throughput: {peak_flops / 1e9:,.0f} GFLOPS.")
    for name, round_durations in durations.items():
        seconds = statistics.median(round_durations)
        print(
            f"{name}: {1e3 * seconds / len(batches):.1f} ms per step, "
            f"time ratio {format_time_ratio(round_durations, durations['gnmt'])}, "
            f"{piece_count / seconds:,.0f} source and target pieces/s, {flop_count / seconds / peak_flops:.0%} of peak"
        )


if __name__ == "__main__":
    main()
