"""Reading and writing a `GNMT` as a `.keras` file."""

from pathlib import Path

import keras

from gnmt_tf.errors import UserError
from gnmt_tf.files import write_atomically
from gnmt_tf.model.gnmt import GNMT


def load_model(path: Path) -> GNMT:
    """Load the model at `path` without running any Python from the file."""
    try:
        model = keras.saving.load_model(path, compile=False, safe_mode=True)
    except MemoryError:
        raise
    except Exception as error:  # zipfile, zlib, json, h5py and Keras each raise their own types on corrupt data
        raise UserError(f"{path} is corrupt or is not a GNMT model: {error}") from None
    if not isinstance(model, GNMT):
        raise UserError(f"{path} is not a GNMT model: it holds a {type(model).__name__}.")
    return model


def save_model(model: GNMT, path: Path) -> None:
    """Save `model` without its optimizer state, which would triple the size."""
    uncompiled = type(model).from_config(model.get_config())
    uncompiled.set_weights(model.get_weights())
    with write_atomically(path) as temporary_path:
        uncompiled.save(temporary_path)
