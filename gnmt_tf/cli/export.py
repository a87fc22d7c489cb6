from pathlib import Path
from typing import Literal

from gnmt_tf.cli import Overrides
from gnmt_tf.files import get_size_in_bytes
from gnmt_tf.quantization import Precision


def export(
    runs: list[Path],
    /,
    *,
    output: Path,
    format: Literal["tflite", "saved-model"] = "tflite",
    precision: Precision | None = None,
    overrides: Overrides = None,
) -> None:
    """Write a run as a .tflite file or a SavedModel, with the text handling and the search inside.

    Args:
        runs: A run directory, or several with one vocabulary, to translate as an ensemble.
        output: The file or directory to write. An existing export at that path is replaced.
        format: One file for the LiteRT interpreter, or a directory for TensorFlow.
        precision: By default int8, or int4 for a run that was fine-tuned for int4. int16x8 runs the LSTMs in integers.
        overrides: A search setting as key=value, such as search.beam_size=2. May be repeated.
    """
    from gnmt_tf.config import parse_overrides
    from gnmt_tf.console import log_message
    from gnmt_tf.export.export import export

    result = export(runs, output, format, precision, parse_overrides(overrides or []))
    log_message(
        f"Wrote {output}, {get_size_in_bytes(output) / 1e6:.2f} MB. Of {result.sentence_count} sample sentences, "
        f"{result.matching_text_count} have the same translation as in the Keras model. The median score difference is "
        f"{result.median_score_error:.4f}."
    )
