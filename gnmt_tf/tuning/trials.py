"""Searching a space of settings with keras-tuner, by training a run for each trial.

The trials' run directories are the only state. keras-tuner is seeded, so a restarted search proposes the same trials:
finished ones return their scores immediately, and an unfinished one resumes.
"""

import gc
import json
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from gnmt_tf.config import Settings
from gnmt_tf.console import log_message
from gnmt_tf.data.corpus import Corpus
from gnmt_tf.data.training_data import TrainingData
from gnmt_tf.errors import FileError, UserError
from gnmt_tf.files import check_local_path, is_unused_directory, lock_directory
from gnmt_tf.run_directory import RunDirectory
from gnmt_tf.training.backends.selection import import_keras_backend
from gnmt_tf.training.train import train
from gnmt_tf.training.warm_start import WarmStart
from gnmt_tf.tuning.best_config import BEST_CONFIG_NAME, check_best_config, get_trial_name, write_best_config
from gnmt_tf.tuning.space import SearchSpace

DEFAULT_TRIAL_COUNT = 10
_FAILED_TRIAL_BLEU = -1.0
_TRIAL_GLOB = "trial-" + "[0-9a-f]" * 8


class Trial(NamedTuple):
    bleu: float  # of the run's model, on the dev set
    settings: dict[str, Any]  # the varied ones, by dotted key
    run: Path


def tune(
    space: Mapping[str, Any],
    corpus: Corpus,
    dev_corpus: Corpus | None,
    output: str | Path,
    *,
    trials: int = DEFAULT_TRIAL_COUNT,
    init_from: str | Path | None = None,
) -> list[Trial]:
    """Train up to `trials` runs in the directory `output`, and write the best settings there as `best.yaml`.

    `space` maps dotted keys to a value, a list of choices, or a range such as `{"min": 1, "max": 9, "log": True}`.
    Returns the successful trials, the best first.
    """
    check_local_path(output)
    search_space, output = SearchSpace.from_values(space), Path(output)
    if trials < 1:
        raise UserError(f"--trials must be at least 1, not {trials}.")
    warm_start = WarmStart.from_options(init_from, None, output)
    data_fingerprint = TrainingData(corpus, dev_corpus).fingerprint
    earlier_runs = _open_earlier_trials(output, warm_start, data_fingerprint)
    check_best_config(output / BEST_CONFIG_NAME)
    # Scores are comparable only under one tokenizer, and earlier trials may predate its selection by script.
    tokenizers = {run.load_settings().training.bleu_tokenizer for run in earlier_runs}
    defaults: dict[str, Any] = {"training.bleu_tokenizer": "13a"} if tokenizers == {"13a"} else {}
    if earlier_runs and not any(run.load_settings().text.clean for run in earlier_runs):
        defaults["text.clean"] = False  # cleaning also filters a held-out dev set
    results: list[Trial] = []

    def run_trial(number: int, varied_values: dict[str, Any]) -> float:
        log_message(f"Trial {number} of {min(trials, search_space.size)}: {format_settings(varied_values)}")
        values = search_space.fixed | varied_values
        run = RunDirectory(output / get_trial_name(values))
        gc.collect()  # the previous trial's model and graphs
        try:
            train(Settings.from_flat_dict(defaults | values), corpus, dev_corpus, run.path, init_from=init_from)
        except FileError:
            raise
        except UserError as error:  # such as divergence, or mutually exclusive settings
            log_message(f"Trial {number} failed. {error}")
            return _FAILED_TRIAL_BLEU
        if run.load_metadata().data_fingerprint != data_fingerprint:
            raise FileError(f"The corpus changed during the search. Restore it and delete {run.path}, then resume.")
        score = run.load_model_score()
        assert score is not None  # `train` returns only after a validation
        results.append(Trial(score.bleu, varied_values, run.path))
        return score.bleu

    with lock_directory(output):
        run_search(search_space, trials, run_trial)
        if not results:
            raise UserError("Every trial failed, for the reasons above. Change the space, and run the command again.")
        results.sort(key=lambda trial: -trial.bleu)
        write_best_config(output / BEST_CONFIG_NAME, search_space.fixed | results[0].settings, results[0].bleu)
    return results


def format_settings(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={json.dumps(value)}" for key, value in settings.items())


def run_search(space: SearchSpace, max_trials: int, run_trial: Callable[[int, dict[str, Any]], float]) -> None:
    """Call `run_trial` for every point if `space` has at most `max_trials`, and else for distinct random points."""
    import_keras_backend()
    import keras_tuner

    tuner_class: Any = keras_tuner.GridSearch if space.size <= max_trials else keras_tuner.RandomSearch
    errors: list[Exception] = []

    class Tuner(tuner_class):
        def run_trial(self, trial: Any, **_: Any) -> float:
            try:
                return run_trial(len(self.oracle.trials), space.decode_point(trial.hyperparameters.values))
            except Exception as error:  # keras-tuner would skip the trial on any error but `FatalError`
                errors.append(error)
                raise keras_tuner.errors.FatalError from error

    with tempfile.TemporaryDirectory() as directory, suppress(keras_tuner.errors.FatalError):
        objective, hyperparameters = keras_tuner.Objective("bleu", "max"), space.to_hyperparameters()
        tuner = Tuner(
            objective=objective, hyperparameters=hyperparameters, max_trials=max_trials, seed=1, directory=directory
        )
        tuner.search(verbose=0)
    if errors:
        raise errors[0]


def _open_earlier_trials(output: Path, warm_start: WarmStart | None, data_fingerprint: str) -> list[RunDirectory]:
    paths = [path for path in output.glob(_TRIAL_GLOB) if path.is_dir()]
    if not (paths or is_unused_directory(output)):
        raise UserError(f"--output ({output}) already exists and contains no trials. Choose another --output.")
    runs = [run for run in map(RunDirectory, paths) if run.exists()]
    warm_start_fingerprint = warm_start.compute_fingerprint() if warm_start else None
    for metadata in (run.load_metadata() for run in runs):
        if metadata.data_fingerprint != data_fingerprint:
            raise UserError(f"{output} contains trials on other data. Choose another --output.")
        if metadata.warm_start_fingerprint != warm_start_fingerprint:
            raise UserError(f"{output} contains trials with another --init-from. Choose another --output.")
    return runs
