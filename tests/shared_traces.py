"""Tracing a translation graph takes seconds. Graphs that differ only in their weights can share one trace."""

import json
import pickle
from functools import partial
from types import SimpleNamespace

from gnmt_tf import GNMT
from gnmt_tf.graph.string_io import get_string_function
from gnmt_tf.graph.translation import TranslationGraph

TRAINING_ONLY_SETTINGS = {"consistency", "dropout", "label_smoothing", "product_dtype"}

_initialize_graph = TranslationGraph.__init__
_traces = {}  # the copies of the models and their concrete function, by all else that determines the graph


def install_shared_traces(set_attribute):
    """Make each `Translator` of Keras models copy its current weights into an existing trace, if there is one."""
    set_attribute(TranslationGraph, "__init__", _record_arguments)
    set_attribute("gnmt_tf.inference.backends.tensorflow.get_string_function", _get_shared_function)


def _record_arguments(graph, models, vocabulary, settings, lexicon=None, **options):
    _initialize_graph(graph, models, vocabulary, settings, lexicon, **options)
    graph.arguments = None if options else (vocabulary, settings, lexicon)


def _get_shared_function(graph):
    if graph.arguments is None:
        return get_string_function(graph)
    return SimpleNamespace(get_concrete_function=partial(_get_concrete_function, graph.models, *graph.arguments))


def _get_concrete_function(models, vocabulary, settings, lexicon):
    description = [
        vocabulary.with_source_profile(vocabulary.get_source_profile()).get_config(),
        settings.model_dump(exclude={"shortlist"}),
        [model.settings.model_dump(exclude=TRAINING_ONLY_SETTINGS) for model in models],
    ]
    key = json.dumps(description), pickle.dumps(lexicon)
    if key not in _traces:
        copies = [GNMT.from_config(model.get_config()) for model in models]
        graph = TranslationGraph(copies, vocabulary, settings, lexicon)
        _traces[key] = copies, get_string_function(graph).get_concrete_function()
    copies, function = _traces[key]

    def search(**inputs):
        for copy, model in zip(copies, models, strict=True):
            copy.set_weights(model.get_weights())
        return function(**inputs)

    return search
