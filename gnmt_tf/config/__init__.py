"""The settings schema. Each setting is declared once, with its type, default, bounds and description."""

from gnmt_tf.config.compression import CompressionSettings
from gnmt_tf.config.loading import find_named_configs, load_settings, parse_overrides
from gnmt_tf.config.model import ModelSettings
from gnmt_tf.config.refinement import RefinementSettings
from gnmt_tf.config.search import SearchSettings
from gnmt_tf.config.settings import Settings
from gnmt_tf.config.text import TextSettings
from gnmt_tf.config.training import TrainingSettings

__all__ = [
    "CompressionSettings",
    "ModelSettings",
    "RefinementSettings",
    "SearchSettings",
    "Settings",
    "TextSettings",
    "TrainingSettings",
    "find_named_configs",
    "load_settings",
    "parse_overrides",
]
