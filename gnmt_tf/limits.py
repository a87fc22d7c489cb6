"""Size limits, and the format version of runs and exports."""

from typing import Any

from gnmt_tf.errors import UserError

INPUT_BYTES = 1024  # a sentence and at least one terminating zero byte
OUTPUT_BYTES = 4096  # some scripts need three times the bytes of their English source
MAX_BEAM_SIZE = 128
MAX_DOCUMENT_BYTES = 20_000_000  # after decompression
MAX_EXPANDED_CHARACTERS = 100_000  # of all branches of a message with selectors
MAX_LINE_CHARACTERS = 10_000_000  # also for a CSV cell; libxml2 limits a TMX segment to as many bytes
MAX_MARKUP_NESTING = 512  # of HTML elements and inline tags, as in Chromium
MAX_NESTING = 64  # of YAML, JSON and selectors; libxml2 limits XML to 256
MAX_PICTURE_LABELS = 150  # for each axis
MAX_TOTAL_EXPANDED_CHARACTERS = 5_000_000  # of all messages of a document
MAX_YAML_BYTES = 100_000
MAX_YAML_VALUES = 10_000  # after expanding aliases
EXTRA_OUTPUT_PIECES = 6  # beyond twice the source's length, or short sentences would be cut
FORMAT = 1


def compute_max_output_length(source_length: Any, extra_piece_count: int = EXTRA_OUTPUT_PIECES) -> Any:
    """Return the most pieces that a search writes before END. `source_length` counts END, and may be a tensor."""
    return 2 * source_length + (extra_piece_count - 2)


def check_format(version: object, max_version: int, path: object) -> None:
    if not isinstance(version, int):
        raise UserError(f"{path} was not written by gnmt: it records no format version.")
    if version > max_version:
        raise UserError(f"{path} has format {version}, but this gnmt reads up to format {max_version}. Upgrade gnmt.")
