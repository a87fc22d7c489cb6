"""A search space: a config in which a value may be a list of choices, or a range."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import TypeAdapter, ValidationError

from gnmt_tf.config import Settings
from gnmt_tf.config.section import Section
from gnmt_tf.errors import UserError
from gnmt_tf.training.backends.cluster import CLUSTER_EXAMPLES

if TYPE_CHECKING:
    import keras_tuner

FIXED_KEY_REASONS = {
    "training.bleu_tokenizer": "scores under different tokenizers cannot be compared",
    "training.strategy": "all trials run on the same devices",
    "training.devices": "all trials run on the same devices",
}


class Range(Section):
    min: float
    max: float
    step: float | None = None
    log: bool = False


@dataclass(frozen=True)
class SearchSpace:
    """Each field is a mapping by dotted key."""

    fixed: dict[str, Any]
    choices: dict[str, list[Any]]
    ranges: dict[str, Range]

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Self:
        """Validate each value individually, so that an invalid one is reported before any trial runs."""
        space = cls({}, {}, {})
        for key, value in values.items():
            if isinstance(value, dict):
                space.ranges[key] = _validate_range(key, value)
            elif not isinstance(value, list):
                space.fixed[key] = _validate_value(key, value)
            elif value:
                space.choices[key] = [_validate_value(key, choice) for choice in value]
            else:
                raise UserError(f"The list of choices for {key} is empty.")
        if not space.varied_keys:
            raise UserError(
                "There is nothing to search. Set a key to a list, such as [0.1, 0.3], "
                "or a range, such as {min: 0.001, max: 0.01, log: true}."
            )
        for key, reason in FIXED_KEY_REASONS.items():
            if key in space.varied_keys:
                raise UserError(f"Set {key} to one value: {reason}.")
        if (strategy := space.fixed.get("training.strategy")) in CLUSTER_EXAMPLES:
            raise UserError(f"A search runs in one process. Omit training.strategy={strategy}.")
        return space

    @property
    def varied_keys(self) -> list[str]:
        return [*self.choices, *self.ranges]

    @property
    def size(self) -> float:
        return math.inf if self.ranges else math.prod(map(len, self.choices.values()))

    def to_hyperparameters(self) -> keras_tuner.HyperParameters:
        import keras_tuner

        hyperparameters = keras_tuner.HyperParameters()
        for key, choices in self.choices.items():
            # By index, because keras-tuner accepts neither None nor mixed types.
            hyperparameters.Choice(key, list(range(len(choices))))
        for key, bounds in self.ranges.items():
            declare = (
                hyperparameters.Int if isinstance(_validate_value(key, bounds.min), int) else hyperparameters.Float
            )
            declare(key, bounds.min, bounds.max, step=bounds.step, sampling="log" if bounds.log else "linear")
        return hyperparameters

    def decode_point(self, sampled: Mapping[str, Any]) -> dict[str, Any]:
        """Convert keras-tuner's `sampled` values to the varied settings."""
        values = {key: choices[sampled[key]] for key, choices in self.choices.items()}
        for key, bounds in self.ranges.items():
            value = sampled[key] if isinstance(sampled[key], int) else float(f"{sampled[key]:.4g}")
            values[key] = _validate_value(key, min(max(value, bounds.min), bounds.max))
        return values


def _validate_value(key: str, value: Any) -> Any:
    """Return `value` in the type of setting `key`. Constraints between settings are checked in each trial."""
    section, _, name = key.partition(".")
    try:
        field = type(dict(Settings())[section]).model_fields[name]
        annotation: Any = Annotated[field.annotation, field]
        return TypeAdapter(annotation).validate_python(value)
    except KeyError, ValidationError:
        Settings.from_flat_dict({key: value})  # raises UserError with the standard message
        raise


def _validate_range(key: str, values: dict[str, Any]) -> Range:
    try:
        bounds = Range.model_validate(values)
    except ValidationError:
        raise UserError(f"The range of {key} takes the numbers min and max, and may have step or log.") from None
    if bounds.min >= bounds.max:
        raise UserError(f"In the range of {key}, min must be below max.")
    if bounds.log and (bounds.min <= 0 or bounds.step is not None):
        raise UserError(f"The range of {key} has log, so it needs a min above 0, and no step.")
    if bounds.step is not None and not 0 < bounds.step <= bounds.max - bounds.min:
        raise UserError(f"In the range of {key}, step must be above 0 and at most max − min.")
    minimum, _ = _validate_value(key, bounds.min), _validate_value(key, bounds.max)
    if isinstance(minimum, bool):
        raise UserError(f"{key} is not a number. Set it to a list of choices.")
    if isinstance(minimum, int):
        try:
            _validate_value(key, minimum + (bounds.step or 1))
        except UserError as error:
            raise UserError(f"The range of {key} needs another step. {error}") from None
    return bounds
