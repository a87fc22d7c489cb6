"""The parts of tensorflow-model-optimization that work with Keras 3, imported without the library's side effect.

The import sets TF_USE_LEGACY_KERAS=1, which would switch `tf.keras` to Keras 2 here and in every child process.
"""

import os

import tensorflow as tf

dir(tf.keras)  # `tf.keras` reads the variable on first use, so resolve it before the library does
_original_value = os.environ.get("TF_USE_LEGACY_KERAS")
try:
    import tensorflow_model_optimization as tfmot
finally:
    os.environ.pop("TF_USE_LEGACY_KERAS", None)
    if _original_value is not None:
        os.environ["TF_USE_LEGACY_KERAS"] = _original_value

LastValueQuantizer = tfmot.quantization.keras.quantizers.LastValueQuantizer
PolynomialDecay = tfmot.sparsity.keras.PolynomialDecay
