"""The ways to cut text into pieces."""

from typing import Literal

Segmentation = Literal["wordpiece", "word", "character", "mixed"]
