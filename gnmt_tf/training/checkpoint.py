"""The checkpoint: one file with all the state that an exact resume requires."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from gnmt_tf.errors import FileError
from gnmt_tf.files import write_atomically
from gnmt_tf.run_directory import PARSE_ERRORS, RunDirectory

INITIAL_LOSS_SCALE = 256.0  # small, because the loss is summed over pieces


class Assignable(Protocol):
    def assign(self, value: np.ndarray, /) -> object: ...


@dataclass
class TrainingState:
    step: int = 0
    loss_scale: float = INITIAL_LOSS_SCALE  # for float16
    run_id: str | None = None


def save_checkpoint(path: Path, arrays: Sequence[np.ndarray], state: TrainingState) -> None:
    stored = {"step": state.step, "loss_scale": state.loss_scale, "run_id": state.run_id}
    with write_atomically(path) as temporary_path:
        np.savez(temporary_path, *arrays, progress=json.dumps(stored))


def load_training_state(path: Path) -> TrainingState:
    """Return the state in the checkpoint at `path`, or the initial state if there is no such file."""
    if not path.exists():
        return TrainingState()
    with _open_checkpoint(path) as arrays:
        stored = json.loads(arrays["progress"].item())
        state = TrainingState(stored["step"], stored.get("loss_scale", INITIAL_LOSS_SCALE), stored.get("run_id"))
        if not isinstance(state.step, int) or state.step < 0 or not state.loss_scale > 0:
            raise ValueError(f"invalid progress {stored}")
        return state


def restore_checkpoint(path: Path, variables: Sequence[Assignable]) -> None:
    with _open_checkpoint(path) as arrays:
        for index, variable in enumerate(variables):
            variable.assign(arrays[f"arr_{index}"])


def make_checkpoint_error(path: Path, problem: str) -> FileError:
    """Return the error for an unusable checkpoint, with the remedy that the run's other files allow."""
    has_model = RunDirectory(path.parent).model_path.exists()
    remedy = f"continue from the best model with --init-from {path.parent} and" if has_model else "start again with"
    return FileError(f"{path} {problem}. Restore it from a backup, or {remedy} another --output.")


@contextmanager
def _open_checkpoint(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        try:
            with np.load(file) as arrays:
                yield arrays
        except PARSE_ERRORS:
            raise make_checkpoint_error(path, "is corrupt or belongs to another run") from None
