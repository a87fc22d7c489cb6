"""Time a training step under each objective, starting from the weights of a run."""

import argparse
import time
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from gnmt_tf import read_pairs
from gnmt_tf.config import Settings
from gnmt_tf.config.refinement import REQUIRED_SETTINGS
from gnmt_tf.data.batching import Batcher, segment_pairs
from gnmt_tf.model.saving import load_model
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.training.backends.tensorflow.context import TrainingContext
from gnmt_tf.training.backends.tensorflow.strategy_selection import create_strategy
from gnmt_tf.training.refine import DEFAULT_SETTINGS
from gnmt_tf.training.schedules import StepParameters

STEP_COUNT = 10
OVERRIDES_BY_OBJECTIVE: dict[str, dict[str, Any]] = {
    "likelihood": {},
    "4 bits": {"compression.precision": "int4"},
    "pruning": {"compression.sparsity": 0.5},
    "refinement": DEFAULT_SETTINGS | REQUIRED_SETTINGS,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "run", "source", "target":
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    run, pairs = RunDirectory.open(arguments.run), read_pairs(arguments.source, arguments.target)
    vocabulary, run_settings = run.load_vocabulary(), run.load_settings()
    strategy = create_strategy(run_settings.training, None)  # must precede the first TensorFlow operation
    weights = load_model(run.model_path).get_weights()
    encoded_pairs = segment_pairs(pairs, vocabulary, run_settings.text.max_pieces)
    for name, overrides in OVERRIDES_BY_OBJECTIVE.items():
        settings = Settings.from_flat_dict(run_settings.to_flat_dict() | overrides)
        training = settings.training
        context = TrainingContext(len(vocabulary), settings, strategy)
        context.model.set_weights(weights)
        batches = list(islice(Batcher(training.batch_pieces).iter_batches(encoded_pairs, training.seed), STEP_COUNT))
        parameters = StepParameters(step=1000, learning_rate=0.0, delta=1.0, use_sgd=training.optimizer == "sgd")
        for _ in range(2):  # the first iteration is a warm-up, which traces the step
            start_time = time.perf_counter()
            for batch in batches:
                context.step(*batch, parameters)
            seconds = time.perf_counter() - start_time
        piece_count = sum(np.count_nonzero(target) for _, target in batches)
        print(f"{name:11}{1e3 * seconds / len(batches):6.0f} ms per step {piece_count / seconds:8,.0f} target pieces/s")


if __name__ == "__main__":
    main()
