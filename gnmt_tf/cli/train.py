from pathlib import Path

from gnmt_tf.cli import Overrides
from gnmt_tf.cli.data_options import NO_CORPUS, TrainingCorpusOptions


def train(
    config: str | None = None,
    /,
    *,
    data: TrainingCorpusOptions = NO_CORPUS,
    output: Path,
    init_from: Path | None = None,
    vocabulary_from: Path | None = None,
    overrides: Overrides = None,
) -> None:
    """Train a translator on parallel text, or resume a run.

    Args:
        config: A YAML file of settings, or the name of a shipped one. Unset keys get automatic defaults.
        output: The run directory. The same command resumes the run in it.
        init_from: A run or a .tflite export to fine-tune on this corpus, or `bundled` for the bundled model.
            The new run inherits its vocabulary, architecture and weights.
        vocabulary_from: A run or a .tflite export whose vocabulary the new one shares, as ensemble members must.
        overrides: A setting as key=value, such as training.max_minutes=30. May be repeated.
    """
    from gnmt_tf.config import load_settings
    from gnmt_tf.training.train import train

    settings = load_settings(config, overrides or [])
    train(settings, data.read(), data.read_dev(), output, init_from=init_from, vocabulary_from=vocabulary_from)
