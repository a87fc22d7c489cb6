"""The main loop of a cluster process other than the chief. It writes no files."""

from gnmt_tf.config import TrainingSettings
from gnmt_tf.console import log_message
from gnmt_tf.data.shards import list_shard_paths
from gnmt_tf.errors import UserError
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.training.backends.cluster import Cluster
from gnmt_tf.training.backends.tensorflow.context import TrainingContext
from gnmt_tf.training.backends.tensorflow.multi_worker import MultiWorkerStrategy
from gnmt_tf.training.backends.tensorflow.parameter_server import run_server
from gnmt_tf.training.backends.variables import restore_variables
from gnmt_tf.training.checkpoint import load_training_state
from gnmt_tf.training.warm_start import WarmStart


def run_worker(run: RunDirectory, warm_start: WarmStart | None, cluster: Cluster, settings: TrainingSettings) -> None:
    if settings.strategy == "parameter_server":
        run_server(cluster, settings.peer_timeout)
        return
    with MultiWorkerStrategy(cluster, settings.peer_timeout) as strategy:
        shards_key = strategy.receive_shards_key()
        if shards_key is None:
            return
        shards_path = run.shards_path(shards_key)
        if not shards_path.is_dir():
            raise UserError(f"--output {run.path} is not the chief's run directory. Use a file system that all share.")
        context = TrainingContext(len(run.load_vocabulary()), run.load_settings(), strategy)
        restore_variables(context.model, context.variables, run, warm_start)
        batches = context.iter_batches(list_shard_paths(shards_path), load_training_state(run.checkpoint_path).step)
        log_message(
            f"Training on pair {strategy.worker_index + 1} of every {strategy.worker_count}. "
            "The chief reports the progress."
        )
        with strategy.interrupt.catch_signals():
            for parameters in strategy.receive_step_parameters():
                context.step(*next(batches), parameters)
