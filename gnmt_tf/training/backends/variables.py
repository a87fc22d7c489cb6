"""Creating, listing and restoring the variables of a run, in the same way on every backend."""

from collections.abc import Sequence

import keras

from gnmt_tf.config import Settings
from gnmt_tf.model.gnmt import GNMT
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.training.backends.update_rule import UpdateRule
from gnmt_tf.training.checkpoint import restore_checkpoint
from gnmt_tf.training.warm_start import WarmStart


def create_model(vocabulary_size: int, settings: Settings, devices: Sequence[str] = ()) -> GNMT:
    keras.utils.set_random_seed(settings.training.seed)
    return GNMT(vocabulary_size, devices=devices, **settings.model.model_dump())


def list_variables(model: GNMT, update_rule: UpdateRule) -> list[keras.Variable]:
    """Return the weights, δ and the dropout seeds, and the optimizer state. Checkpoints depend on this order."""
    return [*model.trainable_variables, *model.non_trainable_variables, *update_rule.variables]


def restore_variables(
    model: GNMT, variables: Sequence[keras.Variable], run: RunDirectory, warm_start: WarmStart | None
) -> None:
    """Restore `variables` from the checkpoint of `run`, or else the weights of `model` from `warm_start`."""
    if run.checkpoint_path.exists():
        restore_checkpoint(run.checkpoint_path, variables)
    elif warm_start and warm_start.inherits_weights:
        warm_start.initialize_model(model, run.load_vocabulary())
