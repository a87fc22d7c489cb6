"""The training loop: schedules, validation, checkpoints and early stopping."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from gnmt_tf.config import Settings
from gnmt_tf.console import log_message
from gnmt_tf.errors import UserError
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.run_metadata import DevScore, select_best_score
from gnmt_tf.training.backends.base import Batch, TrainingBackend
from gnmt_tf.training.checkpoint import TrainingState, save_checkpoint
from gnmt_tf.training.outcome import find_reached_limits
from gnmt_tf.training.reporting import ProgressReporter
from gnmt_tf.training.schedules import compute_step_parameters
from gnmt_tf.training.time_budget import StepBudget

MIN_CHECKPOINT_INTERVAL_SECONDS = 60
MAX_CHECKPOINT_TIME_FRACTION = 0.02  # lengthens the interval for a model that is slow to save
LOSS_SCALE_STEPS = 1000  # float16's loss scale doubles at this interval, and halves when a gradient overflows
MIN_LOSS_SCALE = 2.0**-14


@dataclass
class Trainer:
    """A validation writes the checkpoint, then the model, then the score.

    A process that is killed in between leaves a checkpoint without its score, so the resumed run validates it again.
    """

    run: RunDirectory
    backend: TrainingBackend
    state: TrainingState
    compute_dev_bleu: Callable[[], float]
    reporter: ProgressReporter
    budget: StepBudget | None  # determines `total_steps` if the run has none yet
    min_dev_interval: int  # in steps

    def __post_init__(self) -> None:
        self._metadata = self.run.load_metadata()
        self._model_score = self.run.load_model_score()
        self._next_checkpoint_time = time.monotonic() + MIN_CHECKPOINT_INTERVAL_SECONDS
        self._checkpoint_step = self.state.step

    @property
    def _settings(self) -> Settings:
        return self._metadata.settings

    def train(self, *, validate_initial_weights: bool = False) -> None:
        """Train until the run reaches a limit or is interrupted."""
        is_due = self._is_validation_due() if self.state.step else validate_initial_weights
        if is_due and not self._has_dev_score():
            self._validate(record_score=True)
        elif self._metadata.dev_scores and not self.run.model_path.exists():
            log_message(f"Recreating {self.run.model_path} from the weights of step {self.state.step:,}.")
            self._validate(record_score=False)

        batches = None
        while not (find_reached_limits(self._metadata, self.state.step) or self.backend.interrupt.is_set):
            batches = batches or self.backend.iter_batches(self.state.step)
            self._run_step(batches)
            is_due = self._is_validation_due()
            if is_due or time.monotonic() > self._next_checkpoint_time:
                self._save_checkpoint()
            if is_due:
                self._validate(record_score=not self._has_dev_score())
        if self.state.step != self._checkpoint_step:
            self._save_checkpoint()

    def _validate(self, *, record_score: bool) -> None:
        start_time, step = time.monotonic(), self.state.step
        with self.backend.use_final_weights():
            score = DevScore(step, self.compute_dev_bleu())
            is_best = not self._model_score or select_best_score([self._model_score, score]) is score
            if is_best:
                with self.run.replace_model(score) as temporary_path:
                    self.backend.save_model(temporary_path)
                self._model_score = score
        if record_score:
            self._metadata = self.run.update_metadata(dev_scores=sorted([*self._metadata.dev_scores, score]))
        self.reporter.report_validation(score, time.monotonic() - start_time, is_saved=is_best)

    def _run_step(self, batches: Iterator[Batch]) -> None:
        start_time, training = time.monotonic(), self._settings.training
        parameters = compute_step_parameters(self.state.step, self._metadata.total_steps, training)
        if use_loss_scale := self._settings.model.product_dtype == "float16":
            parameters = parameters._replace(loss_scale=self.state.loss_scale)
        loss, gradient_norm = self.backend.train_step(next(batches), parameters)
        seconds, step = time.monotonic() - start_time, self.state.step + 1
        if not math.isfinite(loss):
            raise _make_divergence_error(f"The loss became {loss} at step {step:,}.")
        if math.isfinite(gradient_norm):
            if use_loss_scale and step % LOSS_SCALE_STEPS == 0:
                self.state.loss_scale *= 2
        elif use_loss_scale and self.state.loss_scale > MIN_LOSS_SCALE:
            self.state.loss_scale /= 2
        else:
            raise _make_divergence_error(f"The gradient became {gradient_norm} at step {step:,}.")
        self.state.step = step
        if self.budget and not self._metadata.total_steps and (total_steps := self.budget.record_step(step, seconds)):
            self._metadata = self.run.update_metadata(total_steps=total_steps)
            log_message(f"{training.max_minutes:g} minutes allow {total_steps:,} steps.")
        scalars = {"learning_rate": parameters.learning_rate, "delta": parameters.delta, "gradient_norm": gradient_norm}
        self.reporter.report_step(step, self._metadata.total_steps, seconds, loss, **scalars)

    def _save_checkpoint(self) -> None:
        self.backend.wait_for_pending_steps()
        start_time = time.monotonic()
        save_checkpoint(self.run.checkpoint_path, self.backend.get_variables(), self.state)
        interval = (time.monotonic() - start_time) / MAX_CHECKPOINT_TIME_FRACTION
        self._next_checkpoint_time = time.monotonic() + max(interval, MIN_CHECKPOINT_INTERVAL_SECONDS)
        self._checkpoint_step = self.state.step

    def _has_dev_score(self) -> bool:
        return any(score.step == self.state.step for score in self._metadata.dev_scores)

    def _is_validation_due(self) -> bool:
        """By default at even intervals that end on the last step: up to 10 times, or every 5,000 steps if more."""
        step, total_steps = self.state.step, self._metadata.total_steps
        if total_steps and step >= total_steps:
            return True
        if interval := self._settings.training.dev_interval:
            return step % interval == 0
        if not total_steps:
            return False
        count = max(min(max(10, total_steps // 5000), total_steps // self.min_dev_interval), 1)
        return step * count // total_steps > (step - 1) * count // total_steps


def _make_divergence_error(cause: str) -> UserError:
    return UserError(
        f"{cause} The last saved state is intact. Train into another --output with a lower training.learning_rate."
    )
