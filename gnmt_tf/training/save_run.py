"""Saving the files that translation and export require, for `gnmt train` and for Keras scripts."""

from collections.abc import Sequence
from pathlib import Path

from gnmt_tf.config import Settings
from gnmt_tf.data.batching import segment_pairs
from gnmt_tf.data.corpus import Pair
from gnmt_tf.data.statistics import CorpusStatistics
from gnmt_tf.errors import UserError
from gnmt_tf.files import check_local_path, write_atomically
from gnmt_tf.limits import INPUT_BYTES
from gnmt_tf.metrics import select_tokenizer
from gnmt_tf.model.gnmt import GNMT
from gnmt_tf.model.saving import save_model
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.run_metadata import RunMetadata
from gnmt_tf.text.lexicon import Lexicon
from gnmt_tf.text.vocabulary import Vocabulary
from gnmt_tf.training.warm_start import merge_lexicons

SAMPLE_COUNT = 100


def save_run(path: str | Path, model: GNMT, vocabulary: Vocabulary, pairs: Sequence[Pair]) -> None:
    """Create the run directory `path` for `model`, which was trained on `pairs`, for `Translator` and `gnmt export`."""
    check_local_path(path)
    path = Path(path)
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise UserError(f"path ({path}) already exists. Pass a new or empty directory.")
    if model.vocabulary_size != len(vocabulary):
        raise UserError(
            f"model has {model.vocabulary_size} pieces and vocabulary has {len(vocabulary)}. "
            "Pass the vocabulary that the model was trained with."
        )
    sample = CorpusStatistics.from_corpus(pairs).sample
    tokenizer = select_tokenizer(target for _, target in sample)
    values = {"text.segmentation": vocabulary.segmentation, "training.bleu_tokenizer": tokenizer}
    with write_atomically(path) as temporary_path:
        run = RunDirectory(temporary_path)
        run.save_metadata(RunMetadata(settings=Settings(model=model.settings).with_values(values)))
        save_corpus_artifacts(run, vocabulary, sample, sample)
        with run.replace_model(score=None) as model_path:
            save_model(model, model_path)


def save_corpus_artifacts(
    run: RunDirectory,
    vocabulary: Vocabulary,
    training_pairs: Sequence[Pair],
    dev_pairs: Sequence[Pair],
    parent_lexicon: Lexicon | None = None,
) -> None:
    """Save the artifacts that `run` lacks. The lexicon includes `parent_lexicon`, that of the initial weights."""
    if not run.lexicon_path.exists():
        lexicon = Lexicon.learn(*segment_pairs(training_pairs, vocabulary, INPUT_BYTES), len(vocabulary))
        run.save_lexicon(merge_lexicons(parent_lexicon, lexicon) if parent_lexicon else lexicon)
    if not run.samples_path.exists():
        run.save_samples(dev_pairs[:SAMPLE_COUNT])
    if not run.has_vocabulary():
        run.save_vocabulary(vocabulary)  # last, so that readers can take it to imply the others
