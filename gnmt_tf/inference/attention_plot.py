"""Plotting attention as a heat map, with the source on the x axis and the translation on the y axis."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ft2font import FT2Font

from gnmt_tf.errors import UserError
from gnmt_tf.files import write_atomically
from gnmt_tf.limits import MAX_PICTURE_LABELS

CREATOR = "gnmt attention (Matplotlib)"  # in the metadata; it identifies a plot that may be replaced
CELL_INCHES = 0.3
MAX_LABEL_LENGTH = 30
_DEFAULT_FONT = "DejaVu Sans"  # bundled with matplotlib


def plot_attention(source: Sequence[str], target: Sequence[str], weights: np.ndarray, path: Path) -> set[str]:
    """Plot `weights` [target, source] in the format of `path`'s suffix. Return the characters that have no glyph."""
    if (label_count := max(len(source), len(target))) > MAX_PICTURE_LABELS:
        raise UserError(
            f"TEXT needs {label_count} labels on one axis, and the limit is {MAX_PICTURE_LABELS}. Pass a shorter text."
        )
    source, target = ([_format_label(name) for name in side] for side in (source, target))
    families, missing_characters = _select_fonts(set().union(*source, *target))
    file_format = path.suffix[1:].lower()
    # Labels are the user's text, never TeX. An SVG stores them as text, which the viewer renders with its fonts.
    style = {"text.parse_math": False, "text.usetex": False, "svg.fonttype": "none", "font.family": families}
    with matplotlib.rc_context(style), warnings.catch_warnings(), write_atomically(path) as temporary_path:  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(figsize=(CELL_INCHES * len(source), CELL_INCHES * len(target)))
        axes = figure.add_axes((0, 0, 1, 1))
        axes.pcolormesh(weights, cmap="Blues", vmin=0, vmax=1, edgecolors="#e8e8e8", linewidth=0.5)
        axes.invert_yaxis()
        axes.set_xticks(np.arange(len(source)) + 0.5, source)
        axes.set_yticks(np.arange(len(target)) + 0.5, target)
        axes.tick_params(length=0)
        axes.xaxis.tick_top()
        for label in axes.get_xticklabels():
            label.set(rotation=50, ha="left", rotation_mode="anchor")
        axes.spines[:].set_visible(False)
        figure.savefig(temporary_path, dpi=120, bbox_inches="tight", format=file_format, metadata={"Creator": CREATOR})
    return set() if file_format == "svg" else missing_characters


def _format_label(name: str) -> str:
    printable = "".join(filter(str.isprintable, name))
    return printable if len(printable) <= MAX_LABEL_LENGTH else f"{printable[: MAX_LABEL_LENGTH - 1]}…"


def _select_fonts(characters: set[str]) -> tuple[list[str], set[str]]:
    """Return installed font families that together cover `characters`, and the characters that none covers."""
    families: list[str] = []
    regular_fonts = (font for font in fontManager.ttflist if font.style == "normal" and "Last Resort" not in font.name)
    for font in sorted(regular_fonts, key=lambda font: (font.name != _DEFAULT_FONT, font.name)):
        if families and not characters:
            break
        face = FT2Font(font.fname)
        covered = {character for character in characters if face.get_char_index(ord(character))}
        if covered or not families:
            families.append(font.name)
            characters = characters - covered
    return families, characters
