"""The metadata of a run or an export, for `gnmt info`. Only a SavedModel requires TensorFlow."""

import zipfile
from pathlib import Path
from typing import Any

from gnmt_tf.errors import FileError
from gnmt_tf.files import get_size_in_bytes
from gnmt_tf.inference.loading import open_backend
from gnmt_tf.run_directory import PARSE_ERRORS, RunDirectory


def get_model_info(path: Path) -> dict[str, Any]:
    """Return JSON values, with a key for each section of settings. An export from an earlier version has fewer."""
    if RunDirectory(path).exists():
        kind, info = "run", _get_run_info(RunDirectory(path))
    else:
        backend = open_backend([path], threads=1)
        kind, info = "tflite" if path.is_file() else "saved-model", dict(backend.description)
        info.setdefault("search", {"beam_size": backend.beam_size})
    return {"kind": kind, "bytes": get_size_in_bytes(path), **info}


def _get_run_info(run: RunDirectory) -> dict[str, Any]:
    metadata, model_score = run.load_metadata(), run.load_model_score()
    settings = metadata.settings.model_dump()
    info: dict[str, Any] = {
        "format": metadata.format_version,
        "weights": _count_weights(run.model_path) if run.model_path.exists() else None,
        "planned_steps": metadata.total_steps,
    }
    if metadata.dev_scores:
        info["last_scored_step"] = metadata.dev_scores[-1].step
    if model_score:
        info |= {"best_step": model_score.step, "best_dev_bleu": model_score.bleu}
    if run.has_vocabulary() or run.has_weights():
        run.check_corpus_artifacts()
        settings["text"]["vocabulary_size"] = len(run.load_vocabulary())  # the setting is only an upper bound
        info["familiarity"] = run.load_vocabulary().get_source_profile().to_dict()
    return info | settings


def _count_weights(model_path: Path) -> int:
    import h5py

    sizes: list[int] = []
    try:
        with zipfile.ZipFile(model_path) as archive, h5py.File(archive.open("model.weights.h5")) as weights:
            weights.visititems(lambda _, item: sizes.append(getattr(item, "size", 0)))
    except PARSE_ERRORS as error:
        raise FileError(f"{model_path} is corrupt ({error}). Restore it from a backup.") from None
    return int(sum(sizes))
