"""`Vocabulary.encode` as TensorFlow operations, with tf.text's wordpiece tokenizer."""

from collections.abc import Sequence

import tensorflow as tf
import tensorflow_text as tf_text

from gnmt_tf.text.attached_words import ATTACHED_WORD_PATTERN, ATTACHED_WORD_REPLACEMENT
from gnmt_tf.text.normalization import IRREGULAR_SPACE_PATTERN, NO_BREAK_SPACES
from gnmt_tf.text.special_tokens import END

# A token of tf.text cannot hold NUL, and the byte 0x11 in its input crashes the process. Normalized text has no line
# feed or carriage return, so the latter replaces 0x11, and tokens with two line feeds match nothing.
_RESERVED_BYTE, _SUBSTITUTE_BYTE = b"\x11", b"\r"
_UNMATCHED_TOKENS = {b"\0": b"\n\n0", _SUBSTITUTE_BYTE: b"\n\nr"}


class TensorSegmenter:
    def __init__(self, pieces: Sequence[bytes], marks_attached_words: bool) -> None:
        self._marks_attached_words = marks_attached_words
        with tf.init_scope():  # the tokenizer's table outlives the graph that is being traced
            # A line is one "word". Every byte is a piece, so the unknown token is never produced.
            self._tokenizer = tf_text.FastWordpieceTokenizer(
                [_UNMATCHED_TOKENS.get(piece, piece).replace(_RESERVED_BYTE, _SUBSTITUTE_BYTE) for piece in pieces],
                suffix_indicator="",
                max_bytes_per_word=tf.int32.max,
                token_out_type=tf.int32,
                unknown_token=_UNMATCHED_TOKENS[b"\0"],
                no_pretokenization=True,
            )

    def __call__(self, lines: tf.Tensor) -> tf.RaggedTensor:
        """Return the ids of each string of the vector `lines`, followed by END."""
        lines = tf.strings.regex_replace(tf_text.normalize_utf8(lines, "NFC"), IRREGULAR_SPACE_PATTERN, " ")
        lines = " " + tf.strings.regex_replace(lines, f"^[ {NO_BREAK_SPACES}]", "")
        lines = tf.strings.regex_replace(lines, f"[ {NO_BREAK_SPACES}]$", "")
        if self._marks_attached_words:
            lines = tf.strings.regex_replace(lines, ATTACHED_WORD_PATTERN, ATTACHED_WORD_REPLACEMENT)
        return self._tokenizer.tokenize(tf.strings.regex_replace(lines, _RESERVED_BYTE, _SUBSTITUTE_BYTE) + chr(END))
