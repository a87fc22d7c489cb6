"""Creating the strategy that `training.strategy` names."""

import tensorflow as tf

from gnmt_tf.config import TrainingSettings
from gnmt_tf.errors import UserError
from gnmt_tf.training.backends.cluster import Cluster
from gnmt_tf.training.backends.tensorflow.devices import configure_gpus, describe_devices, has_gpu, select_local_devices
from gnmt_tf.training.backends.tensorflow.multi_worker import MultiWorkerStrategy
from gnmt_tf.training.backends.tensorflow.parameter_server import AsyncParameterServerStrategy
from gnmt_tf.training.backends.tensorflow.strategies import LocalStrategy


def create_strategy(settings: TrainingSettings, cluster: Cluster | None) -> LocalStrategy:
    """Call this before TensorFlow runs any operation, because the first one freezes the device configuration."""
    if settings.strategy == "tpu":
        strategy = _create_tpu_strategy()
        return LocalStrategy(strategy, f"on {strategy.num_replicas_in_sync} TPU cores", use_xla=True)
    if cluster:
        strategy_class = MultiWorkerStrategy if settings.strategy == "multi_worker" else AsyncParameterServerStrategy
        return strategy_class(cluster, settings.peer_timeout)
    configure_gpus(settings.devices)
    devices = select_local_devices(settings.devices)
    description = describe_devices(len(devices))
    if settings.strategy == "model_parallel":
        if len(devices) == 1:
            raise UserError("training.strategy=model_parallel needs two GPUs or more, or training.devices=2 on a CPU.")
        return LocalStrategy(tf.distribute.get_strategy(), f"partitioned over {description}", pipeline_devices=devices)
    if len(devices) == 1:
        return LocalStrategy(tf.distribute.get_strategy(), f"on {description}", use_xla=has_gpu())
    return LocalStrategy(tf.distribute.MirroredStrategy(devices), f"mirrored on {description}", use_xla=has_gpu())


def _create_tpu_strategy() -> tf.distribute.Strategy:
    if not tf.config.list_physical_devices("TPU"):
        raise UserError(
            "training.strategy is tpu, but TensorFlow sees no TPU, and its TPU build ends at version 2.20. "
            'On a TPU VM, run `pip install "jax[tpu]"` and repeat this command with KERAS_BACKEND=jax.'
        )
    # With any name but "local", the resolver would query the cloud's metadata service.
    return tf.distribute.TPUStrategy(tf.distribute.cluster_resolver.TPUClusterResolver.connect("local"))
