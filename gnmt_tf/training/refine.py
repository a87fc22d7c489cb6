"""Reward refinement: fine-tuning a trained run with the paper's mixed objective."""

from pathlib import Path
from typing import Any

from gnmt_tf.config import Settings
from gnmt_tf.config.refinement import REQUIRED_SETTINGS, check_refinable
from gnmt_tf.data.corpus import Corpus
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.training.train import train

DEFAULT_SETTINGS = {
    "training.optimizer": "sgd",
    "training.learning_rate": 0.25,
    "training.warmup_steps": 1,
    "training.batch_pieces": 256,  # of references; with their samples, the decoder processes 20 times as many
    "training.dev_interval": 100,
    "training.patience": 5,
}


def refine(
    run: str | Path, corpus: Corpus, dev_corpus: Corpus | None, output: str | Path, settings: Settings | None = None
) -> None:
    """Refine `run` into the directory `output`, or resume what the same call started there. `run` is only read.

    `output` ends with the model of the best dev BLEU, which is the initial one if no later one is as good.
    """
    parent_run = RunDirectory.open(run)
    values = REQUIRED_SETTINGS | (settings or Settings()).to_flat_dict(exclude_unset=True)
    check_refinable(values)
    if not RunDirectory(Path(output)).exists():
        values = DEFAULT_SETTINGS | _inherit_compression(parent_run) | values
    train(Settings.from_flat_dict(values), corpus, dev_corpus, output, init_from=run, validate_initial_weights=True)


def _inherit_compression(parent_run: RunDirectory) -> dict[str, Any]:
    """Return the settings that apply `parent_run`'s compression in full from the first step."""
    compression = parent_run.load_settings().compression
    return {
        "compression.precision": compression.precision,
        "compression.sparsity": compression.sparsity,
        "compression.pruning_steps": 1,
    }
