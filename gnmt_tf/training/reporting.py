"""The progress bar and the TensorBoard logs."""

import secrets
import time
from collections import deque
from pathlib import Path
from statistics import fmean
from typing import Self

from rich import progress
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from gnmt_tf.console import console, log_message
from gnmt_tf.run_metadata import DevScore

LOG_INTERVAL_STEPS = 10
STATUS_INTERVAL_SECONDS = 30  # if standard error is not a terminal


class ProgressReporter:
    def __init__(self, log_directory: Path, pieces_per_step: float) -> None:
        # TensorBoard's `EventFileWriter` imports TensorFlow, and reports a full disk from another thread.
        log_directory.mkdir(exist_ok=True)
        path = log_directory / f"events.out.tfevents.{time.time():.0f}.{secrets.token_hex(4)}"
        self._writer = RecordWriter(path.open("wb"))
        self._writer.write(Event(wall_time=time.time(), file_version="brain.Event:2").SerializeToString())
        self._pieces_per_step = pieces_per_step
        self._recent_steps: deque[tuple[float, float]] = deque(maxlen=50)  # each step's seconds and loss
        self._last_status_time = time.monotonic()
        columns = progress.BarColumn(), progress.TextColumn("{task.description}", markup=False)
        self._bar = progress.Progress(
            *columns, console=console, transient=True, refresh_per_second=2, disable=not console.is_terminal
        )
        self._task = self._bar.add_task("starting", total=None)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()
        self._writer.close()

    def report_step(self, step: int, total_steps: int | None, seconds: float, loss: float, **scalars: float) -> None:
        is_first = not self._recent_steps
        self._recent_steps.append((seconds, loss))
        durations, losses = zip(*self._recent_steps, strict=True)
        step_seconds = fmean(durations[1:] or durations)  # the first step traces the graph
        mean_loss = fmean(losses)
        throughput = self._pieces_per_step / step_seconds
        status = f"step {step:,}" + (f" of {total_steps:,}" if total_steps else "") + f"  loss {mean_loss:.3f}"
        if not is_first:
            status += f"  {throughput:,.0f} pieces/s"
            if total_steps:
                minutes, remainder = divmod(round((total_steps - step) * step_seconds), 60)
                status += f"  {minutes}:{remainder:02} remaining"
        self._bar.update(self._task, description=status, completed=step, total=total_steps)
        if not console.is_terminal and (
            is_first or step == total_steps or time.monotonic() > self._last_status_time + STATUS_INTERVAL_SECONDS
        ):
            self._last_status_time = time.monotonic()
            log_message(status)
        if step % LOG_INTERVAL_STEPS == 0 or step == total_steps:
            self._write_scalars(step, "train", loss=mean_loss, pieces_per_second=throughput, **scalars)

    def report_validation(self, score: DevScore, seconds: float, *, is_saved: bool) -> None:
        suffix = " (saved)" if is_saved else ""
        log_message(f"step {score.step:,}  dev BLEU {score.bleu:.2f}{suffix}, validated in {seconds:.1f} s")
        self._write_scalars(score.step, "dev", bleu=score.bleu)

    def _write_scalars(self, step: int, group: str, **values: float) -> None:
        for name, value in values.items():
            event = Event(wall_time=time.time(), step=step, summary=scalar_pb(f"{group}/{name}", value))
            self._writer.write(event.SerializeToString())
        self._writer.flush()
