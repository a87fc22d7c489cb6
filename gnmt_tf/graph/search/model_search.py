"""Connects GNMT models to the beam search."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf

from gnmt_tf.config import SearchSettings
from gnmt_tf.graph.ops import batch_gather, gather_from_table
from gnmt_tf.graph.search.beam_search import beam_search
from gnmt_tf.graph.search.hypotheses import BeamSearchResult
from gnmt_tf.graph.search.shortlist import FullVocabulary, Shortlist
from gnmt_tf.limits import EXTRA_OUTPUT_PIECES, compute_max_output_length
from gnmt_tf.text.lexicon import Lexicon
from gnmt_tf.text.special_tokens import END, PAD, SENTINELS
from gnmt_tf.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from gnmt_tf.model.gnmt import GNMT

EXTRA_SPELLED_OUTPUT_PIECES = 40  # replaces EXTRA_OUTPUT_PIECES where a rare word takes a piece for each letter
# A piece's category is 0 if it is always allowed, a sentinel's number, or one of these.
_DIGIT, _BRACKET, _FORBIDDEN = range(len(SENTINELS) + 1, len(SENTINELS) + 4)
_SENTINEL_ONE_HOTS = np.eye(_FORBIDDEN + 1, len(SENTINELS), -1, np.float32)  # by category; zero for the others
# Only one occurrence of a sentinel gets its span, so a second one leaves a gap. A ban could end a greedy search.
REPEATED_SENTINEL_FACTOR = 1e-4


class ModelSearch:
    def __init__(
        self,
        models: Sequence[GNMT],
        vocabulary: Vocabulary,
        settings: SearchSettings,
        lexicon: Lexicon | None = None,
        alpha: tf.Variable | None = None,
    ) -> None:
        """Several models make an ensemble, which averages their probabilities and their attention at each step."""
        self._models, self._settings, self._alpha = models, settings, alpha
        is_spelled = vocabulary.segmentation == "mixed"
        self._extra_pieces = EXTRA_SPELLED_OUTPUT_PIECES if is_spelled else EXTRA_OUTPUT_PIECES
        # A character of another script may stand for a whole word, so it counts as its bytes.
        counts_bytes = vocabulary.segmentation == "character"
        self._piece_lengths = np.array([len(piece) for piece in vocabulary.pieces]) if counts_bytes else None
        self._categories = np.array(
            [_get_piece_category(spelling.decode(errors="ignore")) for spelling in vocabulary.spellings]
        )
        self._categories[[PAD, END]] = _FORBIDDEN
        self._output_vocabulary: Any = Shortlist(lexicon) if lexicon else FullVocabulary(len(vocabulary))

    def __call__(
        self,
        source: tf.Tensor,
        beam_size: tf.Tensor,
        n_best: tf.Tensor,
        restrictions: tuple[tf.Tensor, tf.Tensor, tf.Tensor] | None = None,
    ) -> BeamSearchResult:
        """Translate ids [b, s] to piece ids. No row of `source` may be empty.

        `restrictions` are [b]: each row's count of sentinels, whether it forbids digits, and whether brackets.
        """
        models, output_vocabulary = self._models, self._output_vocabulary
        piece_ids = output_vocabulary.select_pieces(source)
        softmaxes = [output_vocabulary.create_softmax(model) for model in models]

        def step(previous: tf.Tensor, search_state: Any, context: Any) -> tuple[tf.Tensor, tf.Tensor, Any]:
            (states, used_sentinels), (piece_ids, members) = search_state, context
            previous_ids, predictions = batch_gather(piece_ids, previous), []
            for model, softmax, (memory, weights), state in zip(models, softmaxes, members, states, strict=True):
                output, attention, state = model.step(previous_ids, memory, state)
                predictions.append((softmax(weights, output), attention, state))
            probabilities, attentions, states = map(list, zip(*predictions, strict=True))
            sentinels = tf.gather(_SENTINEL_ONE_HOTS, gather_from_table(self._categories, previous_ids))
            is_repeated = tf.reduce_max(sentinels * used_sentinels, axis=2, keepdims=True)
            factors = tf.maximum(1 - is_repeated, REPEATED_SENTINEL_FACTOR)
            next_state = states, tf.maximum(used_sentinels, sentinels)
            return _average_tensors(probabilities) * factors, _average_tensors(attentions), next_state

        source_mask = tf.minimum(source, 1)
        lengths = (
            source_mask if self._piece_lengths is None else source_mask * gather_from_table(self._piece_lengths, source)
        )
        categories = gather_from_table(self._categories, piece_ids)
        is_allowed = (
            categories < _FORBIDDEN
            if restrictions is None
            else batch_gather(_allow_categories(*restrictions), categories)
        )
        beam_size = tf.maximum(beam_size, n_best)
        members = [
            (model.decoder.project_memory(model.encode(source)), output_vocabulary.gather_weights(model, piece_ids))
            for model in models
        ]
        sentence_count = tf.shape(source)[0]
        states = [model.get_initial_state(sentence_count, beam_size) for model in models]
        result = beam_search(
            step,
            (states, tf.zeros([sentence_count, beam_size, len(SENTINELS)])),
            (piece_ids, members),
            source_mask=tf.cast(source_mask, tf.float32),
            continuation_mask=tf.cast(is_allowed, tf.float32),
            max_lengths=compute_max_output_length(tf.reduce_sum(lengths, axis=1), self._extra_pieces) + 1,  # with END
            end_id=output_vocabulary.end_id,
            beam_size=beam_size,
            n_best=n_best,
            settings=self._settings,
            min_length=2,
            alpha=self._alpha,
        )
        return result._replace(ids=batch_gather(piece_ids, result.ids))


def _get_piece_category(spelling: str) -> int:
    if sentinels := re.findall(f"[{SENTINELS}]", spelling):
        return ord(max(sentinels))
    return _DIGIT if re.search(r"\d", spelling) else _BRACKET if re.search(r"[()\[\]{}]", spelling) else 0


def _allow_categories(sentinel_counts: tf.Tensor, forbids_digits: tf.Tensor, forbids_brackets: tf.Tensor) -> tf.Tensor:
    """Return whether each row allows each category."""
    allows_sentinels = np.arange(_DIGIT, dtype=np.int32) <= tf.expand_dims(sentinel_counts, 1)
    return tf.concat([allows_sentinels, tf.stack([~forbids_digits, ~forbids_brackets, sentinel_counts < 0], 1)], 1)


def _average_tensors(tensors: list[tf.Tensor]) -> tf.Tensor:
    return sum(tensors[1:], tensors[0]) / len(tensors) if len(tensors) > 1 else tensors[0]
