from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from gnmt_tf.cli import Overrides
from gnmt_tf.cli.data_options import NO_CORPUS, TrainingCorpusOptions
from gnmt_tf.console import log_message
from gnmt_tf.data.corpus import Pair
from gnmt_tf.errors import UserError

_SPACE_GROUP, _RUN_GROUP = Parameter(group="For a space"), Parameter(group="For a run")
_VARIADIC = Parameter(consume_multiple=True)


def tune(
    space_or_run: Path,
    /,
    *,
    data: TrainingCorpusOptions = NO_CORPUS,
    output: Annotated[Path | None, _SPACE_GROUP] = None,
    trials: Annotated[int | None, _SPACE_GROUP] = None,
    init_from: Annotated[Path | None, _SPACE_GROUP] = None,
    overrides: Annotated[Overrides, _SPACE_GROUP] = None,
    alpha: Annotated[list[float] | None, _RUN_GROUP, _VARIADIC] = None,
    beta: Annotated[list[float] | None, _RUN_GROUP, _VARIADIC] = None,
    save: Annotated[bool, _RUN_GROUP] = False,
) -> None:
    """Search for settings that increase dev BLEU.

    Args:
        space_or_run: A YAML config with lists or ranges as values, to train a run for each trial. Or a trained run,
            to sweep its length and coverage penalties without training.
        output: The directory for the trials and best.yaml. The same command resumes the search in it.
        trials: The maximum number of runs to train. By default 10.
        init_from: A trained run that initializes every trial.
        overrides: A value, list or range as key=value, such as training.max_steps=2000. May be repeated.
        alpha: The length penalties to evaluate. By default 0 0.2 0.4 0.6 0.8 1.
        beta: The coverage penalties to evaluate. By default the same.
        save: Store the best pair as the run's default.
    """
    if space_or_run.is_dir():
        options = {"--output": output, "--trials": trials, "--init-from": init_from, "--set": overrides}
        _reject_options(options, f"a YAML space, but {space_or_run} is a directory")
        _run_sweep(space_or_run, data, alpha, beta, save)
        return
    if not space_or_run.exists():
        raise UserError(f"{space_or_run} does not exist. Pass a YAML space or a run directory.")
    _reject_options({"--alpha": alpha, "--beta": beta, "--save": save or None}, f"a run, but {space_or_run} is a file")
    if output is None:
        raise UserError("Pass --output, the directory for the trials.")
    from gnmt_tf.config.loading import load_values
    from gnmt_tf.tuning.best_config import BEST_CONFIG_NAME
    from gnmt_tf.tuning.trials import DEFAULT_TRIAL_COUNT, format_settings, tune

    space, trials = load_values(space_or_run, overrides or []), DEFAULT_TRIAL_COUNT if trials is None else trials
    for trial in tune(space, data.read(), data.read_dev(), output, trials=trials, init_from=init_from):
        print(f"{trial.bleu:6.2f}  {trial.run}  {format_settings(trial.settings)}")
    log_message(f"The best settings are in {output / BEST_CONFIG_NAME}, a config for `gnmt train`.")


def _run_sweep(
    run: Path, data: TrainingCorpusOptions, alphas: list[float] | None, betas: list[float] | None, save: bool
) -> None:
    from gnmt_tf.tuning.penalties import PAPER_PENALTIES, sweep_penalties

    dev_pairs = _read_dev_pairs(run, data)
    grid = sweep_penalties(run, dev_pairs, alphas or PAPER_PENALTIES, betas or PAPER_PENALTIES, save=save)
    print(grid)
    best = "α = {:g} and β = {:g}".format(*grid.best)
    if grid.best == grid.current:
        log_message(f"The run's current {best} score best.")
    else:
        gain = f"{best} score {grid.bleu[grid.best] - grid.bleu[grid.current]:.2f} above the run's current pair"
        log_message(f"{gain}, and are now its default." if save else f"{gain}. --save makes them its default.")


def _read_dev_pairs(run: Path, data: TrainingCorpusOptions) -> Iterable[Pair]:
    """Return the dev corpus, or else the pairs that `run` held out from its training corpus."""
    from gnmt_tf.data.training_data import TrainingData
    from gnmt_tf.run_directory import RunDirectory

    metadata = RunDirectory.open(run).load_metadata()
    if dev_corpus := data.read_dev():
        return dev_corpus
    if data.is_given:
        training_data = TrainingData(data.read(), None, clean=metadata.settings.text.clean)
        if training_data.fingerprint == metadata.data_fingerprint:
            return training_data.dev_pairs
    raise UserError(
        "Pass --dev-source and --dev-target, or --dev-corpus. "
        f"If {run} held out its own dev set, pass the files that it was trained on instead."
    )


def _reject_options(options: Mapping[str, object], reason: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise UserError(f"{name} requires {reason}. Omit {name}.")
