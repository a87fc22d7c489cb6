"""`best.yaml`: the settings of a search's best trial."""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from gnmt_tf.config import Settings, load_settings
from gnmt_tf.errors import UserError
from gnmt_tf.files import write_text

BEST_CONFIG_NAME = "best.yaml"


def get_trial_name(values: Mapping[str, Any]) -> str:
    """Return the directory name of the trial with these settings, which are by dotted key."""
    return f"trial-{hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:8]}"


def write_best_config(path: Path, values: Mapping[str, Any], bleu: float) -> None:
    check_best_config(path)
    write_text(path, _render_config(Settings.from_flat_dict(values), bleu))


def check_best_config(path: Path) -> None:
    """Raise `UserError` if `path` exists and differs from what `write_best_config` wrote."""
    if path.exists() and not _is_unedited(path):
        raise UserError(f"{path} was edited, and the search would replace it. Move it, and run the command again.")


def _is_unedited(path: Path) -> bool:
    # The header has the trial's name, which is a digest of the settings below it.
    text = path.read_text(encoding="utf-8", errors="replace")
    header = re.match(r"# Dev BLEU (\d+\.\d\d),", text)
    try:
        return header is not None and text == _render_config(load_settings(path), float(header[1]))
    except UserError:
        return False


def _render_config(settings: Settings, bleu: float) -> str:
    header = f"# Dev BLEU {bleu:.2f}, in {get_trial_name(settings.to_flat_dict(exclude_unset=True))}"
    return f"{header}\n{yaml.safe_dump(settings.model_dump(mode='json', exclude_unset=True))}"
