"""Selecting the training backend by Keras's backend setting. The framework is imported here, and not before."""

import os

from gnmt_tf.config import Settings
from gnmt_tf.dependencies import import_tensorflow, require_tensorflow, suppress_startup_logs
from gnmt_tf.errors import UserError
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.training.backends.base import TrainingBackend
from gnmt_tf.training.backends.cluster import Cluster
from gnmt_tf.training.warm_start import WarmStart


def create_backend(settings: Settings, cluster: Cluster | None) -> TrainingBackend:
    """Select the devices, or join `cluster`. Raise `UserError` if the backend cannot train with `settings`."""
    if import_keras_backend() == "jax":
        from gnmt_tf.training.backends.jax import JaxTrainingBackend

        return JaxTrainingBackend(settings)
    from gnmt_tf.training.backends.tensorflow.backend import TensorFlowTrainingBackend
    from gnmt_tf.training.backends.tensorflow.strategy_selection import create_strategy

    return TensorFlowTrainingBackend(create_strategy(settings.training, cluster))


def run_cluster_worker(run: RunDirectory, warm_start: WarmStart | None, cluster: Cluster, settings: Settings) -> None:
    """Work as a task of `cluster` other than the chief, until the chief exits."""
    if import_keras_backend() == "jax":
        from gnmt_tf.training.backends.jax import check_settings_supported

        check_settings_supported(settings)
    from gnmt_tf.training.backends.tensorflow.worker import run_worker

    run_worker(run, warm_start, cluster, settings.training)


def import_keras_backend() -> str:
    """Import Keras with the framework that KERAS_BACKEND or keras.json names, and return that name."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    try:
        with suppress_startup_logs():
            import keras
    except ModuleNotFoundError as error:
        if error.name in ("jax", "jaxlib"):
            raise UserError('KERAS_BACKEND is jax, but JAX is not installed. Run `pip install ".[jax]"`.') from None
        require_tensorflow()
        raise
    name = keras.backend.backend()
    if name == "tensorflow":
        import_tensorflow()
    elif name != "jax":
        raise UserError(f"KERAS_BACKEND is {name}, which cannot train. Set it to tensorflow or jax.")
    return name
