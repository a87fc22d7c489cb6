"""Translation with a `.tflite` file in the LiteRT interpreter, without TensorFlow."""

import ctypes
import math
import os
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from gnmt_tf.dependencies import suppress_startup_logs
from gnmt_tf.inference.backends.base import BackendHypothesis, search_batches, split_into_batches, to_hypotheses
from gnmt_tf.inference.backends.formats import SMOKE_TEST_SENTENCE, make_corruption_error
from gnmt_tf.inference.backends.tflite_file import SEARCH_SIZES, read_tflite_file

BATCH_CHARACTERS = 4800  # at beam_size=1
LARGE_FILE_BYTES = 40_000_000

SearchSizes = tuple[int, int]  # beam_size, n_best

_backends: WeakSet[LiteRTBackend] = WeakSet()


class LiteRTBackend:
    """Runs an in-memory copy of the file, which all its interpreters share, so later changes on disk have no effect.

    A small model runs batches in parallel in single-threaded interpreters, because its operators are too short to
    parallelize. A large one uses one multithreaded interpreter, because each interpreter packs its own weights.
    """

    def __init__(self, path: Path, threads: int) -> None:
        file = read_tflite_file(path)
        self.description: Mapping[str, Any] = file.description
        self.beam_size: int = SEARCH_SIZES.unpack(file.content[file.search_sizes_span])[0]
        self._path, self._content, self._search_sizes_span = path, file.content, file.search_sizes_span
        self._has_checksum = file.has_checksum
        self._worker_count, self._thread_count = (1, threads) if len(file.content) > LARGE_FILE_BYTES else (threads, 1)
        self._idle_runners: deque[tuple[SearchSizes, Any]] = deque()
        _backends.add(self)
        with suppress_startup_logs():
            runner = self._create_runner((self.beam_size, 1))
            self.input_bytes = int(runner.get_input_details()["text"]["shape"][1])
            self._idle_runners.append(((self.beam_size, 1), runner))
            if not file.has_checksum:
                (hypothesis,) = self._search_batch([SMOKE_TEST_SENTENCE], (self.beam_size, 1))
                if not math.isfinite(hypothesis.score):
                    raise make_corruption_error(path, "its scores are not finite")

    def search(self, sentences: Sequence[str], beam_size: int, n_best: int) -> list[BackendHypothesis]:
        batches, sizes = split_into_batches(sentences, BATCH_CHARACTERS // beam_size), (beam_size, n_best)
        return search_batches(lambda batch: self._search_batch(batch, sizes), batches, self._worker_count)

    def _search_batch(self, batch: Sequence[str], sizes: SearchSizes) -> list[BackendHypothesis]:
        text = np.array([sentence.encode() for sentence in batch], f"S{self.input_bytes}")
        runner = self._pop_idle_runner(sizes) or self._create_runner(sizes)
        try:
            outputs = runner(text=text.view(np.uint8).reshape(len(batch), self.input_bytes))
        except (ValueError, RuntimeError) as error:
            if self._has_checksum:
                raise
            raise make_corruption_error(self._path, error) from None
        self._idle_runners.append((sizes, runner))
        return to_hypotheses([row.tobytes().partition(b"\0")[0] for row in outputs["text"]], outputs)

    def _pop_idle_runner(self, sizes: SearchSizes) -> Any:
        """Return an idle runner for `sizes`, or None. Runners for other sizes are released on the way."""
        while True:
            try:
                runner_sizes, runner = self._idle_runners.pop()
            except IndexError:
                return None
            if runner_sizes == sizes:
                return runner

    def _create_runner(self, sizes: SearchSizes) -> Any:
        content, span = self._content, self._search_sizes_span
        if content[span] != SEARCH_SIZES.pack(*sizes):
            # The interpreter requires immutable bytes. The patched copy replaces the original, so only one is retained.
            view = memoryview(content)
            self._content = content = b"".join([view[: span.start], SEARCH_SIZES.pack(*sizes), view[span.stop :]])
            view.release()
        try:
            interpreter = Interpreter(model_content=content, num_threads=self._thread_count)
            interpreter.allocate_tensors()
            return interpreter.get_signature_runner("translate")
        except (ValueError, RuntimeError) as error:
            raise make_corruption_error(self._path, error) from None


def _abandon_inherited_runners() -> None:
    """A forked child lacks its interpreters' threads, so both using and destroying them would deadlock. Leak them."""
    for backend in _backends:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(backend._idle_runners))
        backend._idle_runners = deque()


if hasattr(os, "register_at_fork"):  # absent on Windows
    os.register_at_fork(after_in_child=_abandon_inherited_runners)
