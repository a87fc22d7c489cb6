"""Creating the objective that a run's settings describe."""

from gnmt_tf.config import Settings
from gnmt_tf.config.refinement import check_refinable
from gnmt_tf.model.gnmt import GNMT
from gnmt_tf.training.objectives.likelihood import LikelihoodObjective


def create_objective(model: GNMT, settings: Settings) -> LikelihoodObjective:
    # The imports are deferred: both modules need TensorFlow, and the compression library takes seconds to import.
    objective = LikelihoodObjective(model)
    if settings.refinement.enabled:
        from gnmt_tf.training.objectives.reward import RewardObjective

        check_refinable(settings.to_flat_dict())
        objective = RewardObjective(model, settings.refinement, settings.training.seed)
    if settings.compression.enabled:
        from gnmt_tf.training.objectives.compression import CompressionAwareObjective

        objective = CompressionAwareObjective(objective, settings.compression)
    return objective
