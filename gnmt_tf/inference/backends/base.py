"""The interface that `Translator` requires of a run, a SavedModel or a `.tflite` file."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol

import numpy as np

# A row has a minimum cost: even a short sentence has a beam and a shortlist, and large buffers fragment the heap.
MIN_ROW_CHARACTERS = 72


class Hypothesis(NamedTuple):
    text: str
    score: float  # log probability, with the length and coverage penalties
    truncated: bool  # whether it reached the length limit


class BackendHypothesis(NamedTuple):
    """A hypothesis as a backend returns it."""

    text: str
    score: float
    truncated: bool
    attended: np.ndarray | None  # a source byte offset for each output byte; None if the export lacks that output


class Backend(Protocol):
    beam_size: int  # the model's default
    description: Mapping[str, Any]  # the model's stored metadata

    def search(self, sentences: Sequence[str], beam_size: int, n_best: int) -> list[BackendHypothesis]:
        """Return `n_best` consecutive hypotheses for each of `sentences`, which fit the input and ascend in length."""


def to_hypotheses(texts: Sequence[bytes], outputs: Mapping[str, np.ndarray]) -> list[BackendHypothesis]:
    """Convert a batch's outputs. Each row of `attended` is copied, so that its padding can be freed."""
    attended = outputs.get("attended")
    rows = zip(texts, outputs["score"].tolist(), outputs["truncated"].astype(bool).tolist(), strict=True)
    return [
        BackendHypothesis(
            text.decode(errors="replace"),
            score,
            is_truncated,
            None if attended is None else attended[row_index, : len(text)].copy(),
        )
        for row_index, (text, score, is_truncated) in enumerate(rows)
    ]


def split_into_batches(sentences: Sequence[str], max_characters: int) -> list[Sequence[str]]:
    """Split `sentences`, which ascend in length, into batches of about `max_characters`, including padding."""
    batches, start = [], 0
    for end, sentence in enumerate(sentences):
        if end > start and (end - start + 1) * max(len(sentence) + 8, MIN_ROW_CHARACTERS) > max_characters:
            batches.append(sentences[start:end])
            start = end
    return [*batches, sentences[start:]] if sentences else []


def search_batches(
    search_batch: Callable[[Sequence[str]], list[BackendHypothesis]],
    batches: Sequence[Sequence[str]],
    worker_count: int,
) -> list[BackendHypothesis]:
    """Concatenate the results of `batches`, which ascend in length. Up to `worker_count` run at a time."""
    if len(batches) == 1:
        return search_batch(batches[0])
    with ThreadPoolExecutor(worker_count) as pool:
        # Starting with the longest sentences balances the workers' load.
        results = list(pool.map(search_batch, reversed(batches)))
    return [hypothesis for result in reversed(results) for hypothesis in result]
