"""Registration of this package's classes with Keras, so that `import gnmt_tf` suffices to load a saved model.

Importing Keras takes seconds, and translating with a `.tflite` file must not. So the classes are registered when the
program itself imports Keras, as proxies that import the real class on first use.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

_MODULES_BY_CLASS = {
    "GNMT": "gnmt_tf.model.gnmt",
    "Perplexity": "gnmt_tf.model.metrics",
    "AdditiveAttention": "gnmt_tf.layers",
    "ClippedLSTM": "gnmt_tf.layers",
    "ClippedLSTMCell": "gnmt_tf.layers",
}


def register_with_keras() -> None:
    """Register the proxies now if Keras is imported, and otherwise at the end of its import."""
    if keras := sys.modules.get("keras"):
        _register_proxies(keras)
    else:
        sys.meta_path.insert(0, _KerasFinder())


def _register_proxies(keras: ModuleType) -> None:
    for class_name in _MODULES_BY_CLASS:
        keras.utils.get_custom_objects().setdefault(f"gnmt_tf>{class_name}", _ClassProxy(class_name))


class _ClassProxy:
    """Importing the real class replaces this entry in Keras's registry."""

    def __init__(self, class_name: str) -> None:
        self._class_name = class_name

    def from_config(self, config: dict[str, Any]) -> Any:
        return getattr(import_module(_MODULES_BY_CLASS[self._class_name]), self._class_name).from_config(config)


class _KerasFinder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name == "keras" else None
        if spec is None or not isinstance(spec.loader, SourceFileLoader):
            return None
        spec.loader = _KerasLoader(spec.loader.name, spec.loader.path)
        return spec


class _KerasLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _register_proxies(module)
