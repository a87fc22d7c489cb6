"""Compare the speed of training and of .tflite decoding in this checkout with that of any commit.

    python benchmarks/regression.py COMMIT SOURCE TARGET

Each version runs in its own process, and they alternate, so that drift in the machine's speed affects both. Each
fine-tunes COMMIT's bundled model on the English-German pairs with a negligible learning rate, exports it, and
translates SOURCE. The exit status is 1 if a median slowdown exceeds 3%.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from itertools import batched
from pathlib import Path

from measurement import format_time_ratio, run_interleaved

import gnmt_tf
from gnmt_tf import cli
from gnmt_tf.training import trainer

CHECKOUT = Path(__file__).resolve().parent.parent
MAX_TIME_RATIO = 1.03
PAIR_COUNT, DEV_PAIR_COUNT = 2000, 20
STEPS_PER_TURN = 5
DECODING_WORKLOADS = {"50 sentences, singly": (50, 1), "200 sentences, batched": (200, 200)}  # count, batch size


def run_worker(directory: Path, round_count: int) -> None:
    """Run `round_count` + 1 turns of each workload. Each turn ends with a line on standard output."""
    assert Path(gnmt_tf.__file__).is_relative_to(os.environ["PYTHONPATH"]), gnmt_tf.__file__
    os.chdir(directory)
    run, compute_step_parameters = f"run-{os.getpid()}", trainer.compute_step_parameters

    def end_turn() -> None:
        print(flush=True)
        if not sys.stdin.readline():
            sys.exit()

    def start_step(step: int, *arguments: object) -> object:
        if step and step % STEPS_PER_TURN == 0:
            end_turn()
        return compute_step_parameters(step, *arguments)

    trainer.compute_step_parameters = start_step
    step_count = STEPS_PER_TURN * (round_count + 1) + 1
    settings = f"max_steps={step_count}", f"dev_interval={step_count}", "learning_rate=1e-9", "batch_pieces=1024"
    options = [f"--set=training.{setting}" for setting in settings]
    options += ["--source=train.en", "--target=train.de", "--dev-source=dev.en", "--dev-target=dev.de"]
    sys.stdin.readline()
    assert cli.main(["train", "--init-from=gnmt_tf/pretrained/en-de.tflite", f"--output={run}", *options]) == 0
    assert cli.main(["export", run, f"--output={run}.tflite"]) == 0
    translator, sources = gnmt_tf.Translator.load(f"{run}.tflite"), Path("train.en").read_text("utf-8").split("\n")
    for sentence_count, batch_size in DECODING_WORKLOADS.values():
        for _ in range(round_count + 1):
            for batch in batched(sources[:sentence_count], batch_size, strict=True):
                translator.search(batch)
            end_turn()


def time_turn(*workers: subprocess.Popen) -> float:
    """Run the next turn of all `workers` concurrently, and return its duration in seconds."""
    start_time = time.perf_counter()
    for worker in workers:
        print(file=worker.stdin, flush=True)
    if not all(worker.stdout.readline() for worker in workers):
        sys.exit("A worker exited. Its error is above.")
    return time.perf_counter() - start_time


def prepare_directory(directory: Path, commit: str, pairs: list[tuple[str, str]]) -> None:
    """Write the package of `commit` and the corpus files into `directory`."""
    archive = subprocess.check_output(["git", "archive", commit, "gnmt_tf"], cwd=CHECKOUT)
    subprocess.run(["tar", "-x", "-C", directory], input=archive, check=True)
    for name, subset in ("train", pairs[:PAIR_COUNT]), ("dev", pairs[-DEV_PAIR_COUNT:]):
        for language, lines in zip(("en", "de"), zip(*subset, strict=True), strict=True):
            (directory / f"{name}.{language}").write_text("\n".join(lines) + "\n", "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in "commit", "source", "target":
        parser.add_argument(name)
    parser.add_argument("--rounds", type=int, default=15, help="timed turns of each version for each workload")
    parser.add_argument("--worker-directory", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.worker_directory:
        run_worker(arguments.worker_directory, arguments.rounds)
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        prepare_directory(directory, arguments.commit, gnmt_tf.read_pairs(arguments.source, arguments.target))
        command = [sys.executable, *sys.argv, "--worker-directory", directory]
        start_worker = partial(subprocess.Popen, command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        workers = [
            stack.enter_context(start_worker(env=os.environ | {"PYTHONPATH": str(path)}))
            for path in (directory, CHECKOUT)
        ]
        median_ratios = []
        for name in f"{STEPS_PER_TURN} training steps", *DECODING_WORKLOADS:
            time_turn(*workers)  # includes the tracing or the export
            timers = {worker: partial(time_turn, worker) for worker in workers}
            baseline, current = run_interleaved(timers, arguments.rounds).values()
            median_ratios.append(statistics.median(new / old for old, new in zip(baseline, current, strict=True)))
            seconds, ratio = statistics.median(baseline), format_time_ratio(current, baseline, digits=3)
            print(f"{name}: {seconds:.3f} s in {arguments.commit}, and now {ratio} times that", flush=True)
    if max(median_ratios) > MAX_TIME_RATIO:
        sys.exit(f"A workload takes more than {MAX_TIME_RATIO} times the time of {arguments.commit}.")


if __name__ == "__main__":
    main()
