"""Write docs/settings.md from the declarations in gnmt_tf/config:  python docs/make_settings.py"""

import json
from pathlib import Path

from gnmt_tf.config import Settings
from gnmt_tf.config.defaults import select_default_settings

BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<", "multipleOf": "multiple of"}


def format_allowed_values(schema: dict) -> str:
    if "anyOf" in schema:
        return ", or ".join(map(format_allowed_values, schema["anyOf"]))
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    return ", ".join([schema["type"], *(f"{sign} {schema[key]}" for key, sign in BOUNDS.items() if key in schema)])


def render_page() -> str:
    automatic_keys = {*select_default_settings(Settings(), 1), "training.bleu_tokenizer"}
    lines = ["# Settings", "", "Generated from the code by `docs/make_settings.py`. For the settings marked †,"]
    lines += ["`gnmt train` [selects a value for the corpus](training.md#automatic-defaults) unless you set one."]
    for section, settings in Settings():
        lines += ["", f"## `{section}`", "", "| Key | Default | Allowed | Meaning |", "|---|---|---|---|"]
        for name, schema in settings.model_json_schema()["properties"].items():
            default = f"`{json.dumps(schema['default'])}`" + " †" * (f"{section}.{name}" in automatic_keys)
            lines.append(f"| `{name}` | {default} | {format_allowed_values(schema)} | {schema['description']} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("settings.md").write_text(render_page(), encoding="utf-8")
