"""Comparing an export's translations with those of the Keras model."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from gnmt_tf.inference.translator import Translator
from gnmt_tf.quantization import Precision

# The maximum `median_score_error`. The median ignores near ties, which send the search to another text and score.
MAX_SCORE_ERROR: dict[Precision, float] = {"int8": 0.05, "int16x8": 0.05, "int4": 0.1, "float32": 0.001}


class VerificationResult(NamedTuple):
    sentence_count: int
    matching_text_count: int
    median_score_error: float  # absolute, or relative for a score below -1


def compare_translators(exported: Translator, original: Translator, sentences: Sequence[str]) -> VerificationResult:
    results = zip(exported.search(sentences), original.search(sentences), strict=True)
    pairs = [(actual, expected) for (actual,), (expected,) in results]
    return VerificationResult(
        sentence_count=len(pairs),
        matching_text_count=sum(actual.text == expected.text for actual, expected in pairs),
        median_score_error=median(
            abs(actual.score - expected.score) / max(abs(expected.score), 1) for actual, expected in pairs
        ),
    )
