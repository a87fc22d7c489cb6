"""The format versions of exports, and the error that both readers raise."""

from pathlib import Path

from gnmt_tf.errors import UserError

# A version rises only when an earlier reader would fail on the new files, or misread them.
TFLITE_FORMAT = 1
SAVED_MODEL_FORMAT = 2  # 2: the `search` signature has one `beam_size`, `n_best` and output row for each text
SMOKE_TEST_SENTENCE = "The quick brown fox jumps over 12 lazy dogs."


def make_corruption_error(path: Path, reason: object) -> UserError:
    summary = str(reason).strip().partition("\n")[0].rstrip(".")
    return UserError(f"{path} is corrupt: {summary}. Restore it from a copy, or delete it and export again.")
