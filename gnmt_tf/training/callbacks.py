"""Keras callbacks for training a `GNMT` with `fit`."""

from collections.abc import Iterable
from typing import Any

import keras

from gnmt_tf.config import TrainingSettings
from gnmt_tf.errors import UserError
from gnmt_tf.inference.translator import Translator
from gnmt_tf.metrics import BleuTokenizer, compute_bleu, select_tokenizer
from gnmt_tf.model.training_interface import ScoreCallback
from gnmt_tf.text.vocabulary import Vocabulary
from gnmt_tf.training.schedules import compute_delta


class AnnealClipping(keras.callbacks.Callback):
    """Lowers a GNMT's clipping bound δ linearly to 1. Without this callback δ is always 1, as it is at inference.

    Args:
        steps: The optimizer step at which δ reaches 1.
        initial_delta: δ at step 0.
    """

    def __init__(self, steps: int, initial_delta: float = TrainingSettings().initial_delta) -> None:
        super().__init__()
        if steps <= 0 or initial_delta < 1:
            raise UserError(f"steps={steps} must be positive, and initial_delta={initial_delta} at least 1.")
        self.steps = steps
        self.initial_delta = initial_delta

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self.model.delta.assign(compute_delta(int(self.model.optimizer.iterations), self.steps, self.initial_delta))


class ValidationBLEU(ScoreCallback):
    """Translates `pairs` after each epoch, and logs their corpus BLEU, from 0 to 100, as `val_bleu`.

    `GNMT.fit` runs it before the other callbacks, and sets mode="max" on those that monitor it with mode="auto".
    It requires the TensorFlow backend.

    Args:
        pairs: The `(source, reference)` lines.
        beam_size: The beam size. None is the default of `search.beam_size`.
        tokenize: sacreBLEU's tokenizer. None selects it by the script of the references.
        vocabulary: The `Vocabulary`, for a model that has none.
        name: The key in the logs.

    Example:

    ```python
    early_stopping = keras.callbacks.EarlyStopping("val_bleu", patience=3, restore_best_weights=True)
    model.fit(batches, epochs=20, callbacks=[ValidationBLEU(dev_pairs), early_stopping])
    ```
    """

    def __init__(
        self,
        pairs: Iterable[tuple[str, str]],
        *,
        beam_size: int | None = None,
        tokenize: BleuTokenizer | None = None,
        vocabulary: Vocabulary | None = None,
        name: str = "val_bleu",
    ) -> None:
        super().__init__()
        pairs = list(pairs)
        if not pairs:
            raise UserError("`pairs` is empty. Pass at least one (source, reference) pair.")
        self.sources = [source for source, _ in pairs]
        self.references = [reference for _, reference in pairs]
        self.beam_size = beam_size
        self.tokenize = tokenize or select_tokenizer(self.references)
        self.vocabulary = vocabulary
        self.name = name

    def on_train_begin(self, logs: Any = None) -> None:
        self._translator = Translator.load(self.model, vocabulary=self.vocabulary)
        self._translator.search([], beam_size=self.beam_size)  # rejects an invalid beam_size before the first epoch

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        # Unlike `translate`, `search` does not warn of truncated translations, which are normal early in training.
        translations = [best.text for (best,) in self._translator.search(self.sources, beam_size=self.beam_size)]
        logs[self.name] = compute_bleu(translations, self.references, self.tokenize)
