"""Detection of a model's format, and creation of the backend that runs it."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from gnmt_tf.dependencies import import_tensorflow
from gnmt_tf.errors import UserError
from gnmt_tf.inference.backends.base import Backend

if TYPE_CHECKING:
    from gnmt_tf.inference.ensemble import Paths
    from gnmt_tf.model.gnmt import GNMT
    from gnmt_tf.text.vocabulary import Vocabulary


def open_backend(models: Paths, threads: int | None, vocabulary: Vocabulary | str | Path | None = None) -> Backend:
    """Open one export, or an `Ensemble` of any size. `threads` applies to a `.tflite` file; None means all cores."""
    sources = list_models(models)
    paths = [source for source in sources if isinstance(source, Path) and not is_keras_file(source)]
    exports = [path for path in paths if path.is_file() or (path / "saved_model.pb").is_file()]
    if exports and len(sources) > 1:
        raise UserError(
            f"{exports[0]} is not a run directory or a .keras file, so it cannot be a member of an ensemble. "
            "`gnmt export` writes several runs as one file."
        )
    if exports and vocabulary is not None:
        raise UserError(f"{exports[0]} is an export, which contains its vocabulary. Omit the argument `vocabulary`.")
    if exports and exports[0].is_file():  # before the imports below, which would slow the startup
        from gnmt_tf.inference.backends.litert import LiteRTBackend

        return LiteRTBackend(exports[0], threads or os.process_cpu_count() or 1)
    from gnmt_tf.inference.ensemble import Ensemble
    from gnmt_tf.run_directory import RunDirectory

    for path in paths:
        if path not in exports and not RunDirectory(path).exists():
            problem = "is not" if path.exists() else "does not exist. It should be"
            raise UserError(f"{path} {problem} a run directory, a SavedModel directory, or a .tflite or .keras file.")
    ensemble = None if exports else Ensemble(sources, vocabulary)
    import_tensorflow()
    from gnmt_tf.inference.backends.tensorflow import TensorFlowBackend

    return TensorFlowBackend.from_ensemble(ensemble) if ensemble else TensorFlowBackend.from_saved_model(exports[0])


def list_models(models: Paths) -> list[Path | GNMT]:
    """Return `models` as a list in which every path is a `Path`."""
    is_collection = isinstance(models, Iterable) and not isinstance(models, str)
    sources: Iterable[str | Path | GNMT] = models if is_collection else [models]  # type: ignore[assignment,list-item]
    return [Path(source) if isinstance(source, str | os.PathLike) else source for source in sources]


def is_keras_file(path: Path) -> bool:
    """Return whether `path` is a `.keras` file. Raise `UserError` for a Keras file that holds only weights."""
    if path.name.endswith(".weights.h5"):
        raise UserError(
            f"{path} holds only weights, without the model's settings and vocabulary. Create the GNMT, call "
            "model.load_weights(path) and pass the model, or save a .keras file (save_weights_only=False)."
        )
    return path.suffix == ".keras" and path.is_file()
