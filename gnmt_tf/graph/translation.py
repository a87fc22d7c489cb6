"""The graph from text to text, which run directories, validation and both export formats all use."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import tensorflow as tf

from gnmt_tf.config import SearchSettings
from gnmt_tf.graph.ops import (
    cast_to_int32,
    find_indices,
    gather_nested,
    get_length,
    get_next,
    get_previous,
    interleave,
    run_if_any,
    run_loop,
    sum_segments,
)
from gnmt_tf.graph.rules.model_input import build_model_input
from gnmt_tf.graph.rules.output_validation import SOFT_SPACE, validate_output
from gnmt_tf.graph.rules.paragraph_assembly import SentenceTranslations, TextBuffer, assemble_paragraphs
from gnmt_tf.graph.rules.source_analysis import AnalyzedSource, Sentences, SourceAnalyzer
from gnmt_tf.graph.rules.span_placement import insert_spans
from gnmt_tf.graph.rules.utf8 import OMITTED
from gnmt_tf.graph.rules.word_table import CaseMap
from gnmt_tf.graph.search.hypotheses import EMPTY_SCORE
from gnmt_tf.graph.search.model_search import ModelSearch
from gnmt_tf.graph.wordpieces.detokenizer import GraphDetokenizer
from gnmt_tf.graph.wordpieces.tokenizer import GraphTokenizer
from gnmt_tf.text.lexicon import Lexicon
from gnmt_tf.text.special_tokens import SENTINELS, SPACE
from gnmt_tf.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from gnmt_tf.model.gnmt import GNMT

MAX_SEARCH_CHARACTERS = 16_000  # in one search with a beam of 1, padding included; this bounds memory
MIN_ROW_CHARACTERS = 72  # even a short sentence has a beam and a shortlist


class _Attempt(NamedTuple):
    translations: SentenceTranslations
    buffer: TextBuffer
    has_mismatched_numbers: tf.Tensor  # [sentences], of the best hypothesis
    has_mismatched_symbols: tf.Tensor


class _Queue(NamedTuple):
    """The first three are [sentences]."""

    pending_lengths: tf.Tensor  # in characters; 0 once a sentence has its translation
    masks_numbers: tf.Tensor
    masks_symbols: tf.Tensor
    translations: SentenceTranslations
    buffer: TextBuffer


class TranslationGraph:
    def __init__(
        self,
        models: GNMT | Sequence[GNMT],
        vocabulary: Vocabulary,
        settings: SearchSettings,
        lexicon: Lexicon | None = None,
        *,
        alpha: tf.Variable | None = None,
    ) -> None:
        """With a `lexicon`, each sentence gets a shortlist. `alpha` replaces `settings.alpha`."""
        self.models = list(models) if isinstance(models, Sequence) else [models]
        self.settings = settings
        self.source_profile = profile = vocabulary.get_source_profile()
        self.search = ModelSearch(self.models, vocabulary, settings, lexicon, alpha)
        self._case_map = CaseMap("".join({*profile.characters, *"".join(vocabulary.learned), *map(chr, range(0x250))}))
        self._analyze = SourceAnalyzer(profile, self._case_map)
        self._tokenize, self._detokenize = GraphTokenizer(vocabulary), GraphDetokenizer(vocabulary)

    def translate_bytes(self, text: tf.Tensor, beam_size: tf.Tensor, n_best: tf.Tensor) -> dict[str, tf.Tensor]:
        """uint8 [b, bytes] -> `text` and `attended` [b * n_best, OUTPUT_BYTES], `score` and `truncated`."""
        source = self._analyze(text)
        queue = run_loop(
            lambda queue: tf.reduce_max(queue.pending_lengths) > 0,
            lambda queue: (self._process_queue(source, queue, beam_size, n_best),),
            (_create_queue(source, n_best),),
        )[0]
        outputs = assemble_paragraphs(source, queue.translations, queue.buffer, n_best)
        is_full = tf.cast(text[:, -1], tf.int32) > 0  # with no zero after it, the text may have been cut to fit
        is_full = tf.gather(is_full, tf.range(get_length(outputs["score"])) // n_best)
        return outputs | {"truncated": outputs["truncated"] | is_full}

    def _process_queue(self, source: AnalyzedSource, queue: _Queue, beam_size: tf.Tensor, n_best: tf.Tensor) -> _Queue:
        """Translate the longest pending sentences. A checksum mismatch sets `masks_numbers` or `masks_symbols`."""
        lengths, sentence_count = queue.pending_lengths, get_length(queue.pending_lengths)
        row_size = tf.maximum(tf.reduce_max(lengths), MIN_ROW_CHARACTERS) * tf.maximum(beam_size, n_best)
        row_count = tf.clip_by_value(MAX_SEARCH_CHARACTERS // row_size, 1, tf.reduce_sum(tf.minimum(lengths, 1)))
        selected = tf.math.top_k(lengths, row_count).indices
        sentences = source.sentences._replace(masks_numbers=queue.masks_numbers, masks_symbols=queue.masks_symbols)
        attempt = self._translate_sentences(source, gather_nested(sentences, selected), queue.buffer, beam_size, n_best)

        updates = [tf.range(row_count) + sentence_count - selected, *map(cast_to_int32, attempt[2:])]
        shifts, mismatched_numbers, mismatched_symbols = tf.unstack(
            sum_segments(tf.stack(updates, 1), selected, sentence_count), axis=1
        )
        both = tf.nest.map_structure(
            lambda old, new: tf.concat([old, new], 0), queue.translations, attempt.translations
        )
        return _Queue(
            pending_lengths=tf.where((shifts > 0) & (mismatched_numbers + mismatched_symbols < 1), 0, lengths),
            masks_numbers=queue.masks_numbers | (mismatched_numbers > 0),
            masks_symbols=queue.masks_symbols | (mismatched_symbols > 0),
            translations=gather_nested(both, tf.range(sentence_count) + shifts),
            buffer=attempt.buffer,
        )

    def _translate_sentences(
        self, source: AnalyzedSource, sentences: Sentences, buffer: TextBuffer, beam_size: tf.Tensor, n_best: tf.Tensor
    ) -> _Attempt:
        model_input = build_model_input(source, sentences, len(SENTINELS) * self.source_profile.has_sentinels)
        tokenized = self._tokenize(model_input.text)
        restrictions = model_input.sentinel_counts, sentences.masks_numbers, sentences.masks_symbols
        result = self.search(tokenized.ids, beam_size, n_best, restrictions)
        data, origins = self._detokenize(result.ids, result.attended, tokenized, model_input.origins)

        sentences = gather_nested(sentences, tf.range(get_length(sentences.starts) * n_best) // n_best)
        output = validate_output(data, origins, sentences, self._case_map)
        codes, origins = _collapse_spaces(
            *run_if_any(
                model_input.body.is_span,
                lambda: insert_spans(source, model_input.body, output, n_best),
                (output.codes, output.origins),
            )
        )
        row_bounds = find_indices(tf.equal(codes, 0)) + get_length(buffer.codes)
        starts, ends, has_mismatched_numbers, has_mismatched_symbols = (
            tf.reshape(values, [-1, n_best])
            for values in (
                # If the model wrote no word, the source stands in for the translation.
                tf.where(output.has_content, row_bounds[:-1] + 1, sentences.body_starts),
                tf.where(output.has_content, row_bounds[1:] - 1, sentences.body_ends),
                output.has_mismatched_numbers,
                output.has_mismatched_symbols,
            )
        )
        scores = tf.where(has_mismatched_numbers | has_mismatched_symbols, EMPTY_SCORE, result.scores)
        return _Attempt(
            SentenceTranslations(starts, ends, scores, cast_to_int32(result.truncated)),
            TextBuffer(tf.concat([buffer.codes, codes], 0), tf.concat([buffer.origins, origins], 0)),
            has_mismatched_numbers[:, 0],
            has_mismatched_symbols[:, 0],
        )


def _create_queue(source: AnalyzedSource, n_best: tf.Tensor) -> _Queue:
    """At first each sentence is its own translation, with a score of 0."""
    sentences, originals = source.sentences, source.characters.originals
    zeros = tf.zeros([get_length(sentences.starts), n_best], tf.int32)
    translations = SentenceTranslations(
        starts=zeros + tf.expand_dims(sentences.body_starts, 1),
        ends=zeros + tf.expand_dims(sentences.body_ends, 1),
        scores=tf.where(zeros + tf.range(n_best) > 0, EMPTY_SCORE, 0.0),
        truncated=zeros,
    )
    buffer = TextBuffer(originals, tf.range(get_length(originals)))
    lengths = sentences.body_ends - sentences.body_starts
    return _Queue(lengths, sentences.masks_numbers, sentences.masks_symbols, translations, buffer)


def _collapse_spaces(codes: tf.Tensor, origins: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Turn each run of SOFT_SPACE between two characters of one row into one space."""
    kept = find_indices(codes >= 0)
    space_counts, codes, origins = gather_nested(
        (tf.cumsum(cast_to_int32(tf.equal(codes, SOFT_SPACE))), codes, origins), kept
    )
    run_lengths = space_counts - get_previous(space_counts)
    # A longer run is left by a removed word, which must not detach the sentence's final period.
    is_final_period = tf.equal(codes, ord(".")) & (get_next(codes) < 1)
    has_space = (run_lengths > 0) & (tf.minimum(codes, get_previous(codes)) > 0)
    has_space &= ~is_final_period | (run_lengths < 2)
    return interleave(tf.where(has_space, SPACE, OMITTED), codes), interleave(origins, origins)
