"""The other segmentations, from training to export. Every other test has wordpieces."""

import random
import re

import numpy as np
import pytest
import tensorflow as tf
from toy import WORDS, compute_accuracy, make_train_arguments, write_pairs

from gnmt_tf import GNMT, Scorer, Translator, Vocabulary
from gnmt_tf.cli import main
from gnmt_tf.config import SearchSettings
from gnmt_tf.export.export import export
from gnmt_tf.graph.search.model_search import ModelSearch

pytestmark = pytest.mark.usefixtures("shared_traces")


def make_pairs_with_names(count, seed):
    """A word, and before or after it a name that occurs once."""
    rng = random.Random(seed)
    for _ in range(count):
        word, name = rng.choice(["red", "cat", "old"]), "".join(rng.sample("ABCDEFGHIJKLMNOP", 4))
        yield rng.choice([(f"{word} {name}.", f"{name} {WORDS[word]}!"), (f"{name} {word}", f"{WORDS[word]} {name}")])


@pytest.mark.parametrize(
    ("segmentation", "max_length"), [("wordpiece", 2 * 3 + 6), ("character", 2 * 7 + 6), ("mixed", 2 + 40)]
)
def test_max_length_leaves_room_for_spelling(segmentation, max_length):
    vocabulary = Vocabulary((" 東京",) if segmentation == "mixed" else ("東", "京"), segmentation)
    model = GNMT(len(vocabulary), width=4, encoder_layers=2)
    model.output_projection.bias.assign(20.0 * (np.arange(len(vocabulary)) == ord("x")))  # it never stops by itself
    search = ModelSearch([model], vocabulary, SearchSettings())
    results = search(vocabulary.segment(["東京"]).to_tensor(), tf.constant(1), tf.constant(1))
    assert (np.count_nonzero(results.ids), bool(results.truncated)) == (max_length, True)


def copy_by_attention(scorer, source, target):
    """Return the target with the name replaced by the source word that the model attends to most."""
    _, pieces, weights = scorer.attention(source, target)
    (unknown,) = (index for index, piece in enumerate(pieces) if "<UNK>" in piece)
    words = re.findall(r"\w+|\.", source)
    return re.sub("[A-P]{4}", words[min(weights[unknown].argmax(), len(words) - 1)], target)


@pytest.mark.parametrize(("segmentation", "steps"), [("word", 60), ("character", 400), ("mixed", 400)])
@pytest.mark.slow
def test_segmentation_learns_to_copy_and_exports(segmentation, steps, tmp_path):
    files, run = write_pairs(tmp_path, make_pairs_with_names(1500, seed=0)), tmp_path / "run"
    size = 264 if segmentation == "word" else 400  # the six words, and no name
    settings = [f"text.segmentation={segmentation}", f"text.vocabulary_size={size}", f"training.max_steps={steps}"]
    assert main(make_train_arguments(files, run, *settings, "training.learning_rate=0.01", "text.augment=false")) == 0
    unseen = list(make_pairs_with_names(20, seed=1))
    if segmentation == "word":
        scorer = Scorer.load(run)
        unseen = [(source, copy_by_attention(scorer, source, target)) for source, target in unseen]
    # The formats share the graph, so one segmentation is enough to cover the SavedModel.
    for format in ["tflite", "saved-model"] if segmentation == "word" else ["tflite"]:
        export(run, tmp_path / format, format)
        translations = Translator.load(tmp_path / format).translate([source for source, _ in unseen])
        assert compute_accuracy(translations, unseen) >= 0.8
        assert all(text.isprintable() for text in translations)
