"""A training backend without a network, for tests of the trainer and of the run directory."""

import itertools
from contextlib import nullcontext

import numpy as np

from gnmt_tf.training.backends.interrupts import InterruptFlag
from gnmt_tf.training.checkpoint import restore_checkpoint


class FakeBackend:
    """Its only weight counts the steps, and its model file is that count as text."""

    description = "on no device"
    max_pending_steps = 0

    def __init__(self):
        self.bleu_by_step = {}
        self.compute_step_result = lambda parameters: (1.0, 1.0)  # the loss and the gradient norm
        self.step_history = []

    def install(self, set_attribute):
        set_attribute("gnmt_tf.training.train.create_backend", lambda *_: self)
        set_attribute("gnmt_tf.training.preparation.make_bleu_scorer", lambda *_: self._get_bleu)
        set_attribute("gnmt_tf.training.preparation.measure_matmul_flops", lambda _: 1e11)
        set_attribute("gnmt_tf.inference.model_info._count_weights", lambda _: 1)
        return self

    def build(self, run, warm_start, shards_key):
        self.interrupt, self._step_count = InterruptFlag(), 0
        if run.checkpoint_path.exists():
            restore_checkpoint(run.checkpoint_path, [self])

    def assign(self, value):
        self._step_count = int(value[0])

    def get_variables(self):
        return [np.full(50_000, self._step_count)]

    def count_weights(self):
        return 1

    def iter_batches(self, first_step):
        return itertools.repeat(None)

    def train_step(self, batch, parameters):
        self._step_count += 1
        self.step_history.append(self._step_count)
        return self.compute_step_result(parameters)

    def wait_for_pending_steps(self):
        pass

    def use_final_weights(self):
        return nullcontext()

    def translate(self, sources):
        return sources

    def save_model(self, path):
        path.write_text(str(self._step_count))

    def _get_bleu(self, translations):
        return float(self.bleu_by_step.get(self._step_count, 0))
