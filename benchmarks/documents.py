"""Compare the CPU time of translating a document with that of translating its text as plain lines.

    python benchmarks/documents.py DOCUMENT... [--model MODEL]

The lines are exactly the distinct segments that the document sends to the model, so the difference is the cost of
parsing, validation, smaller batches and serialization. Both run `gnmt translate` in this process, alternately, on one
thread. The exit status is 1 if a document's median speed is below 70% of that of its lines.
"""

import argparse
import io
import statistics
import sys
import tempfile
import time
from contextlib import redirect_stderr
from pathlib import Path
from unittest.mock import patch

from gnmt_tf import Translator
from gnmt_tf.cli import main as run_command

MIN_SPEED_RATIO = 0.7


def measure_cpu_seconds(input_path: Path, options: list[str]) -> float:
    start = time.process_time()
    with redirect_stderr(io.StringIO()) as messages:
        exit_code = run_command(["translate", "--input", str(input_path), *options])
    if exit_code:
        sys.exit(messages.getvalue())
    return time.process_time() - start


def extract_lines(document_path: Path, options: list[str]) -> list[str]:
    with patch.object(Translator, "search", autospec=True, side_effect=Translator.search) as search:
        measure_cpu_seconds(document_path, options)
    return [line for call in search.call_args_list for line in call.args[1]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("documents", type=Path, nargs="+")
    parser.add_argument("--model", help="by default the bundled model")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    median_ratios = []
    print("| Document | Distinct segments | Lines, CPU s | Document, CPU s | Speed (range) |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        lines_path = Path(directory, "lines.txt")
        options = ["--threads", "1", "--output", str(Path(directory, "output")), "--overwrite", "--language", "de"]
        options += ["--model", arguments.model] if arguments.model else []
        for document_path in arguments.documents:
            lines = extract_lines(document_path, options)
            lines_path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
            rounds = [
                (measure_cpu_seconds(lines_path, options), measure_cpu_seconds(document_path, options))
                for _ in range(arguments.rounds)
            ]
            line_seconds, document_seconds = map(statistics.median, zip(*rounds, strict=True))
            ratios = [baseline / seconds for baseline, seconds in rounds]
            median_ratios.append(statistics.median(ratios))
            print(
                f"| {document_path.name} | {len(lines):,} | {line_seconds:.2f} | {document_seconds:.2f} "
                f"| {median_ratios[-1]:.0%} ({min(ratios):.0%} to {max(ratios):.0%}) |"
            )
    return int(min(median_ratios) < MIN_SPEED_RATIO)


if __name__ == "__main__":
    sys.exit(main())
