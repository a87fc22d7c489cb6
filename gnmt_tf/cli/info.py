import json
from pathlib import Path

import yaml

from gnmt_tf.cli import JsonFlag
from gnmt_tf.errors import UserError
from gnmt_tf.inference.model_info import get_model_info
from gnmt_tf.inference.translator import BUNDLED_MODEL


def info(path: Path | None = None, /, *, model: Path | None = None, as_json: JsonFlag = False) -> None:
    """Describe a run or an export: its size, its settings and, for a run, its progress.

    Args:
        path: A run directory, a SavedModel directory or a .tflite file. By default the bundled model.
        model: An alias of PATH, as in the other commands.
        as_json: Print one JSON object.
    """
    if path and model:
        raise UserError(f"PATH ({path}) and --model ({model}) are mutually exclusive. Pass only one.")
    model_info = get_model_info(path or model or BUNDLED_MODEL)
    print(json.dumps(model_info) if as_json else yaml.safe_dump(model_info, sort_keys=False).rstrip())
