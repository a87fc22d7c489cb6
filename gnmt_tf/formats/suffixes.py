"""File name suffixes, and the document formats that they select."""

from pathlib import Path
from typing import Literal

DocumentFormat = Literal["po", "xliff", "android", "json", "srt", "vtt", "html", "markdown"]

_COMPRESSION_SUFFIXES = {".gz", ".bz2", ".xz", ".zst"}
_DOCUMENT_SUFFIXES: dict[DocumentFormat, list[str]] = {
    "po": [".po", ".pot"],
    "xliff": [".xlf", ".xliff"],
    "android": [".xml"],
    "json": [".json", ".arb"],
    "srt": [".srt"],
    "vtt": [".vtt"],
    "html": [".html", ".htm", ".xhtml"],
    "markdown": [".md", ".markdown"],
}


def strip_compression_suffix(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSION_SUFFIXES else path


def get_format_suffix(path: Path) -> str:
    """Return the lowercase suffix that identifies the format of `path`: `.tmx` for `memory.TMX.gz`."""
    return strip_compression_suffix(path).suffix.lower()


def detect_format(path: Path) -> DocumentFormat | None:
    suffix = get_format_suffix(path)
    return next((name for name, suffixes in _DOCUMENT_SUFFIXES.items() if suffix in suffixes), None)
