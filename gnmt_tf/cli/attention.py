import sys
from pathlib import Path

import numpy as np

from gnmt_tf.console import log_message
from gnmt_tf.errors import UserError
from gnmt_tf.inference.translator import Translator
from gnmt_tf.outputs import check_output
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.text.normalization import normalize

DEFAULT_OUTPUT = Path("attention.png")


def attention(text: str, /, *, output: Path | None = None, model: list[Path] | None = None) -> None:
    """Translate a sentence, and plot the attention weights.

    For a run directory, the plot has every piece's weights. For an export, it has the word alignment.

    Args:
        text: The sentence.
        output: The .png, .svg or .pdf file to write. By default attention.png. It may replace an earlier plot.
        model: A run directory, a SavedModel directory or a .tflite file. By default the bundled English to German
            model. Repeat it with run directories for an ensemble.
    """
    from gnmt_tf.inference.attention_plot import CREATOR, plot_attention

    # A path that the user names may replace any Matplotlib plot. The default path replaces only this command's.
    creator, output = ("Matplotlib", output) if output else (CREATOR, DEFAULT_OUTPUT)
    if output.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise UserError(f"--output ({output}) must end with .png, .svg or .pdf.")
    check_output(output, overwrite=True)
    if output.is_file() and (content := output.read_bytes()) and creator.encode() not in content:
        raise UserError(f"{output} exists and was not written by {creator}. Choose another --output, or delete it.")
    if not (text := normalize(text)):
        raise UserError("TEXT is empty. Pass a sentence to translate.")
    ((best,),) = Translator.load(model).align([text])
    if model and RunDirectory(model[0]).exists():
        from gnmt_tf.inference.scorer import Scorer

        source, target, weights = Scorer.load(model).attention(text, best.text)
    elif best.alignment is None:
        raise UserError(
            "The export in --model has no word alignments. Export its run again, or pass the run directory."
        )
    else:
        source, target = text.split(" "), list(filter(None, best.text.split(" ")))
        weights = np.zeros((len(target), len(source)))
        for column, row in best.alignment:
            weights[row, column] = 1

    missing_characters = plot_attention(source, target, weights, output)
    sys.stdout.buffer.write(f"{best.text}\n".encode())
    log_message(f"Wrote {output}.")
    if missing_characters:
        examples = " ".join(sorted(missing_characters)[:5])
        log_message(f"No installed font has {examples}. Install one that does, or write an .svg file.")
