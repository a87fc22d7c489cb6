"""Reading settings from YAML files and from `--set`."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from gnmt_tf.config.settings import Settings, flatten_sections
from gnmt_tf.errors import UserError
from gnmt_tf.limits import MAX_NESTING, MAX_YAML_BYTES, MAX_YAML_VALUES


def load_settings(config: str | Path | None = None, overrides: Iterable[str] = ()) -> Settings:
    """Read a YAML file, or the shipped config of that name, and apply `key=value` overrides."""
    return Settings.from_flat_dict(load_values(config, overrides))


def load_values(config: str | Path | None, overrides: Iterable[str]) -> dict[str, Any]:
    """Return the values of `config` and `overrides` by dotted key, without validation."""
    values: dict[str, Any] = {}
    if config is not None:
        path = _find_config(config)
        with path.open("rb") as file:
            document = parse_yaml(file.read(MAX_YAML_BYTES + 1), str(path)) or {}
        if not isinstance(document, dict):
            raise UserError(f"{path} must contain sections of settings, such as `model: {{width: 256}}`.")
        values = flatten_sections(document)
    return values | parse_overrides(overrides)


def parse_overrides(overrides: Iterable[str]) -> dict[str, Any]:
    values = {}
    for override in overrides:
        key, equals, value = override.partition("=")
        if not equals:
            raise UserError(f"--set takes key=value, such as model.width=256, not {override!r}.")
        values[key.strip()] = parse_yaml(value, f"--set {key}")
    return values


def find_named_configs() -> dict[str, Path]:
    package = Path(__file__).parent.parent
    directory = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"  # wheel, checkout
    return {path.stem: path for path in sorted(directory.glob("*.yaml"))}


def _find_config(config: str | Path) -> Path:
    if Path(config).is_file():
        return Path(config)
    paths_by_name = find_named_configs()
    name = str(config).removeprefix("configs/").removesuffix(".yaml")
    if name not in paths_by_name:
        raise UserError(f"{config} is neither a file nor a shipped config. Use one of: {', '.join(paths_by_name)}.")
    return paths_by_name[name]


def parse_yaml(text: str | bytes, source_name: str) -> Any:
    if len(text) > MAX_YAML_BYTES:
        raise UserError(f"{source_name} has more than {MAX_YAML_BYTES:,} bytes, the limit for a config.")
    try:
        return yaml.load(text, _BoundedLoader)
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:  # the last three: invalid dates and tags
        raise UserError(f"{source_name} is not valid YAML: {error}") from None


class _BoundedLoader(yaml.SafeLoader):
    """Rejects deep nesting, exponential alias expansion and duplicate keys."""

    def __init__(self, text: str | bytes) -> None:
        super().__init__(text)
        self._depth = self._value_count = 0
        self._node_sizes: dict[yaml.Node, int] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        line, is_alias = self.peek_event().start_mark.line + 1, self.check_event(yaml.AliasEvent)
        if self._depth > MAX_NESTING:
            raise yaml.YAMLError(f"line {line} is nested more than {MAX_NESTING} deep.")
        initial_count = self._value_count
        self._depth += 1
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        self._value_count += self._node_sizes.get(node, MAX_YAML_VALUES) if is_alias else 1  # no size: a cycle
        if self._value_count > MAX_YAML_VALUES:
            raise yaml.YAMLError(f"by line {line} it has more than {MAX_YAML_VALUES:,} values.")
        self._node_sizes[node] = self._value_count - initial_count
        if isinstance(node, yaml.MappingNode):
            keys = Counter(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
            if duplicates := [key for key, count in keys.items() if count > 1]:
                raise yaml.YAMLError(f"{duplicates[0]} is a duplicate key. Merge the two entries.")
        return node
