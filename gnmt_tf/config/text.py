"""The `text` settings."""

from pydantic import Field

from gnmt_tf.config.section import Section
from gnmt_tf.text.segmentation import Segmentation


class TextSettings(Section):
    segmentation: Segmentation = "wordpiece"
    """The kind of pieces. `word` copies a rare word from the source, and `mixed` splits it into characters."""
    vocabulary_size: int = Field(8000, ge=257, le=100_000)
    """The maximum size of the joint source and target vocabulary, including the 256 single bytes."""
    max_pieces: int = Field(150, ge=2, le=1024)
    """Training skips a pair if either side has more pieces than this."""
    clean: bool = True
    """Drop duplicate and noisy training pairs, and reject files that are shifted or swapped."""
    augment: bool = True
    """Vary the training pairs, so that the model learns to copy protected spans and unseen names and numbers."""
