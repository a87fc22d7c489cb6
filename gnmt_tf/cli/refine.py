from pathlib import Path

from gnmt_tf.cli import Overrides
from gnmt_tf.cli.data_options import NO_CORPUS, TrainingCorpusOptions


def refine(run: Path, /, *, data: TrainingCorpusOptions = NO_CORPUS, output: Path, overrides: Overrides = None) -> None:
    """Fine-tune a run on the GLEU reward of sampled translations, until dev BLEU stops improving.

    Args:
        run: The trained run to start from. It is only read.
        output: The new run's directory. The same command resumes the run in it.
        overrides: A setting as key=value, such as training.max_minutes=30. May be repeated.
    """
    from gnmt_tf.config import load_settings
    from gnmt_tf.training.refine import refine

    refine(run, data.read(), data.read_dev(), output, load_settings(None, overrides or []))
