"""Changes to a file's text that leave the rest of it byte for byte."""

from collections.abc import Iterable

Edit = tuple[int, int, str]  # the start and the end of a range, and its replacement


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """Apply the disjoint `edits`. Those with the same start keep their order."""
    pieces, offset = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: edit[0]):
        pieces += [text[offset:start], replacement]
        offset = end
    return "".join([*pieces, text[offset:]])
