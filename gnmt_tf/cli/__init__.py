"""The `gnmt` command. A subcommand's module is imported only when it runs, and imports TensorFlow only if required."""

import os
import sys
from collections.abc import Sequence
from typing import Annotated

from cyclopts import App, CycloptsError, Parameter

from gnmt_tf.dependencies import report_missing_modules
from gnmt_tf.errors import UserError

JsonFlag = Annotated[bool, Parameter(name="--json")]
Overrides = Annotated[list[str] | None, Parameter(name="--set")]

app = App(
    name="gnmt",
    help="Train, export and run GNMT translators.",
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
for name, summary in {
    "train": "Train a translator on parallel text, or resume a run.",
    "refine": "Fine-tune a run on the GLEU reward of sampled translations.",
    "distill": "Make training pairs by translating monolingual text with a teacher.",
    "tune": "Search for settings that increase dev BLEU.",
    "translate": "Translate lines of text, or a catalogue, a subtitle file or a page.",
    "evaluate": "Score a model's translations against references.",
    "score": "Compute the log probability of pairs, and their perplexity.",
    "export": "Write a run as a .tflite file or a SavedModel.",
    "attention": "Plot the attention weights of a translation.",
    "info": "Describe a run or an export.",
}.items():
    app.command(f"gnmt_tf.cli.{name}:{name}", name=name, help=summary)


def main(arguments: Sequence[str] | None = None) -> int:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    try:
        with report_missing_modules():
            app(arguments, exit_on_error=False, print_error=False)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails too
    except (UserError, CycloptsError, OSError) as error:
        print(f"gnmt: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
