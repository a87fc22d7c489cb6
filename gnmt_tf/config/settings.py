"""All sections together, addressed by dotted keys."""

import difflib
from collections.abc import Mapping
from typing import Any, Self

from pydantic import ValidationError

from gnmt_tf.config.compression import CompressionSettings
from gnmt_tf.config.model import ModelSettings
from gnmt_tf.config.refinement import RefinementSettings
from gnmt_tf.config.search import SearchSettings
from gnmt_tf.config.section import Section
from gnmt_tf.config.text import TextSettings
from gnmt_tf.config.training import TrainingSettings
from gnmt_tf.errors import UserError


class Settings(Section):
    text: TextSettings = TextSettings()
    model: ModelSettings = ModelSettings()
    training: TrainingSettings = TrainingSettings()
    refinement: RefinementSettings = RefinementSettings()
    compression: CompressionSettings = CompressionSettings()
    search: SearchSettings = SearchSettings()

    def to_flat_dict(self, *, exclude_unset: bool = False) -> dict[str, Any]:
        """Return the settings by dotted key, such as `model.width`."""
        return flatten_sections(self.model_dump(exclude_unset=exclude_unset))

    def with_values(self, values: Mapping[str, Any]) -> Self:
        """Return a validated copy in which `values`, by dotted key, are set."""
        return self.from_flat_dict({**self.to_flat_dict(exclude_unset=True), **values})

    @classmethod
    def from_flat_dict(cls, values: Mapping[str, Any]) -> Self:
        valid_keys = list(cls().to_flat_dict())
        sections: dict[str, dict[str, Any]] = {}
        for key, value in values.items():
            if key not in valid_keys:
                raise UserError(f"There is no setting {key}. Did you mean {_find_nearest_key(key, valid_keys)}?")
            section, name = key.split(".")
            sections.setdefault(section, {})[name] = value
        try:
            return cls.model_validate(sections)
        except ValidationError as error:
            detail = error.errors()[0]
            key = ".".join(map(str, detail["loc"]))
            actual = f" is {values[key]!r}" if key in values else ""
            raise UserError(f"The setting {key}{actual}: {detail['msg'].removeprefix('Value error, ')}.") from None


def flatten_sections(document: Mapping[Any, Any]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for section, content in document.items():
        if isinstance(content, dict):
            values |= {f"{section}.{name}": value for name, value in content.items()}
        elif content is not None or section not in Settings.model_fields:  # an empty section sets nothing
            values[str(section)] = content
    return values


def _find_nearest_key(key: str, valid_keys: list[str]) -> str:
    def compute_similarity(candidate: str) -> float:
        # The name is weighted above the section, which is often wrong or omitted.
        name_ratio = difflib.SequenceMatcher(None, key.rpartition(".")[2], candidate.rpartition(".")[2]).ratio()
        return 2 * name_ratio + difflib.SequenceMatcher(None, key, candidate).ratio()

    return max(valid_keys, key=compute_similarity)
