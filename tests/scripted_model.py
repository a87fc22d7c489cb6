"""The real translation graph around a scripted model, which is a Python function from text to text."""

import re

import numpy as np
import tensorflow as tf

from gnmt_tf import Translator, Vocabulary
from gnmt_tf.config import SearchSettings
from gnmt_tf.graph.search.hypotheses import EMPTY_SCORE, BeamSearchResult
from gnmt_tf.graph.translation import TranslationGraph
from gnmt_tf.inference.backends.tensorflow import TensorFlowBackend


def echo(text):
    return text


def reverse_words(text):
    """Reverse the words and double their first letters, which shows what went through the model."""
    body = text.rstrip(".?!")
    return " ".join(re.sub("^[a-zA-Z]", r"\g<0>\g<0>", word) for word in reversed(body.split())) + text[len(body) :]


class ScriptedTranslator:
    """`script` returns a translation, or a list of (translation, score). A word attends to its source spelling."""

    def __init__(self, profile):
        self.script, self.inputs, self.has_attention = echo, [], True
        graph = TranslationGraph([], Vocabulary((), source_profile=profile), SearchSettings())
        graph.search = self._search
        self.translator = Translator(TensorFlowBackend.from_graph(graph))

    def translate(self, line, script=echo, **options):
        self.script, self.inputs = script, []
        return self.translator.search([line], **options)[0][0].text

    def get_inputs(self, line):
        """Return what the model is given for `line`, in the order of the line."""
        output = self.translate(line, lambda text: f"{text} x{'y' * len(self.inputs)}z")
        return [self.inputs[len(run) - 1] for run in re.findall("x(y+)z", output, re.IGNORECASE)]

    def _search(self, source, beam_size, n_best, restrictions):
        ids, attended, scores = tf.numpy_function(self._run_script, [source, n_best], [tf.int32, tf.int32, tf.float32])
        scores = tf.ensure_shape(scores, [None, None])
        return BeamSearchResult(*(tf.ensure_shape(part, [None] * 3) for part in (ids, attended)), scores, scores > 0)

    def _run_script(self, source, n_best):
        ids, attended = np.zeros((2, len(source), n_best, 5000), np.int32)
        scores = np.full((len(source), n_best), EMPTY_SCORE, np.float32)
        for row, source_ids in enumerate(source):
            text = bytes(source_ids.tolist()).partition(b"\n")[0]
            self.inputs.append(text.decode()[1:])
            result = self.script(self.inputs[-1])
            for rank, (output, score) in enumerate(result[:n_best] if isinstance(result, list) else [(result, -1)]):
                output = b" " + output.encode(errors="surrogateescape")
                ids[row, rank, : len(output)], scores[row, rank] = list(output), score
                offset = 0
                for word in re.finditer(rb"[^ .?!,']+", output):
                    spellings = b"|".join(re.escape(spelling) for spelling in (word[0], word[0][1:] or word[0]))
                    match = re.compile(rb"(?<![a-zA-Z])(" + spellings + b")").search
                    offset = (match(text, offset + 1) or match(text) or word).start() % len(text)
                    attended[row, rank, word.start() :] = offset * self.has_attention
        width = max(np.count_nonzero(ids, axis=2).max(), 1)
        return ids[:, :, :width], attended[:, :, :width], scores
