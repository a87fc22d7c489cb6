"""Compare `gnmt train` with OpenNMT-py's LSTM on Multi30k en→de: val BLEU against wall-clock time.

Each gnmt data point is a separate run, timed from process start to exit. Results are cached in the output directory,
so an interrupted benchmark resumes. The machine must be otherwise idle.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

from baseline_process import PEER_DIRECTORY
from matplotlib.figure import Figure

from gnmt_tf.run_directory import RunDirectory

BLEU_THRESHOLDS = (35.0, 39.5)
Point = dict[str, float]  # has the keys "seconds" and "bleu"


def train_peer(data_directory: Path, output_directory: Path, python: Path) -> list[Point]:
    curve_path = output_directory / "curve.json"
    if not curve_path.exists():
        shutil.rmtree(output_directory, ignore_errors=True)
        subprocess.run([python, PEER_DIRECTORY / "opennmt_train.py", data_directory, output_directory], check=True)
    return json.loads(curve_path.read_text())["curve"]


def train_gnmt(data_directory: Path, run_path: Path, max_minutes: float) -> Point:
    result_path = run_path.with_name(f"{run_path.name}.json")
    if not result_path.exists():
        shutil.rmtree(run_path, ignore_errors=True)  # the time of a resumed run would exclude its earlier steps
        command = [sys.executable, "-m", "gnmt_tf", "train", "multi30k-en-de", f"--output={run_path}"]
        command.append(f"--set=training.max_minutes={max_minutes}")
        for flag_prefix, split in ("--", "train"), ("--dev-", "val"):
            for side, language in ("source", "en"), ("target", "de"):
                command += [flag_prefix + side, str(data_directory / f"{split}.lc.norm.tok.{language}.gz")]
        start_time = time.monotonic()
        subprocess.run(command, check=True)
        seconds = time.monotonic() - start_time
        bleu = max(score.bleu for score in RunDirectory.open(run_path).load_metadata().dev_scores)
        result_path.write_text(json.dumps({"seconds": seconds, "bleu": bleu}))
    return json.loads(result_path.read_text())


def find_time_to_threshold(curve: list[Point], min_bleu: float) -> float | None:
    return min((point["seconds"] for point in curve if point["bleu"] >= min_bleu), default=None)


def plot_curves(curves: dict[str, list[Point]], path: Path) -> None:
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    for threshold in BLEU_THRESHOLDS:
        axes.axhline(threshold, color="0.8", linewidth=0.8)
    for label, curve in curves.items():
        axes.plot([point["seconds"] / 60 for point in curve], [point["bleu"] for point in curve], "o-", label=label)
    axes.set(xlabel="Minutes since process start", ylabel="Multi30k val BLEU", xlim=0, ylim=(24, 43))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, help="Multi30k's data/task1/tok directory, with gzipped files")
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--peer-python", type=Path, required=True, help="the Python of the peers' environment")
    parser.add_argument("--minutes", type=float, nargs="+", default=[2.75, 4.25, 16], help="the budget of each run")
    arguments = parser.parse_args()
    data_directory, output_directory = arguments.data_directory, arguments.output_directory

    peer_curve = train_peer(data_directory, output_directory / "opennmt", arguments.peer_python)
    gnmt_curve = [
        train_gnmt(data_directory, output_directory / f"gnmt-{minutes:g}", minutes) for minutes in arguments.minutes
    ]
    curves = {"gnmt train (one run per point)": gnmt_curve, "OpenNMT-py LSTM": peer_curve}
    plot_curves(curves, output_directory / "training.png")
    for threshold in BLEU_THRESHOLDS:
        gnmt_seconds, peer_seconds = (find_time_to_threshold(curve, threshold) for curve in curves.values())
        cells = [f"{seconds:.0f} s" if seconds else "not reached" for seconds in (gnmt_seconds, peer_seconds)]
        ratio = f", time ratio {peer_seconds / gnmt_seconds:.1f}" if gnmt_seconds and peer_seconds else ""
        print(f"{threshold} BLEU: gnmt {cells[0]}, OpenNMT-py {cells[1]}{ratio}")


if __name__ == "__main__":
    main()
