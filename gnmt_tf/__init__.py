"""GNMT on TensorFlow and Keras 3. Names are imported on first use, so that a `.tflite` file needs no TensorFlow."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from gnmt_tf.keras_registration import register_with_keras

# TensorFlow reads this on import. By default it uses oneDNN's faster matmuls only on the newest CPUs.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # by default TensorFlow reserves all memory of every GPU
register_with_keras()

if TYPE_CHECKING:
    from gnmt_tf import layers as layers
    from gnmt_tf.config import load_settings as load_settings
    from gnmt_tf.data.augmentation import Augmenter as Augmenter
    from gnmt_tf.data.corpus import Corpus as Corpus
    from gnmt_tf.data.corpus import read_pairs as read_pairs
    from gnmt_tf.data.datasets import make_batches as make_batches
    from gnmt_tf.documents.translation import translate_document as translate_document
    from gnmt_tf.errors import UserError as UserError
    from gnmt_tf.inference.memory import TranslationMemory as TranslationMemory
    from gnmt_tf.inference.scorer import Scorer as Scorer
    from gnmt_tf.inference.translator import Translator as Translator
    from gnmt_tf.model.gnmt import GNMT as GNMT
    from gnmt_tf.model.metrics import Perplexity as Perplexity
    from gnmt_tf.text.vocabulary import Vocabulary as Vocabulary
    from gnmt_tf.training.callbacks import AnnealClipping as AnnealClipping
    from gnmt_tf.training.callbacks import ValidationBLEU as ValidationBLEU
    from gnmt_tf.training.distill import distill as distill
    from gnmt_tf.training.refine import refine as refine
    from gnmt_tf.training.save_run import save_run as save_run
    from gnmt_tf.training.train import train as train
    from gnmt_tf.tuning.penalties import sweep_penalties as sweep_penalties
    from gnmt_tf.tuning.trials import tune as tune

_MODULES = {
    "GNMT": "model.gnmt",
    "AnnealClipping": "training.callbacks",
    "Augmenter": "data.augmentation",
    "Corpus": "data.corpus",
    "Perplexity": "model.metrics",
    "Scorer": "inference.scorer",
    "TranslationMemory": "inference.memory",
    "Translator": "inference.translator",
    "UserError": "errors",
    "ValidationBLEU": "training.callbacks",
    "Vocabulary": "text.vocabulary",
    "distill": "training.distill",
    "load_settings": "config",
    "make_batches": "data.datasets",
    "read_pairs": "data.corpus",
    "refine": "training.refine",
    "save_run": "training.save_run",
    "sweep_penalties": "tuning.penalties",
    "train": "training.train",
    "translate_document": "documents.translation",
    "tune": "tuning.trials",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name == "layers":
        return import_module(f"{__name__}.layers")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, "layers"})
