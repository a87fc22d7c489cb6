"""The text-to-text methods of `GNMT`. They import from higher packages, and require the TensorFlow backend."""

from collections.abc import Iterable
from os import PathLike
from typing import TYPE_CHECKING, Any, cast

import keras

from gnmt_tf.errors import UserError

if TYPE_CHECKING:
    from gnmt_tf.model.gnmt import GNMT

EXPORT_FORMATS: dict[str, Any] = {"tf_saved_model": "saved-model", "litert": "tflite"}  # Keras's name: `gnmt export`'s


class TextInterface(keras.Model):
    _translator: Any = None

    def generate(self, inputs: str | Iterable[str], *, beam_size: int | None = None) -> str | list[str]:
        """Translate one line, or several, by beam search with the current weights. The search is traced only once."""
        from gnmt_tf.inference.translator import Translator

        if self._translator is None:
            self._translator = Translator.load(cast("GNMT", self))
        if isinstance(inputs, str):
            return self._translator.translate([inputs], beam_size=beam_size)[0]
        return self._translator.translate(inputs, beam_size=beam_size)

    def export(
        self, filepath: str | PathLike[str], format: str = "tf_saved_model", verbose: Any = None, **options: Any
    ) -> Any:
        """Write the verified text-to-text export that `gnmt export` writes, and return the verification's result.

        Args:
            filepath: The output path.
            format: "tf_saved_model" for a SavedModel directory, or "litert" for a `.tflite` file.
            verbose: Accepted for compatibility with `keras.Model.export`. Nothing is printed.
            **options: `precision` (default "int8") and `overrides` of `gnmt_tf.export.export.export`.
        """
        from gnmt_tf.export.export import export

        if format not in EXPORT_FORMATS:
            raise UserError(f"format={format!r} is not supported. Pass one of {', '.join(map(repr, EXPORT_FORMATS))}.")
        return export(cast("GNMT", self), str(filepath), EXPORT_FORMATS[format], **options)
