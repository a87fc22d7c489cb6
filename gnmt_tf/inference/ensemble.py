"""One model, or several with the same vocabulary, and the data that translation and export need."""

import os
import random
from collections.abc import Sequence
from pathlib import Path
from string import ascii_lowercase
from typing import TYPE_CHECKING, NamedTuple

from gnmt_tf.config import Settings, TextSettings
from gnmt_tf.dependencies import import_tensorflow
from gnmt_tf.errors import UserError
from gnmt_tf.inference.loading import is_keras_file, list_models
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from gnmt_tf.model.gnmt import GNMT
    from gnmt_tf.text.lexicon import Lexicon

# A run directory, a `.keras` file or a model in memory; or a sequence of those.
type Paths = str | Path | GNMT | Sequence[str | Path | GNMT]

SYNTHETIC_SOURCE_COUNT = 32
SYNTHETIC_SOURCE_WORD_COUNT = 3


class _Member(NamedTuple):
    name: str  # for error messages
    vocabulary: Vocabulary
    run: RunDirectory | None = None  # its model is loaded on demand
    model: GNMT | None = None

    def load_model(self) -> GNMT:
        model = self.model if self.run is None else _load_keras_file(self.run.model_path)
        assert model is not None
        if model.vocabulary_size != len(self.vocabulary):
            raise UserError(
                f"{self.name} has a model with {model.vocabulary_size:,} pieces, but its vocabulary has "
                f"{len(self.vocabulary):,}. Use the vocabulary that the model was trained with."
            )
        return model


class Ensemble:
    """The first member provides the settings, the lexicon and the sample sentences.

    A `.keras` file or a model in memory has default search settings and no lexicon. `vocabulary`, a `Vocabulary` or its
    file, is for such a member that has none of its own.
    """

    def __init__(self, models: Paths, vocabulary: Vocabulary | str | Path | None = None) -> None:
        if isinstance(vocabulary, str | os.PathLike):
            vocabulary = _load_vocabulary(Path(vocabulary))
        self._members = [_open_member(model, vocabulary) for model in list_models(models)]
        if not self._members:
            raise UserError("The list of models is empty. Pass at least one run directory.")
        first, *others = self._members
        self.vocabulary, self._run = first.vocabulary, first.run
        for other in others:
            if other.vocabulary != self.vocabulary:
                sizes = [f"{len(item):,} {item.segmentation} pieces" for item in (self.vocabulary, other.vocabulary)]
                remedy = f"--vocabulary-from {first.name}" if first.run else "the same Vocabulary"
                raise UserError(
                    f"{first.name} and {other.name} have different vocabularies ({' and '.join(sizes)}), so their "
                    f"predictions cannot be averaged. Train each member with {remedy}."
                )

    def load_models(self) -> list[GNMT]:
        import_tensorflow()
        import keras

        if (backend := keras.backend.backend()) != "tensorflow":
            raise UserError(
                f"Translation, scoring and export require the Keras backend tensorflow, not {backend}. "
                "Save the model as a .keras file, and load it in a process with KERAS_BACKEND=tensorflow."
            )
        return [member.load_model() for member in self._members]

    def load_settings(self) -> Settings:
        if self._run:
            return self._run.load_settings()
        text_settings = TextSettings(segmentation=self.vocabulary.segmentation)
        return Settings(text=text_settings, model=self._members[0].load_model().settings)

    def load_lexicon(self) -> Lexicon | None:
        return self._run.load_lexicon() if self._run else None

    def load_sample_sources(self) -> list[str]:
        """Return sentences to verify an export on: the run's samples, or else random words of the vocabulary."""
        if self._run:
            return [source for source, _ in self._run.load_samples()]
        words = [piece.strip() for piece in self.vocabulary.learned if piece[0] == " " and piece[1:].isalpha()]
        words = words or [*ascii_lowercase, *filter(str.isalpha, self.vocabulary.learned)]
        rng = random.Random(0)
        return [
            " ".join(rng.choices(words, k=SYNTHETIC_SOURCE_WORD_COUNT)) + "." for _ in range(SYNTHETIC_SOURCE_COUNT)
        ]


def _open_member(source: Path | GNMT, vocabulary: Vocabulary | None) -> _Member:
    if isinstance(source, Path) and not is_keras_file(source):
        run = RunDirectory.open(source)
        run.require_model()
        return _Member(str(source), _select_vocabulary(str(source), run.load_vocabulary(), vocabulary), run=run)
    if isinstance(source, Path):
        name, model = str(source), _load_keras_file(source)
    else:
        from gnmt_tf.model.gnmt import GNMT

        if not isinstance(source, GNMT):
            raise UserError(f"A model must be a path or a GNMT, not a {type(source).__name__}.")
        name, model = f"The GNMT {source.name!r}", source
    return _Member(name, _select_vocabulary(name, model.vocabulary, vocabulary), model=model)


def _select_vocabulary(name: str, stored: Vocabulary | None, requested: Vocabulary | None) -> Vocabulary:
    if stored is None:
        if requested is None:
            raise UserError(
                f"{name} has no vocabulary. If it is part of a run, pass the run directory. Otherwise create the model "
                "with GNMT(vocabulary=...), or call Translator.load(model, vocabulary=...)."
            )
        return requested
    if requested not in (None, stored):
        raise UserError(f"{name} has its own vocabulary, which differs from the argument `vocabulary`. Omit that.")
    return stored


def _load_keras_file(path: Path) -> GNMT:
    import_tensorflow()
    from gnmt_tf.model.saving import load_model

    return load_model(path)


def _load_vocabulary(path: Path) -> Vocabulary:
    try:
        return Vocabulary.load(path)
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise UserError(f"vocabulary={str(path)!r} is not a file written by Vocabulary.save: {error}") from None
