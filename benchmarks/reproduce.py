"""Test the paper's claims on Multi30k with short runs of equal budget, and print the tables of docs/reproduction.md.

An interrupted invocation resumes. With --train-only, several processes can train different runs concurrently.
"""

import argparse
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from models import time_exports
from reproduction.bootstrap import format_bleu_rows, format_interval
from reproduction.experiments import OVERRIDES_BY_RUN, ExperimentRunner

from gnmt_tf.quantization import Precision

PENALTIES = [(0.0, 0.0), (0.2, 0.2), (0.6, 0.0), (1.0, 0.0), (0.6, 0.6), (1.0, 1.0)]  # (alpha, beta)
RUNS_BY_PLOT = {
    "Optimizers": {"Adam": "adam", "SGD": "sgd", "Adam, then SGD": "adam-then-sgd"},
    "Clipping": {"δ from 8 to 1, γ = 25": "wordpiece", "No clipping": "unclipped"},
}
QUANTIZED_MODELS: dict[str, tuple[str, Precision]] = {  # label: (run name, precision)
    "float32": ("wordpiece", "float32"),
    "int8": ("wordpiece", "int8"),
    "int16x8": ("wordpiece", "int16x8"),
    "int4": ("wordpiece", "int4"),
    "int4, fine-tuned": ("four-bit", "int4"),
}


def format_table(
    title: str, systems: dict[str, list[str]], references: list[str], columns: dict[str, list[str]] | None = None
) -> str:
    """Return a Markdown table. `systems` maps a label to its translations, and the first system is the baseline."""
    columns = columns or {}
    header = [title, "BLEU", "Difference", *columns]
    scores, differences = zip(*format_bleu_rows(list(systems.values()), references), strict=True)
    rows = [header, ["---"] * len(header), *zip(systems, scores, differences, *columns.values(), strict=True)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in rows)


def format_log_perplexity(log_probabilities: list[float], piece_counts: list[float]) -> str:
    return format_interval(lambda sums: -sums[0] / sums[1], np.array([log_probabilities, piece_counts]).T, digits=3)


def generate_tables(runner: ExperimentRunner) -> Iterator[str]:
    references = [target for _, target in runner.test_pairs]

    def compare_runs(title: str, run_names: dict[str, str]) -> str:
        return format_table(title, {label: runner.translate_run(name) for label, name in run_names.items()}, references)

    def compare_exports(title: str, paths: dict[str, Path], extra_columns: dict[str, list[str]] | None = None) -> str:
        systems = {label: runner.translate_export(path) for label, path in paths.items()}
        sizes = [f"{path.stat().st_size / 1e6:.2f}" for path in paths.values()]
        unbatched_ms, batched_ms = time_exports(list(paths.values()), runner.test_sources)
        columns = {"MB": sizes, "Unbatched ms": unbatched_ms, "Batched ms": batched_ms}
        return format_table(title, systems, references, columns | (extra_columns or {}))

    segmentations = ["wordpiece", "word", "character", "mixed"]
    yield compare_exports("Segmentation", {name: runner.export_runs([name]) for name in segmentations})
    for title, name in ("Before refinement", "wordpiece"), ("After refinement", "refined"):
        systems = {
            f"α = {alpha:g}, β = {beta:g}": runner.translate_run(name, alpha=alpha, beta=beta)
            for alpha, beta in PENALTIES
        }
        yield format_table(title, systems, references)
    yield compare_runs("Refinement", {"Unrefined": "wordpiece", "Refined": "refined"})
    unpruned_path = runner.export_runs(["wordpiece"], prune_margin=None)
    yield compare_exports("Pruning", {"None": unpruned_path, "Margin of 3": runner.export_runs(["wordpiece"])})
    yield compare_runs("8+8 layers", {"Residuals": "residuals", "No residuals": "no-residuals"})
    for title, run_names in RUNS_BY_PLOT.items():
        yield compare_runs(title, run_names)

    paths = {label: runner.export_runs([name], precision) for label, (name, precision) in QUANTIZED_MODELS.items()}
    perplexities = [format_log_perplexity(*runner.score_references(*model)) for model in QUANTIZED_MODELS.values()]
    yield compare_exports("Precision", paths, {"Log perplexity": perplexities})
    ensembles = {"Seed 1": ["wordpiece"], "Seed 2": ["member"], "Both": ["wordpiece", "member"]}
    yield compare_exports("Ensemble", {label: runner.export_runs(names) for label, names in ensembles.items()})


def plot_loss_curves(runner: ExperimentRunner, path: Path) -> None:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    subplots = figure.subplots(1, len(RUNS_BY_PLOT), sharey=True)
    for axes, (title, run_names) in zip(subplots, RUNS_BY_PLOT.items(), strict=True):
        for label, name in run_names.items():
            axes.plot(*zip(*runner.read_losses(name), strict=True), label=label)
        axes.set(title=title, xlabel="Step", ylabel="Training loss", ylim=(2, math.log(4000)))
        axes.legend(frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, help="Multi30k's data/task1/tok directory, with gzipped files")
    parser.add_argument("output_directory", type=Path, help="for the runs and their cached results")
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--train-only", action="store_true")
    arguments = parser.parse_args()
    runner = ExperimentRunner(arguments.data_directory, arguments.output_directory, arguments.steps)
    for name in OVERRIDES_BY_RUN:
        runner.train_run(name, blocking=not arguments.train_only)
    if not arguments.train_only:
        for table in generate_tables(runner):
            print(table, flush=True)
        plot_loss_curves(runner, arguments.output_directory / "curves.png")


if __name__ == "__main__":
    main()
