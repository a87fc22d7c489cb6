"""GNMT's building blocks as standalone Keras layers. Numbers in brackets are equations of Wu et al. 2016."""

from gnmt_tf.layers.attention import AdditiveAttention
from gnmt_tf.layers.lstm import ClippedLSTM, ClippedLSTMCell

__all__ = ["AdditiveAttention", "ClippedLSTM", "ClippedLSTMCell"]
