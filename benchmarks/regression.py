"""Time a `gnmt train` step, a `model.fit` step and .tflite decoding in this checkout and in a baseline checkout.

    python benchmarks/regression.py BASELINE_CHECKOUT DATA_DIRECTORY

DATA_DIRECTORY holds `train.en` and `train.de`, optionally compressed, such as Multi30k's. Each version runs in its own
process, and they alternate, so that drift in the machine's speed affects both. Both use one run that the baseline
writes. Its model is untrained unless you pass --run, so every translation reaches the length limit. The exit status
is 1 if a median slowdown exceeds 3%.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
MAX_TIME_RATIO = 1.03
VOCABULARY_PAIR_COUNT, VOCABULARY_SIZE = 5000, 4000
EPOCH_PAIR_COUNT = 300  # a training turn is one epoch of these, so both versions process the same pairs
SENTENCE_COUNT = 16
WARMUP_ROUND_COUNT = 1
# The function that each version's training loop calls once at the start of a step.
STEP_HOOKS = [("gnmt_tf.training.trainer", "compute_step_parameters"), ("gnmt_tf.training.supervisor", "plan_step")]


class WorkloadStopped(BaseException):
    """Unwinds a worker's training loop."""


class Worker:
    """The code of a worker process. It imports `gnmt_tf` from the checkout in PYTHONPATH."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.api = import_module("gnmt_tf")
        if Path(self.api.__file__).parent.parent != Path(os.environ["PYTHONPATH"]):
            sys.exit(f"gnmt_tf was imported from {self.api.__file__}, not from {os.environ['PYTHONPATH']}.")
        paths = [min(arguments.data_directory.glob(f"train.{language}*")) for language in ("en", "de")]
        self.pairs = self.api.read_pairs(*paths)[:VOCABULARY_PAIR_COUNT]
        self.run = arguments.run
        self.directory = Path(tempfile.mkdtemp(dir=arguments.worker_directory))
        self.turn_start = time.perf_counter()

    def end_turn(self, unit_count: int = 1) -> None:
        """Report the seconds per step or sentence since the turn started, and block until the next turn."""
        print((time.perf_counter() - self.turn_start) / unit_count, flush=True)
        if sys.stdin.readline().strip() != "continue":
            raise WorkloadStopped
        self.turn_start = time.perf_counter()

    def create_run(self) -> None:
        import_module("keras").utils.set_random_seed(0)
        vocabulary = self.api.Vocabulary.learn(self.pairs, VOCABULARY_SIZE)
        self.api.save_run(self.run, self.api.GNMT(len(vocabulary)), vocabulary, self.pairs)
        self.end_turn()

    def make_batches(self) -> tuple:
        vocabulary = self.api.Vocabulary.load(self.run / "vocabulary.json")
        return self.api.make_batches(self.pairs[:EPOCH_PAIR_COUNT], vocabulary), vocabulary

    def time_train(self) -> None:
        step_count = len(self.make_batches()[0])
        package = Path(self.api.__file__).parent.parent
        module_name, function_name = next(
            hook for hook in STEP_HOOKS if (package / f"{hook[0].replace('.', '/')}.py").exists()
        )
        module = import_module(module_name)
        original_function = getattr(module, function_name)

        def start_step(step: int, *arguments: object) -> object:
            if step and step % step_count == 0:
                self.end_turn(step_count)
            return original_function(step, *arguments)

        setattr(module, function_name, start_step)
        corpora = []
        for name, pairs in ("train", self.pairs[:EPOCH_PAIR_COUNT]), ("dev", self.pairs[-10:]):
            paths = [self.directory / f"{name}.{language}" for language in ("en", "de")]
            for path, lines in zip(paths, zip(*pairs, strict=True), strict=True):
                path.write_text("\n".join(lines) + "\n", encoding="utf-8")
            corpora.append(self.api.Corpus(paths[:1], paths[1:]))
        # Explicit values, so that neither version selects its own defaults for the corpus.
        defaults = self.api.load_settings()
        overrides = [f"model.{key}={value}" for key, value in defaults.model.model_dump(exclude_none=True).items()]
        overrides += [f"training.batch_pieces={defaults.training.batch_pieces}", "text.augment=false"]
        settings = self.api.load_settings(None, [*overrides, "training.max_steps=9999", "training.dev_interval=9999"])
        self.api.train(settings, *corpora, self.directory / "run", vocabulary_from=self.run)

    def time_fit(self) -> None:
        keras = import_module("keras")
        batches, vocabulary = self.make_batches()
        model = self.api.GNMT(len(vocabulary))
        model.compile(optimizer=keras.optimizers.Adam(), jit_compile=False)
        callback = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: self.end_turn(len(batches)))
        model.fit(batches, epochs=9999, shuffle=False, verbose=0, callbacks=[callback])

    def export_model(self) -> None:
        import_module("gnmt_tf.export.export").export(self.run, self.directory / "model.tflite")
        self.end_turn()

    def time_decoding(self, batch_size: int = 1, sentence_count: int = SENTENCE_COUNT) -> None:
        translator = self.api.Translator.load(self.directory / "model.tflite")
        sources = [source for source, _ in self.pairs[:sentence_count]]
        while True:
            for start in range(0, sentence_count, batch_size):
                translator.search(sources[start : start + batch_size])
            self.end_turn(sentence_count)

    def time_batch_decoding(self) -> None:
        self.time_decoding(4 * SENTENCE_COUNT, 4 * SENTENCE_COUNT)

    def serve_commands(self) -> None:
        """Run the method that each line of standard input names, until it is stopped."""
        while method_name := sys.stdin.readline().strip():
            with suppress(WorkloadStopped):
                getattr(self, method_name)()


WORKLOADS = {
    "time_train": "gnmt train, one step",
    "time_fit": "model.fit, one step",
    "time_decoding": ".tflite, one sentence",
    "time_batch_decoding": ".tflite, a sentence in a batch",
}


def send_command(processes: list[subprocess.Popen], command: str, *, has_reply: bool = True) -> list[float]:
    for process in processes:
        print(command, file=process.stdin, flush=True)
    replies = [process.stdout.readline() for process in processes] if has_reply else []
    if not all(replies):
        sys.exit(f"A worker exited during {command!r}. Its error is above.")
    return list(map(float, replies))


def run_workload(processes: list[subprocess.Popen], method_name: str, round_count: int) -> list[list[float]]:
    """Return each process's seconds in each round. The first turn, which traces, runs concurrently and is untimed."""
    send_command(processes, method_name)
    seconds = {process: [] for process in processes}
    for round_index in range(round_count):
        for process in processes[:: -1 if round_index % 2 else 1]:
            seconds[process] += send_command([process], "continue")
    send_command(processes, "stop", has_reply=False)
    return [values[WARMUP_ROUND_COUNT:] for values in seconds.values()]


def compare_checkouts(arguments: argparse.Namespace) -> bool:
    """Print the comparison, and return whether every workload is within `MAX_TIME_RATIO`."""
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        command = [sys.executable, "-W", "ignore", __file__, arguments.baseline, arguments.data_directory]
        command += ["--run", arguments.run or directory / "run", "--worker-directory", directory]
        processes = []
        for checkout in arguments.baseline.resolve(), CHECKOUT:
            environment = os.environ | {"PYTHONPATH": str(checkout), "TF_CPP_MIN_LOG_LEVEL": "3"}
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            processes.append(stack.enter_context(subprocess.Popen(command, env=environment, text=True, **pipes)))
        if not arguments.run:
            run_workload(processes[:1], "create_run", 0)
        run_workload(processes, "export_model", 0)
        median_ratios = []
        for method_name, label in WORKLOADS.items():
            baseline, current = run_workload(processes, method_name, WARMUP_ROUND_COUNT + arguments.rounds)
            ratios = [new / old for old, new in zip(baseline, current, strict=True)]
            median_ratios.append(statistics.median(ratios))
            print(
                f"{label}: baseline {1e3 * statistics.median(baseline):.1f} ms, "
                f"current {1e3 * statistics.median(current):.1f} ms, "
                f"ratio {median_ratios[-1]:.3f} ({min(ratios):.3f} to {max(ratios):.3f})",
                flush=True,
            )
    return max(median_ratios) <= MAX_TIME_RATIO


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("baseline", type=Path, help="a checkout of the version to compare with")
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--run", type=Path, help="a trained run to export, which both versions can open")
    parser.add_argument("--rounds", type=int, default=7, help="timed turns of each version for each workload")
    parser.add_argument("--worker-directory", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.worker_directory:
        Worker(arguments).serve_commands()
    elif not compare_checkouts(arguments):
        sys.exit(f"A workload takes more than {MAX_TIME_RATIO} times the baseline's time.")


if __name__ == "__main__":
    main()
