"""Compare a .tflite file's translations in the local Python interpreter with those in another runtime.

The other runtime is a second Python, such as an ARM build under an emulator, or the web page in Chromium.
"""

import argparse
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import sacrebleu
from playwright.sync_api import expect, sync_playwright

from gnmt_tf import read_pairs
from gnmt_tf.inference.translator import BUNDLED_MODEL
from gnmt_tf.limits import INPUT_BYTES

CLIENT_PATH = Path(__file__).parents[1] / "export" / "tflite_client.py"
LOAD_TIMEOUT_MS, TRANSLATION_TIMEOUT_MS = 60_000, 600_000


def translate_in_python(python_command: list[str], model: Path, lines: list[str]) -> list[str]:
    result = subprocess.run([*python_command, CLIENT_PATH, model, *lines], stdout=subprocess.PIPE, check=True)
    return result.stdout.decode().split("\n")[:-1]


def translate_in_browser(url: str, model: Path, lines: list[str]) -> list[str]:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(url)
        page.set_input_files("#file", model)
        expect(page.locator("#source-label")).to_have_text("Source", timeout=LOAD_TIMEOUT_MS)
        # `Locator.fill` is slow for long text.
        page.locator("#source").evaluate("(textarea, text) => textarea.value = text", "\n".join(lines))
        page.dispatch_event("#source", "input")
        expect(page.locator("#target")).to_have_attribute("aria-busy", "false", timeout=TRANSLATION_TIMEOUT_MS)
        return (page.text_content("#target") or "").split("\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--model", type=Path, default=BUNDLED_MODEL)
    parser.add_argument("--limit", type=int, default=1000, help="the maximum number of lines to compare")
    runtime = parser.add_mutually_exclusive_group(required=True)
    runtime.add_argument("--python", type=shlex.split, help="a command that starts a Python with ai-edge-litert")
    runtime.add_argument("--page", help="the URL at which export/web is served")
    arguments = parser.parse_args()
    # The Python client rejects a line that does not fit the model's input tensor.
    pairs = [pair for pair in read_pairs(arguments.source, arguments.reference) if len(pair[0].encode()) < INPUT_BYTES]
    sources, references = map(list, zip(*pairs[: arguments.limit], strict=True))

    expected = translate_in_python([sys.executable], arguments.model, sources)
    if arguments.page:
        actual = translate_in_browser(arguments.page, arguments.model, sources)
    else:
        actual = translate_in_python(arguments.python, arguments.model, sources)
    mismatches = [row for row in zip(sources, expected, actual, strict=True) if row[1] != row[2]]
    for row in mismatches:
        print("{}\n  local runtime: {}\n  other runtime: {}".format(*row))
    print(f"{len(sources) - len(mismatches)} of {len(sources)} translations are identical.")
    for name, translations in ("local", expected), ("other", actual):
        print(f"BLEU in the {name} runtime: {sacrebleu.corpus_bleu(translations, [references]).score:.2f}")


if __name__ == "__main__":
    main()
