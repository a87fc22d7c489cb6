"""Sweeping the beam search's length and coverage penalties, α and β, for a trained run."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from gnmt_tf.config import Settings
from gnmt_tf.console import log_message
from gnmt_tf.data.corpus import Pair
from gnmt_tf.dependencies import import_tensorflow
from gnmt_tf.errors import UserError
from gnmt_tf.files import lock_directory
from gnmt_tf.inference.translator import Translator
from gnmt_tf.metrics import make_bleu_scorer
from gnmt_tf.run_directory import RunDirectory

PAPER_PENALTIES = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
_PENALTY_KEYS = ["search.alpha", "search.beta"]


@dataclass(frozen=True)
class PenaltyGrid:
    bleu: dict[tuple[float, float], float]  # by α and β
    current: tuple[float, float]  # the run's pair before the sweep

    @property
    def best(self) -> tuple[float, float]:
        """A tie goes to the current pair, and else to the lowest β, because β = 0 decodes fastest."""
        return max(self.bleu, key=lambda pair: (self.bleu[pair], pair == self.current, -pair[1]))

    def __str__(self) -> str:
        """Format the grid as the paper's table 2, with an asterisk on the best cell."""
        alphas, betas = (sorted(set(axis)) for axis in zip(*self.bleu, strict=True))
        rows = ["β \\ α " + "".join(f"{alpha:7g} " for alpha in alphas)]
        for beta in betas:
            cells = (f"{self.bleu[alpha, beta]:7.2f}{'*' if (alpha, beta) == self.best else ' '}" for alpha in alphas)
            rows.append(f"{beta:<6g}" + "".join(cells))
        return "\n".join(row.rstrip() for row in rows)


def sweep_penalties(
    run_path: str | Path,
    dev: Iterable[Pair],
    alphas: Sequence[float] = PAPER_PENALTIES,
    betas: Sequence[float] = PAPER_PENALTIES,
    *,
    save: bool = False,
) -> PenaltyGrid:
    """Return dev BLEU for each α and β. `save` makes the best pair the run's default.

    The grid always includes the run's current α and β, so that saving never lowers dev BLEU.
    """
    run = RunDirectory.open(run_path)
    pairs = [pair for pair in dev if all(pair)]
    if not pairs:
        raise UserError("The dev set contains no pair with text on both sides.")
    # The lock spans the sweep, so that the saved pair belongs to the model that was scored.
    with lock_directory(run.path) if save else nullcontext():
        run.require_model()
        metadata = run.load_metadata()
        current = metadata.settings.search.alpha, metadata.settings.search.beta
        alphas, betas = sorted({*alphas, current[0]}), sorted({*betas, current[1]})
        for key, values in zip(_PENALTY_KEYS, (alphas, betas), strict=True):
            for value in values:
                Settings.from_flat_dict({key: value})
        grid = PenaltyGrid(_score_grid(run, pairs, alphas, betas), current)
        if save:
            run.update_metadata(
                settings=metadata.settings.with_values(dict(zip(_PENALTY_KEYS, grid.best, strict=True))),
                tuned_keys=_PENALTY_KEYS,
                untuned_values=metadata.untuned_values or dict(zip(_PENALTY_KEYS, current, strict=True)),
            )
    return grid


def _score_grid(
    run: RunDirectory, dev: Sequence[Pair], alphas: Sequence[float], betas: Sequence[float]
) -> dict[tuple[float, float], float]:
    import_tensorflow()
    import tensorflow as tf

    from gnmt_tf.graph.translation import TranslationGraph
    from gnmt_tf.inference.backends.tensorflow import TensorFlowBackend
    from gnmt_tf.model.saving import load_model

    model, vocabulary, settings = load_model(run.model_path), run.load_vocabulary(), run.load_settings()
    sources, references = zip(*dev, strict=True)
    compute_bleu = make_bleu_scorer(references, settings.training.bleu_tokenizer)
    alpha_variable = tf.Variable(0.0)  # so that one graph serves a whole row
    scores = {}
    for row, beta in enumerate(betas, 1):
        log_message(f"Translating {len(dev):,} sentences with β = {beta:g} and each α: row {row} of {len(betas)}.")
        search = settings.with_values({"search.beta": beta}).search
        graph = TranslationGraph(model, vocabulary, search, alpha=alpha_variable)
        translator = Translator(TensorFlowBackend.from_graph(graph))
        for alpha in alphas:
            alpha_variable.assign(alpha)
            scores[alpha, beta] = compute_bleu([best.text for (best,) in translator.search(sources)])
    return scores
