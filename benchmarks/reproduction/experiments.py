"""Training and evaluation of the runs that test the paper's claims. Results are cached in the output directory."""

import json
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from filelock import FileLock, Timeout
from reproduction.clipping import check_clipping_disabled, check_patch_targets, disable_clipping
from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
from tensorboard.util.tensor_util import make_ndarray

from gnmt_tf import Corpus, Translator, load_settings, read_pairs, refine, train
from gnmt_tf.export import flatbuffer
from gnmt_tf.export.conversion import convert_function
from gnmt_tf.export.export import export
from gnmt_tf.export.placeholders import Placeholders
from gnmt_tf.files import write_text
from gnmt_tf.graph.search.forced_decoding import ForcedGraph
from gnmt_tf.graph.translation import TranslationGraph
from gnmt_tf.inference.backends.tensorflow import TensorFlowBackend
from gnmt_tf.model.saving import load_model
from gnmt_tf.quantization import Precision
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.training.checkpoint import restore_checkpoint

DEEP_MODEL = ["model.encoder_layers=8", "model.decoder_layers=8", "model.width=96", "model.dropout=0.1"]
PAPER_OPTIMIZER = ["training.optimizer=paper", "training.learning_rate=0.003", "training.weight_decay=0"]
FINE_TUNING_STEPS = "training.max_steps={fine_tuning_steps}"
OVERRIDES_BY_RUN = {  # applied to the multi30k-en-de config
    "wordpiece": [],
    "word": ["text.segmentation=word", "text.vocabulary_size=8000"],
    "character": ["text.segmentation=character", "text.max_pieces=300"],
    "mixed": ["text.segmentation=mixed", "text.vocabulary_size=8000"],
    "member": ["training.seed=2"],
    "unclipped": [],
    "adam": PAPER_OPTIMIZER,
    "sgd": [*PAPER_OPTIMIZER, "training.adam_steps=0"],
    "adam-then-sgd": [*PAPER_OPTIMIZER, "training.adam_steps={adam_steps}"],
    "residuals": DEEP_MODEL,
    "no-residuals": [*DEEP_MODEL, "model.residuals_from=null"],
    "four-bit": ["compression.precision=int4", "training.learning_rate=0.001", FINE_TUNING_STEPS],
    "refined": ["text.augment=false", FINE_TUNING_STEPS],  # applied to the defaults of `refine`
}


class ExperimentRunner:
    def __init__(self, data_directory: Path, output_directory: Path, step_count: int) -> None:
        def get_split_paths(split: str) -> tuple[Path, Path]:
            return data_directory / f"{split}.lc.norm.tok.en.gz", data_directory / f"{split}.lc.norm.tok.de.gz"

        check_patch_targets()  # fails before the first run is trained
        self._train_corpus, self._dev_corpus = (
            Corpus([source], [target]) for source, target in map(get_split_paths, ["train", "val"])
        )
        self.test_pairs = read_pairs(*get_split_paths("test_2016_flickr"))
        self.test_sources = [source for source, _ in self.test_pairs]
        self._output_directory, self._step_count = output_directory, step_count
        output_directory.mkdir(parents=True, exist_ok=True)

    def train_run(self, name: str, *, blocking: bool) -> None:
        """Train or resume the run `name`. If another process holds its lock, wait if `blocking`, and else skip it."""
        overrides = [
            override.format(adam_steps=self._step_count // 2, fine_tuning_steps=self._step_count // 5)
            for override in OVERRIDES_BY_RUN[name]
        ]
        output, parent_run = self._output_directory / name, self._output_directory / "wordpiece"
        lock = FileLock(self._output_directory / f"{name}.lock", blocking=blocking)
        with suppress(Timeout), lock, _get_clipping_context(name):
            if name == "refined":
                refine(parent_run, self._train_corpus, self._dev_corpus, output, load_settings(None, overrides))
            else:
                settings = load_settings("multi30k-en-de", [f"training.max_steps={self._step_count}", *overrides])
                init_from = parent_run if name == "four-bit" else None
                train(settings, self._train_corpus, self._dev_corpus, output, init_from=init_from)

    def translate_run(self, name: str, **search_overrides: float) -> list[str]:
        def compute_translations() -> list[str]:
            run = self._open_run(name)
            with _get_clipping_context(name):
                model = load_model(run.model_path)
                if name == "unclipped":
                    check_clipping_disabled(model)
                if name == "refined":  # uses the last weights, because the best on val may be the unrefined ones
                    restore_checkpoint(run.checkpoint_path, model.trainable_variables)
                search = run.load_settings().search.model_copy(update=search_overrides)
                graph = TranslationGraph(model, run.load_vocabulary(), search)
                return self._translate_test_set(Translator(TensorFlowBackend.from_graph(graph)))

        return self._get_cached_result(_make_cache_key(name, **search_overrides), compute_translations)

    def export_runs(self, names: list[str], precision: Precision = "int8", **search_overrides: Any) -> Path:
        path = self._output_directory / f"{_make_cache_key(*names, precision, **search_overrides)}.tflite"
        if not path.exists():
            overrides = {f"search.{key}": value for key, value in search_overrides.items()}
            export([self._output_directory / name for name in names], path, "tflite", precision, overrides)
        return path

    def translate_export(self, path: Path) -> list[str]:
        return self._get_cached_result(path.name, lambda: self._translate_test_set(Translator.load(path)))

    def score_references(self, name: str, precision: Precision) -> list[list[float]]:
        """Return the test references' log probabilities and piece counts. LiteRT computes them in `precision`."""

        def compute_scores() -> list[list[float]]:
            run = self._open_run(name)
            models, vocabulary = [load_model(run.model_path)], run.load_vocabulary()
            converted = convert_function(ForcedGraph(models).get_function(), models, precision, Placeholders())
            run_signature = Interpreter(model_content=flatbuffer.serialize_model(converted)).get_signature_runner()
            log_probabilities: list[float] = []
            piece_counts: list[float] = []
            for pair in self.test_pairs:
                source, target = (vocabulary.encode([line])[0][np.newaxis] for line in pair)
                (output,) = run_signature(source=source, target=target).values()
                log_probabilities.append(float(output.sum()))
                piece_counts.append(target.size)
            return [log_probabilities, piece_counts]

        return self._get_cached_result(_make_cache_key(name, precision, "scores"), compute_scores)

    def read_losses(self, name: str) -> list[tuple[int, float]]:
        """Return (step, training loss) from the run's TensorBoard logs."""
        losses = {
            event.step: float(make_ndarray(value.tensor))
            for path in sorted((self._output_directory / name / "logs").iterdir())
            for event in EventFileLoader(str(path)).Load()
            for value in event.summary.value
            if value.tag == "train/loss"
        }
        return sorted(losses.items())

    def _open_run(self, name: str) -> RunDirectory:
        return RunDirectory.open(self._output_directory / name)

    def _translate_test_set(self, translator: Translator) -> list[str]:
        return [hypothesis.text for (hypothesis,) in translator.search(self.test_sources)]

    def _get_cached_result(self, key: str, compute_result: Callable[[], Any]) -> Any:
        path = self._output_directory / f"{key}.json"
        if not path.exists():
            write_text(path, json.dumps(compute_result()))
        return json.loads(path.read_bytes())


def _get_clipping_context(run_name: str) -> AbstractContextManager[None]:
    return disable_clipping() if run_name == "unclipped" else nullcontext()


def _make_cache_key(*names: str, **settings: object) -> str:
    return "+".join([*names, *(f"{key}={value}" for key, value in settings.items())])
