"""Translate with an exported .tflite file. Requires only `pip install ai-edge-litert`.

python tflite_client.py MODEL.tflite "A paragraph." ...
"""

import sys

import numpy as np
from ai_edge_litert.interpreter import Interpreter


def translate_paragraph(runner, paragraph: str) -> tuple[str, bool]:
    """Return the translation of `paragraph`, and whether it reached the length limit."""
    encoded = paragraph.encode()
    text = np.zeros(runner.get_input_details()["text"]["shape"], np.uint8)
    if len(encoded) >= text.size:
        raise ValueError(f"A paragraph has {len(encoded)} bytes, but the maximum is {text.size - 1}. Split it.")
    text[0, : len(encoded)] = list(encoded)
    outputs = runner(text=text)
    return outputs["text"][0].tobytes().rstrip(b"\0").decode(), bool(outputs["truncated"][0])


if __name__ == "__main__":
    runner = Interpreter(sys.argv[1]).get_signature_runner("translate")
    for paragraph in sys.argv[2:]:
        try:
            translation, is_truncated = translate_paragraph(runner, paragraph)
        except ValueError as error:
            sys.exit(str(error))
        print(translation)
        if is_truncated:
            print("That translation reached the length limit.", file=sys.stderr)
