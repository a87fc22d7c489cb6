"""Create a run directory with random weights, to measure the speed and memory of a model without training it.

END has a large negative bias, so every hypothesis reaches the maximum length and pruning saves no time. The shortlist
is learned from the corpus.
"""

import argparse
from pathlib import Path

import numpy as np

import gnmt_tf
from gnmt_tf.config import load_settings
from gnmt_tf.text.special_tokens import END

END_BIAS = -20.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", help="only its `text` and `model` settings are used")
    for name in "source", "target", "output":
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    settings, pairs = load_settings(arguments.config), gnmt_tf.read_pairs(arguments.source, arguments.target)
    vocabulary = gnmt_tf.Vocabulary.learn(pairs, settings.text.vocabulary_size, settings.text.segmentation)
    model = gnmt_tf.GNMT(len(vocabulary), **settings.model.model_dump())
    model.output_projection.bias.assign(END_BIAS * (np.arange(len(vocabulary)) == END))
    gnmt_tf.save_run(arguments.output, model, vocabulary, pairs)


if __name__ == "__main__":
    main()
