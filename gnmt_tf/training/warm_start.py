"""What a new run inherits from a parent run or export, which it only reads."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from gnmt_tf.config import Settings, TextSettings
from gnmt_tf.errors import UserError
from gnmt_tf.files import compute_digest
from gnmt_tf.inference.translator import BUNDLED_MODEL
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.text.lexicon import Lexicon
from gnmt_tf.text.pairs import Pair
from gnmt_tf.text.rules.source_profile import SourceProfile
from gnmt_tf.text.special_tokens import PAD
from gnmt_tf.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from gnmt_tf.inference.embedded_run import EmbeddedRun
    from gnmt_tf.model.gnmt import GNMT

# The other `text` and `model` settings define the vocabulary or the architecture.
WARM_START_MUTABLE_KEYS = {
    "text.max_pieces",
    "text.augment",
    "model.dropout",
    "model.label_smoothing",
    "model.consistency",
    "model.product_dtype",
}
GROWABLE_KEYS = {
    "text.vocabulary_size",
    "model.width",
    "model.encoder_layers",
    "model.decoder_layers",
    "model.attention_width",
}
BUNDLED_NAME = "bundled"  # names the bundled model, unless a file or directory has this name


@dataclass(frozen=True)
class WarmStart:
    path: Path  # of a run directory or a .tflite export
    inherits_weights: bool  # if false, only the vocabulary
    settings: Settings
    vocabulary: Vocabulary
    embedded_run: EmbeddedRun | None = None  # of an export

    @classmethod
    def from_options(
        cls, init_from: str | Path | None, vocabulary_from: str | Path | None, output: Path
    ) -> Self | None:
        if init_from and vocabulary_from:
            raise UserError("--init-from includes that model's vocabulary. Omit --vocabulary-from.")
        if (name := init_from or vocabulary_from) is None:
            return None
        option, path, inherits_weights = (
            "--init-from" if init_from else "--vocabulary-from",
            Path(name),
            bool(init_from),
        )
        if output.resolve() == path.resolve():
            raise UserError(
                f"--output ({output}) is the model to start from, which is only read. Choose another --output."
            )
        if str(name) == BUNDLED_NAME and not path.exists():
            path = BUNDLED_MODEL
        if path.is_file():
            from gnmt_tf.inference.embedded_run import EmbeddedRun

            embedded_run = EmbeddedRun.load(path)
            if inherits_weights and embedded_run.weights is None:
                raise UserError(
                    f"--init-from ({path}) is an export of an ensemble. Pass one member's run or export, or use "
                    "--vocabulary-from."
                )
            return cls(path, inherits_weights, embedded_run.settings, embedded_run.vocabulary, embedded_run)
        run = RunDirectory(path)
        if not run.exists():
            raise UserError(
                f"{option} {path} is not a run directory or a file. Pass a run directory, a .tflite export, or "
                f"`{BUNDLED_NAME}` for the bundled model."
            )
        if inherits_weights:
            run.require_model()
        return cls(path, inherits_weights, run.load_settings(), run.load_vocabulary())

    def compute_fingerprint(self) -> str:
        """Return the digests of the inherited files. The number of digests tells whether weights are inherited."""
        run = RunDirectory(self.path)
        paths = [self.path, self.path] if self.embedded_run else [run.vocabulary_path, run.model_path]
        return " ".join(map(compute_digest, paths if self.inherits_weights else paths[:1]))

    def load_lexicon(self) -> Lexicon | None:
        """Return the lexicon of the inherited weights, if there is one."""
        if not self.inherits_weights:
            return None
        return self.embedded_run.lexicon if self.embedded_run else RunDirectory(self.path).load_lexicon()

    def load_weights(self) -> list[np.ndarray]:
        """Return the argument of `GNMT.set_weights`."""
        if self.embedded_run:
            return list(self.embedded_run.weights or ())
        from gnmt_tf.model.saving import load_model

        return list(load_model(RunDirectory(self.path).model_path).get_weights())

    def initialize_model(self, model: GNMT, vocabulary: Vocabulary) -> None:
        """Make `model` compute what the parent does. It may be larger, and `vocabulary` may have further pieces."""
        from gnmt_tf.model.gnmt import GNMT
        from gnmt_tf.model.growth import copy_into_larger_model

        parent = GNMT(len(self.vocabulary), **self.settings.model.model_dump())
        parent.set_weights(self.load_weights())
        new_pieces = vocabulary.learned[len(self.vocabulary.learned) :]
        copy_into_larger_model(parent, model, list(map(self.vocabulary.split_piece, new_pieces)))

    def inherit_vocabulary(self, text: TextSettings, sample: Sequence[Pair]) -> Vocabulary:
        """Return the vocabulary of a run with the settings `text`, whose corpus has the `sample`."""
        vocabulary, profile = self.vocabulary, SourceProfile.learn(sample)
        if self.inherits_weights:
            profile = profile.merge(vocabulary.get_source_profile())
            if text.vocabulary_size != self.settings.text.vocabulary_size:
                vocabulary = vocabulary.extend(sample, text.vocabulary_size)
        return vocabulary.with_source_profile(profile)

    def is_smaller_than(self, settings: Settings) -> bool:
        parent_values, values = self.settings.to_flat_dict(), settings.to_flat_dict()
        return any(values[key] != parent_values[key] for key in GROWABLE_KEYS)

    def inherit_settings(self, settings: Settings) -> Settings:
        """Fill unset `settings` from the parent. Reject those that conflict with its vocabulary or weights."""
        parent_values = self.settings.to_flat_dict()
        prefixes = ("text.", "model.", "search.") if self.inherits_weights else ("text.",)
        inherited = {key: value for key, value in parent_values.items() if key.startswith(prefixes)}
        inherited.pop("text.clean")  # it concerns the parent's corpus
        # 13a is the fallback and suits no unsegmented script, so the new run selects its tokenizer again.
        if self.inherits_weights and (tokenizer := parent_values["training.bleu_tokenizer"]) != "13a":
            inherited["training.bleu_tokenizer"] = tokenizer
        requested = settings.to_flat_dict(exclude_unset=True)
        parent_sizes = parent_values | {"text.vocabulary_size": len(self.vocabulary)}
        conflicts = [
            f"{key} is {inherited[key]}, not {value}"
            for key, value in requested.items()
            if key.startswith(("text.", "model."))
            and key not in WARM_START_MUTABLE_KEYS
            and value != inherited.get(key, value)
            and not (self.inherits_weights and key in GROWABLE_KEYS and value > parent_sizes[key])
        ]
        if conflicts:
            advice = " A size may only increase." * self.inherits_weights
            raise UserError(
                f"In {self.path}, {', '.join(conflicts)}. Omit these settings, which are inherited.{advice}"
            )
        values = inherited | requested
        for key in ("model.encoder_layers", "model.decoder_layers") if self.inherits_weights else ():
            if values[key] > inherited[key] and (values["model.residuals_from"] or math.inf) > inherited[key] + 1:
                raise UserError(
                    f"{key}={values[key]} adds a layer to {self.path} that has no residual connection, because "
                    f"model.residuals_from is {values['model.residuals_from']}. Omit {key}, or use --vocabulary-from."
                )
        return Settings.from_flat_dict(values)


def merge_lexicons(first: Lexicon, second: Lexicon) -> Lexicon:
    """Return a lexicon whose shortlists are the union of those of `first` and `second`, which may have more pieces."""
    common_ids = np.concatenate([first.common_ids, second.common_ids[~np.isin(second.common_ids, first.common_ids)]])
    first_ids = np.pad(first.candidate_ids, [(0, len(second.candidate_ids) - len(first.candidate_ids)), (0, 0)])
    candidate_ids = np.concatenate([first_ids, second.candidate_ids], axis=1)
    candidate_ids[np.isin(candidate_ids, common_ids)] = PAD
    candidate_ids.sort(axis=1)
    candidate_ids[:, :-1][candidate_ids[:, :-1] == candidate_ids[:, 1:]] = PAD
    candidate_ids = -np.sort(-candidate_ids, axis=1)  # PAD is 0, so it sorts last
    return Lexicon(common_ids, candidate_ids[:, : max(np.count_nonzero(candidate_ids, axis=1).max(), 1)])
