"""The objective of reward refinement [8, 9]. Shapes: b sentences, k samples of each, t steps."""

from typing import Any

import tensorflow as tf

from gnmt_tf.config import RefinementSettings
from gnmt_tf.graph.search.sampling import Samples, sample_sequences
from gnmt_tf.layers.attention import AttentionMemory
from gnmt_tf.layers.projection import flatten_batch_dims
from gnmt_tf.model.gnmt import GNMT
from gnmt_tf.model.losses import compute_cross_entropy
from gnmt_tf.text.special_tokens import END, PAD
from gnmt_tf.training.objectives.gleu import compute_sentence_gleu
from gnmt_tf.training.objectives.likelihood import LikelihoodObjective, RunProgress
from gnmt_tf.training.objectives.weight_transforms import transform_kernels


class RewardObjective(LikelihoodObjective):
    """A sentence's loss is `likelihood_weight · (−log P(reference)) + 1 − expected GLEU`, estimated from samples."""

    def __init__(self, model: GNMT, settings: RefinementSettings, seed: int) -> None:
        super().__init__(model)
        self._settings = settings
        self._seed = seed

    def compute_loss_sum(
        self, source: tf.Tensor, target: tf.Tensor, progress: RunProgress
    ) -> tuple[tf.Tensor, tf.Tensor]:
        sample_count = self._settings.samples
        target_lengths = tf.math.count_nonzero(target, axis=1, dtype=tf.int32)  # 0 in a row that only pads the batch
        with transform_kernels(self.model):
            memory = self.model.encode(source, training=True)
            samples = self._sample_translations(
                memory,
                compute_max_sample_length(target_lengths),
                compute_max_sample_length(tf.shape(target)[1]),
                progress.step,
            )
            # The reference goes through the decoder as one more sample.
            padding_length = tf.shape(samples.ids)[2] - tf.shape(target)[1]
            reference = tf.expand_dims(tf.pad(target, [[0, 0], [0, padding_length]], constant_values=PAD), 1)
            surprisals = self._compute_surprisals(
                memory,
                tf.concat([reference, samples.ids], 1),
                tf.concat([tf.expand_dims(target_lengths, 1), samples.lengths], 1),
            )
        end_counts = tf.math.count_nonzero(tf.equal(samples.ids, END), axis=2, dtype=tf.int32)
        rewards = compute_sentence_gleu(samples.ids, samples.lengths - end_counts, target, target_lengths - 1)
        mean_rewards = tf.reduce_mean(rewards, axis=1, keepdims=True)
        # Each sample contributes to its own baseline. Dividing by `sample_count - 1` removes that bias.
        surrogate_loss = tf.reduce_sum((rewards - mean_rewards) * surprisals[:, 1:]) / (sample_count - 1)
        risk = tf.reduce_sum(tf.cast(target_lengths > 0, tf.float32)) - tf.reduce_sum(mean_rewards)
        risk += surrogate_loss - tf.stop_gradient(surrogate_loss)  # adds the gradient only
        loss = self._settings.likelihood_weight * tf.reduce_sum(surprisals[:, 0]) + risk
        return loss, tf.cast(tf.reduce_sum(target_lengths), tf.float32)

    def _sample_translations(
        self, memory: AttentionMemory, max_lengths: tf.Tensor, buffer_length: tf.Tensor, step: tf.Tensor
    ) -> Samples:
        model, count = self.model, self._settings.samples

        def decode_step(previous: tf.Tensor, state: Any, memory: AttentionMemory) -> tuple[tf.Tensor, tf.Tensor, Any]:
            outputs, attention, state = model.step(previous, memory, state)
            return tf.nn.softmax(model.compute_logits(outputs)), attention, state

        # The seed is stateless, so a resumed run draws the same samples.
        replica = tf.cast(tf.distribute.get_replica_context().replica_id_in_sync_group, tf.int64)
        seed = tf.stack([self._seed + replica * 2**32, tf.cast(step, tf.int64)])
        state = model.get_initial_state(tf.shape(max_lengths)[0], count)
        return sample_sequences(
            decode_step,
            state,
            memory,
            sample_count=count,
            max_lengths=max_lengths,
            step_count=buffer_length,
            end_id=END,
            seed=seed,
        )

    def _compute_surprisals(self, memory: AttentionMemory, ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        """Return −log P [b, n] of each sequence in `ids` [b, n, t] with `lengths` [b, n]."""
        model, softmax = self.model, self.model.output_projection
        sentence_count, sequence_count, length = tf.unstack(tf.shape(ids))
        sentence_indices = tf.range(sentence_count * sequence_count) // sequence_count
        ids = tf.reshape(ids, [-1, length])
        outputs = model.decode_sequence(
            AttentionMemory(*(tf.gather(part, sentence_indices) for part in memory)), ids, training=True
        )
        pieces = tf.reshape(tf.transpose(ids), [-1])
        losses = compute_cross_entropy(
            flatten_batch_dims(outputs), pieces, softmax, 0.0, softmax.product_dtype, model.loss_devices
        )
        losses = tf.transpose(tf.reshape(losses, [length, sentence_count, sequence_count]), [1, 2, 0])
        return tf.reduce_sum(losses * tf.sequence_mask(lengths, length, tf.float32), axis=2)


def compute_max_sample_length(reference_length: tf.Tensor) -> tf.Tensor:
    """Return the length at which a sample is truncated. The longest sample determines the cost of a batch."""
    return reference_length + reference_length // 4 + 3 * tf.minimum(reference_length, 1)
