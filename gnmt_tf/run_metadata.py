"""The contents of `run.json`, and the rule that selects a run's best step."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator, StrictFloat, StrictInt

from gnmt_tf.config import Settings
from gnmt_tf.limits import FORMAT

# The behavior of runs that were written before these settings existed, whatever the defaults are now.
_IMPLICIT_SETTINGS = {"text.augment": False, "text.clean": False}


class DevScore(NamedTuple):
    step: StrictInt
    bleu: StrictFloat


def select_best_score(scores: Sequence[DevScore]) -> DevScore | None:
    """Return the score with the highest BLEU. On a tie the last one wins, because its model has trained longer."""
    return max(reversed(scores), key=lambda score: score.bleu, default=None)


def _parse_settings(value: Any) -> Settings:
    if isinstance(value, Settings):
        return value
    if not isinstance(value, dict) or not value:
        raise ValueError("Input should be a non-empty object")
    return Settings.from_flat_dict(_IMPLICIT_SETTINGS | value)


class _StoredRecord(BaseModel):
    """Each field's alias is its key in the file."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, validate_by_name=True, serialize_by_alias=True)


class ModelRecord(_StoredRecord):
    """Identifies one version of `model.keras`."""

    digest: str = Field(alias="sha256")
    score: DevScore | None = Field(alias="dev_score")


class RunMetadata(_StoredRecord):
    format_version: int = Field(FORMAT, alias="format")
    # Derived from the data and the initial settings. The checkpoint repeats it.
    run_id: str | None = Field(None, alias="id")
    # None if `save_run` wrote the run.
    data_fingerprint: str | None = Field(None, alias="data")
    warm_start_fingerprint: str | None = Field(None, alias="start")
    settings: Annotated[
        Settings, PlainValidator(_parse_settings), PlainSerializer(lambda settings: settings.to_flat_dict())
    ] = Field(alias="settings")
    total_steps: StrictInt | None = Field(None, ge=1, alias="total_steps")
    dev_scores: list[DevScore] = Field([], alias="dev_scores")
    # The settings that `gnmt tune --save` changed, and their earlier values.
    tuned_keys: list[str] = Field([], alias="tuned")
    untuned_values: dict[str, StrictFloat] = Field({}, alias="untuned")
    # SHA-256 by file name. Runs from version 0.3 and earlier record neither these nor `model_records`.
    file_digests: dict[str, str] = Field({}, alias="sha256")
    # The latest model and its predecessor. One of them is on disk, wherever a process is killed.
    model_records: list[ModelRecord] = Field([], alias="models")

    @property
    def validation_settings(self) -> Settings:
        """The settings without tuning, so that dev scores stay comparable across `gnmt tune --save`."""
        return self.settings.with_values(self.untuned_values)
