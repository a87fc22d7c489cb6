"""A `Translator` whose model is a function, for tests of code above the backend."""

import re

from gnmt_tf import Translator
from gnmt_tf.documents.translation import translate_content
from gnmt_tf.inference.backends.base import BackendHypothesis


class StubBackend:
    beam_size = 1

    def __init__(self, transform):
        self.description = {"familiarity": {"text_rules": True}}
        self.batches = []
        self._transform = transform

    def search(self, sentences, beam_size, n_best):
        self.batches.append(list(sentences))
        outputs = (re.sub("[\x0e\x0f]", "", self._transform(sentence)) for sentence in sentences)
        return [BackendHypothesis(output, -1.0, False, None) for output in outputs]


def to_upper_case(text):
    """Convert all but the tags and the protected spans of `text` to upper case."""
    return re.sub(r"(</?[gx]\d+/?>|\x0e.*?\x0f)|[a-z]", lambda match: match[1] or match[0].upper(), text)


def run_stub(source, format, model=to_upper_case, **options):
    """Translate the document `source`. `model` is a function, or a mapping that has all of the model's inputs."""
    translator = Translator(StubBackend(model if callable(model) else model.__getitem__))
    return translate_content(
        source.encode() if isinstance(source, str) else source, "input", format, translator, **options
    )
