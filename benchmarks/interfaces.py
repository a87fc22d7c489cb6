"""Time one model through each interface, on inputs of several sizes.

The Python interfaces and the page are loaded beforehand. The command's time includes its start.
The page needs Chromium on the PATH, and `npm ci --prefix export/web`.
"""

import argparse
import json
import random
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path

from measurement import GNMT_EXECUTABLE, format_median_and_range, measure_command, time_calls
from playwright.sync_api import expect, sync_playwright

from gnmt_tf import Translator
from gnmt_tf.data.lines import read_lines
from gnmt_tf.export.export import export
from gnmt_tf.inference.ensemble import Ensemble

WEB_DIRECTORY = Path(__file__).parents[1] / "export" / "web"
ROUND_COUNT = 3
MIN_ROUND_LINES = 10  # an interface takes small inputs in succession, so that the CPU's caches are warm
SINGLE_ROUND_LINES = 10_000

Timer = Callable[[list[str]], float]  # lines -> seconds


def time_command(model_path: Path, is_document: bool, lines: list[str]) -> float:
    """A document is a gettext catalogue with one entry for each line."""
    input_path = model_path.with_name("input.po" if is_document else "input.txt")
    entries = (f'msgid {json.dumps(line, ensure_ascii=False)}\nmsgstr ""\n' for line in lines)
    input_path.write_text("\n".join(entries if is_document else lines), encoding="utf-8")
    options = "--model", model_path, "--input", input_path, "--language", "de"
    return measure_command(GNMT_EXECUTABLE, "translate", *options)[0]


@contextmanager
def open_page(model_path: Path) -> Iterator[Timer]:
    def time_page(lines: list[str]) -> float:
        start_time = time.perf_counter()
        page.eval_on_selector(
            "#source",
            """(source, text) => new Promise((resolve) => {
                const target = document.querySelector("#target");
                source.value = text;
                source.dispatchEvent(new Event("input"));
                const observer = new MutationObserver(() => target.ariaBusy === "false" && resolve());
                observer.observe(target, { attributes: true });
            })""",
            "\n".join(lines),
        )
        return time.perf_counter() - start_time

    command = ["node", WEB_DIRECTORY / "build.js", "--serve", "--output", model_path.with_name("web")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        try:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.route("**/en-de.tflite", lambda route: route.fulfill(path=model_path))
            page.goto(re.findall(r"http://\S+", server.stdout.readline())[0])
            expect(page.locator("#target")).to_have_attribute("aria-busy", "false", timeout=60_000)
            yield time_page
        finally:
            server.terminate()


def open_interface(name: str, run: Path, directory: Path) -> AbstractContextManager[Timer]:
    if name == "generate":
        ensemble = Ensemble(run)
        (model,) = ensemble.load_models()
        model.vocabulary = ensemble.vocabulary
        return nullcontext(partial(time_calls, model.generate, is_batched=True))
    model_format = "saved-model" if name == "saved-model" else "tflite"
    model_path = directory / f"model.{model_format}"
    if not model_path.exists():
        export(run, model_path, model_format)
    if name == "page":
        return open_page(model_path)
    if name in ("command", "document"):
        return nullcontext(partial(time_command, model_path, name == "document"))
    return nullcontext(partial(time_calls, Translator.load(model_path).search, is_batched=True))


def report_durations(timers: dict[str, Timer], sentences: list[str], line_count: int) -> None:
    """The interfaces alternate. Each round has other lines, because the page keeps its results."""
    rng, durations = random.Random(line_count), {name: [] for name in timers}
    for _ in range(ROUND_COUNT if line_count < SINGLE_ROUND_LINES else 1):
        inputs = [rng.sample(sentences, line_count) for _ in range(max(MIN_ROUND_LINES // line_count, 1))]
        for name, time_lines in timers.items():
            durations[name].append(statistics.median(map(time_lines, inputs)))
    for name, seconds in durations.items():
        print(f"{name}, {line_count:,} lines: {format_median_and_range(seconds, digits=4)} s", flush=True)


def main() -> None:
    names = ["translator", "command", "document", "saved-model", "generate", "page"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("sentences", type=Path)
    parser.add_argument("--lines", type=int, nargs="+", default=[1, 1000, 100_000], help="the inputs' line counts")
    parser.add_argument("--interfaces", nargs="+", choices=names, default=names)
    arguments = parser.parse_args()
    sentences = list(dict.fromkeys(read_lines(arguments.sentences)))  # every interface deduplicates its input
    if max(arguments.lines) > len(sentences):
        parser.error(f"--lines is {max(arguments.lines)}, but the file has {len(sentences)} distinct lines")
    with tempfile.TemporaryDirectory() as directory, ExitStack() as stack:
        timers = {
            name: stack.enter_context(open_interface(name, arguments.run, Path(directory)))
            for name in arguments.interfaces
        }
        for time_lines in timers.values():
            time_lines(["Hello."])  # traces the graph, or waits for the page's model
        for line_count in arguments.lines:
            report_durations(timers, sentences, line_count)


if __name__ == "__main__":
    main()
