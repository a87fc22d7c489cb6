"""Checking that a command continues the run in its output directory."""

from gnmt_tf.config import Settings
from gnmt_tf.errors import UserError
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.run_metadata import RunMetadata
from gnmt_tf.training.checkpoint import TrainingState, load_training_state, make_checkpoint_error
from gnmt_tf.training.outcome import find_reached_limits
from gnmt_tf.training.warm_start import WarmStart

# These select the hardware and do not affect the result. Each command sets them, if only to their defaults.
PLACEMENT_KEYS = ["training.strategy", "training.devices", "training.peer_timeout"]
RESUME_MUTABLE_KEYS = ["training.max_steps", "training.patience", "training.micro_batches", *PLACEMENT_KEYS]


def resume_run(
    run: RunDirectory, settings: Settings, data_fingerprint: str, warm_start: WarmStart | None
) -> TrainingState:
    """Return the state to resume from. Store the changed `settings` only if all checks pass."""
    metadata = run.load_metadata()
    if metadata.data_fingerprint != data_fingerprint:
        raise UserError(f"{run.path} contains a run on other data, or with another --weight. Choose another --output.")
    _check_warm_start(run, metadata, warm_start)
    updated_metadata = _apply_settings(run, metadata, settings)
    state = _load_state(run, updated_metadata)
    if updated_metadata != metadata:
        run.save_metadata(updated_metadata)
    return state


def _check_warm_start(run: RunDirectory, metadata: RunMetadata, warm_start: WarmStart | None) -> None:
    has_checkpoint = run.checkpoint_path.exists()
    if warm_start and metadata.warm_start_fingerprint != warm_start.compute_fingerprint():
        alternative = ", or resume it with `gnmt train` and no --init-from or --vocabulary-from" * has_checkpoint
        raise UserError(
            f"The run in {run.path} did not start from the current contents of {warm_start.path}. "
            f"Choose another --output{alternative}."
        )
    if not warm_start and metadata.warm_start_fingerprint and not has_checkpoint:
        raise UserError(f"{run.path} starts from another model. Pass the same --init-from or --vocabulary-from again.")


def _apply_settings(run: RunDirectory, metadata: RunMetadata, settings: Settings) -> RunMetadata:
    stored, effective = metadata.settings.to_flat_dict(), settings.to_flat_dict()
    # `gnmt tune --save` overrides the original command, which must still resume the run.
    requested_keys = {*settings.to_flat_dict(exclude_unset=True), *PLACEMENT_KEYS} - set(metadata.tuned_keys)
    changes = {key: value for key, value in effective.items() if key in requested_keys and value != stored[key]}
    # The length filter determines the batches, so it is fixed from the first checkpoint on.
    mutable_keys = RESUME_MUTABLE_KEYS + ["text.max_pieces"] * (not run.checkpoint_path.exists())
    if conflicts := [
        f"{key} is {stored[key]}, not {value}" for key, value in changes.items() if key not in mutable_keys
    ]:
        raise UserError(
            f"{run.path} contains a run with other settings: {', '.join(conflicts)}. "
            f"Choose another --output. Only {', '.join(mutable_keys)} can change in this run."
        )
    total_steps = changes.get("training.max_steps") or metadata.total_steps
    return metadata.model_copy(update={"settings": metadata.settings.with_values(changes), "total_steps": total_steps})


def _load_state(run: RunDirectory, metadata: RunMetadata) -> TrainingState:
    if run.checkpoint_path.exists():
        state = load_training_state(run.checkpoint_path)
        if state.run_id != metadata.run_id:
            raise make_checkpoint_error(run.checkpoint_path, "belongs to another run")
        return state
    # Without a checkpoint, a finished run stays finished. Restarting any other would discard its progress.
    step = metadata.dev_scores[-1].step if metadata.dev_scores else 0
    if step and not (find_reached_limits(metadata, step) and run.model_path.exists()):
        raise make_checkpoint_error(run.checkpoint_path, f"is missing, so training cannot resume after step {step:,}")
    return TrainingState(step, run_id=metadata.run_id)
