"""Exporting a run: write to a temporary path, verify the result, and rename it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from gnmt_tf.config import Settings
from gnmt_tf.errors import UserError
from gnmt_tf.export.replacement import Format, check_replaceable, write_export_atomically
from gnmt_tf.export.verification import MAX_SCORE_ERROR, VerificationResult, compare_translators
from gnmt_tf.files import check_local_path
from gnmt_tf.inference.backends.formats import SMOKE_TEST_SENTENCE
from gnmt_tf.inference.embedded_run import EmbeddedRun
from gnmt_tf.inference.ensemble import Ensemble, Paths
from gnmt_tf.inference.translator import Translator
from gnmt_tf.quantization import Precision
from gnmt_tf.run_layout import check_not_run_file

VERIFICATION_SENTENCE_COUNT = 32


def export(
    run: Paths,
    output: str | Path,
    format: Format = "tflite",
    precision: Precision | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> VerificationResult:
    """Export a run, or a list of runs as an ensemble. An existing export at `output` is replaced.

    `precision` defaults to int8, or to int4 for a run fine-tuned for int4. `overrides` holds `search.*` settings.
    """
    ensemble, output, overrides = Ensemble(run), Path(output), dict(overrides or {})
    settings = ensemble.load_settings()
    precision = precision or ("int4" if settings.compression.precision == "int4" else "int8")
    _validate_options(format, precision)
    search = Settings.from_flat_dict(settings.to_flat_dict() | overrides).search
    if invalid_keys := [key for key in overrides if not key.startswith("search.")]:
        raise UserError(f"An export can change only search settings, not {invalid_keys[0]}. Remove that override.")
    check_local_path(output)
    check_not_run_file(output)
    check_replaceable(output, format)
    models = ensemble.load_models()

    from gnmt_tf.export.saved_model import write_saved_model
    from gnmt_tf.export.tflite import write_tflite
    from gnmt_tf.graph.translation import TranslationGraph
    from gnmt_tf.inference.backends.tensorflow import TensorFlowBackend

    lexicon = ensemble.load_lexicon() if search.shortlist else None
    graph = TranslationGraph(models, ensemble.vocabulary, search, lexicon)
    original = TensorFlowBackend.from_graph(graph)
    description = {
        "precision": precision,
        "text": {"segmentation": ensemble.vocabulary.segmentation, "vocabulary_size": len(ensemble.vocabulary)},
        "models": [model.settings.model_dump() for model in models],
        "search": search.model_dump() | {"shortlist": lexicon is not None},
        **original.description,
    }
    sentences = ensemble.load_sample_sources()[:VERIFICATION_SENTENCE_COUNT] or [SMOKE_TEST_SENTENCE]
    with write_export_atomically(output, format) as temporary_path:
        if format == "tflite":
            weights = models[0].get_weights() if len(models) == 1 else None
            embedded_run = EmbeddedRun(settings.with_values(overrides), ensemble.vocabulary, lexicon, weights)
            write_tflite(graph, precision, description, embedded_run, temporary_path)
        else:
            write_saved_model(graph, precision, description, temporary_path)
        result = compare_translators(Translator.load(temporary_path), Translator(original), sentences)
        if not result.median_score_error <= MAX_SCORE_ERROR[precision]:
            remedy = "Fine-tune for 4 bits first" if precision == "int4" else "Train further"
            raise UserError(
                f"With --precision {precision}, the export's scores differ from the model's by "
                f"{result.median_score_error:.3f}, more than the {MAX_SCORE_ERROR[precision]} allowed, so nothing was "
                f"written. {remedy}, or try --precision float32."
            )
    return result


def _validate_options(format: Format, precision: Precision) -> None:
    for name, value, choices in ("format", format, get_args(Format)), ("precision", precision, get_args(Precision)):
        if value not in choices:
            raise UserError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
    if (format, precision) == ("saved-model", "int16x8"):
        raise UserError("TensorFlow has no 16-bit integer LSTM. Use --format tflite with --precision int16x8.")
