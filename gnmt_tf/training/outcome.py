"""When a run ends, and the messages that say why."""

from collections.abc import Sequence

from gnmt_tf.console import log_message
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.run_metadata import DevScore, RunMetadata


def count_validations_without_improvement(scores: Sequence[DevScore]) -> int:
    """Return how many scores follow the first that reached the maximum BLEU. A tie is no improvement."""
    bleus = [score.bleu for score in scores]
    return len(bleus) - 1 - bleus.index(max(bleus)) if bleus else 0


def find_reached_limits(metadata: RunMetadata, step: int) -> list[str]:
    """Return the keys of the settings that end the run at `step`. An empty list means that it continues."""
    patience = metadata.settings.training.patience
    scores = [score for score in metadata.dev_scores if score.step <= step]
    is_reached = {
        "training.max_steps": metadata.total_steps and step >= metadata.total_steps,
        "training.patience": patience and count_validations_without_improvement(scores) >= patience,
    }
    return [key for key, value in is_reached.items() if value]


def is_run_finished(run: RunDirectory, step: int) -> bool:
    """Return whether `run` has reached a limit at `step`, has validated that step, and has an intact model."""
    metadata = run.load_metadata()
    is_validated = any(score.step == step for score in metadata.dev_scores)
    return bool(run.load_model_score() and is_validated and find_reached_limits(metadata, step))


def report_finished_run(run: RunDirectory, step: int) -> None:
    limits = " and ".join(find_reached_limits(run.load_metadata(), step))
    advice = f" Raise {limits} to train it further." * run.checkpoint_path.exists()
    log_message(f"{run.path} has finished its {step:,} steps.{advice}")


def report_outcome(run: RunDirectory, metadata: RunMetadata, model_score: DevScore | None, step: int) -> None:
    """Log why training stopped after `step`. Raise `KeyboardInterrupt` if it reached no limit."""
    reached_limits = find_reached_limits(metadata, step)
    if not (reached_limits and model_score):
        log_message(f"Interrupted after step {step:,}. Run the same command again to resume.")
        raise KeyboardInterrupt
    if "training.max_steps" not in reached_limits:
        patience = metadata.settings.training.patience
        log_message(f"Stopped after {patience} validations without improvement (training.patience).")
    log_message(f"Done. {run.path} has the model of step {model_score.step:,}, with dev BLEU {model_score.bleu:.2f}.")
