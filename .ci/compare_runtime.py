"""Usage: compare_runtime.py EXPECTED.json SENTENCES.txt MODEL.tflite...

Translate with the installed LiteRT, singly and as one batch, and compare with EXPECTED.json. The first call creates it.
This also runs on Python 3.11, which the old releases require.
"""

import json
import statistics
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

SENTENCE_COUNT = 40
# Kernels round differently between releases, which can decide a near tie.
MIN_MATCHING_FRACTION = 0.9
MAX_MEDIAN_SCORE_ERROR = 0.02


def translate_batch(runner, sentences):
    input_bytes = runner.get_input_details()["text"]["shape"][1]
    text = np.array([sentence.encode() for sentence in sentences], f"S{input_bytes}")
    outputs = runner(text=text.view(np.uint8).reshape(len(sentences), input_bytes))
    texts = [row.tobytes().rstrip(b"\0").decode(errors="replace") for row in outputs["text"]]
    return list(zip(texts, outputs["score"].tolist(), strict=True))


def translate_with_model(path, sentences):
    runner = Interpreter(path).get_signature_runner("translate")
    single_results = [translate_batch(runner, [sentence])[0] for sentence in sentences]
    return single_results + translate_batch(runner, sentences)


def main(expected_path, sentences_path, *model_paths):
    lines = Path(sentences_path).read_text(encoding="utf-8").splitlines()[:SENTENCE_COUNT]
    sentences = [*lines, "", " ".join(lines[:3]), f"{lines[0]} 12.5% <b> https://example.com/a 😀"]
    results = {path: translate_with_model(path, sentences) for path in model_paths}
    if not Path(expected_path).exists():
        Path(expected_path).write_text(json.dumps(results))
        print(f"ai-edge-litert {version('ai-edge-litert')} is the reference.")
        return
    for path, expected_results in json.loads(Path(expected_path).read_text()).items():
        pairs = list(zip(results[path], expected_results, strict=True))
        matching_fraction = statistics.mean(actual[0] == expected[0] for actual, expected in pairs)
        score_error = statistics.median(abs(actual[1] - expected[1]) for actual, expected in pairs)
        print(
            f"ai-edge-litert {version('ai-edge-litert')}, {path}: {matching_fraction:.0%} of the texts match, "
            f"and the median score error is {score_error:.4f}."
        )
        if not (matching_fraction >= MIN_MATCHING_FRACTION and score_error <= MAX_MEDIAN_SCORE_ERROR):
            sys.exit(f"Expected at least {MIN_MATCHING_FRACTION:.0%}, and at most {MAX_MEDIAN_SCORE_ERROR}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
