"""Converting `training.max_minutes` to a step count, by timing the first steps."""

import time

from gnmt_tf.config import TrainingSettings

VALIDATION_TIME_FRACTION = 0.06  # reserved for validation and checkpoints
MAX_TIMING_FRACTION = 0.1  # of the budget


class StepBudget:
    def __init__(
        self, settings: TrainingSettings, minutes: float, start_time: float, max_pending_steps: int = 0
    ) -> None:
        """`start_time` is on the monotonic clock. The first `max_pending_steps` steps only fill a queue."""
        self._untimed_step_count = 1 + max_pending_steps  # the first step traces the graph
        self._settings = settings
        self._deadline = start_time + 60 * minutes
        self._max_timing_seconds = MAX_TIMING_FRACTION * 60 * minutes
        self._durations: list[float] = []

    def record_step(self, step: int, seconds: float) -> int | None:
        """Record that `step` took `seconds`. Return the run's step count once enough steps have been timed."""
        self._durations.append(seconds)
        durations = self._durations[self._untimed_step_count :]
        if step == self._settings.max_steps:
            return step
        is_warming_up = len(durations) + 1 < self._settings.warmup_steps
        if not durations or (is_warming_up and sum(durations) < self._max_timing_seconds):
            return None
        durations = durations[len(durations) // 2 :]  # the first half includes kernel setup for new shapes
        remaining_seconds = max(self._deadline - time.monotonic(), 0) * (1 - VALIDATION_TIME_FRACTION)
        total_steps = step + int(remaining_seconds * len(durations) / sum(durations))
        return min(total_steps, self._settings.max_steps or total_steps)
