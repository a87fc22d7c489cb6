"""The type of a source sentence with its translation."""

Pair = tuple[str, str]
