"""The learning rate and δ, as functions of the step. Neither depends on the clock."""

from typing import NamedTuple

from gnmt_tf.config import TrainingSettings

DECAY_FRACTION = 0.6  # the learning rate decays to 0 over this final fraction of a run
ANNEAL_FRACTION = 0.3  # δ anneals to 1 over this initial fraction


class StepParameters(NamedTuple):
    """The inputs of a step, other than the batch."""

    step: int  # the number of earlier steps
    learning_rate: float
    delta: float
    use_sgd: bool
    loss_scale: float = 1.0
    total_steps: int = 0  # 0 while the run length is unknown


def compute_step_parameters(step: int, total_steps: int | None, settings: TrainingSettings) -> StepParameters:
    delta = settings.initial_delta
    if total_steps:
        delta = compute_delta(step, total_steps * ANNEAL_FRACTION, delta)
    if settings.optimizer != "paper":
        learning_rate, use_sgd = compute_learning_rate(step, total_steps, settings), settings.optimizer == "sgd"
    elif step < settings.adam_steps:
        learning_rate, use_sgd = compute_learning_rate(step, None, settings), False
    else:
        halving_count = max((step - settings.halve_from) // settings.halve_every + 1, 0)
        learning_rate, use_sgd = settings.sgd_rate * 0.5**halving_count, True
    return StepParameters(step, learning_rate, delta, use_sgd, total_steps=total_steps or 0)


def compute_learning_rate(step: int, total_steps: int | None, settings: TrainingSettings) -> float:
    """Warm up, hold, and decay linearly to 0. If `total_steps` is None, there is no decay."""
    if total_steps is None:
        return settings.learning_rate * min((step + 1) / settings.warmup_steps, 1)
    warmup_steps = min(settings.warmup_steps, total_steps / 10)
    return settings.learning_rate * min(
        (step + 1) / warmup_steps, 1, (total_steps - step) / (total_steps * DECAY_FRACTION)
    )


def compute_delta(step: int, anneal_steps: float, initial_delta: float) -> float:
    return 1 + (initial_delta - 1) * max(1 - step / anneal_steps, 0)
