"""The graph from text to text, which run directories, validation and both export formats all use."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import tensorflow as tf

from gnmt_tf.config import SearchSettings
from gnmt_tf.graph.ops import cast_to_int32, get_length, run_if_any, run_loop, unpack_record
from gnmt_tf.graph.rules.normalizer import Normalizer
from gnmt_tf.graph.rules.output_editing import edit_output
from gnmt_tf.graph.rules.paragraph_assembly import SearchResults, assemble_paragraphs
from gnmt_tf.graph.rules.plain_sentence import PlainSentence, write_plain_output
from gnmt_tf.graph.rules.prepared_source import PreparedSource, Sentences
from gnmt_tf.graph.rules.source_analysis import SourceAnalyzer
from gnmt_tf.graph.rules.word_table import CaseMap, WordTable
from gnmt_tf.graph.search.hypotheses import EMPTY_SCORE
from gnmt_tf.graph.search.model_search import ModelSearch
from gnmt_tf.graph.wordpieces.detokenizer import GraphDetokenizer
from gnmt_tf.graph.wordpieces.tokenizer import GraphTokenizer
from gnmt_tf.text.lexicon import Lexicon
from gnmt_tf.text.special_tokens import END
from gnmt_tf.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from gnmt_tf.model.gnmt import GNMT

MAX_SEARCH_BYTES = 16_000  # in one search with a beam of 1, padding included; this bounds memory
MIN_ROW_BYTES = 72  # even a short sentence has a beam and a shortlist
WIDTH_STEP = 60  # TFLite plans memory again only if the width differs from that of the last call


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
        self.source_profile = profile = vocabulary.get_source_profile().add_defaults(vocabulary.learned)
        self.search = ModelSearch(self.models, vocabulary, settings, lexicon, alpha)
        self._case_map = CaseMap("".join({*profile.characters, *"".join(vocabulary.learned), *map(chr, range(0x250))}))
        normalizer, word_table = Normalizer(profile), WordTable(profile, self._case_map)
        self._analyze = SourceAnalyzer(
            profile, normalizer, word_table, self._case_map, detaches_words=not vocabulary.marks_attached_words
        )
        self._plain_sentence = PlainSentence(profile, normalizer, word_table, vocabulary.spellings)
        self._tokenize, self._detokenize = GraphTokenizer(vocabulary), GraphDetokenizer(vocabulary)

    def translate_bytes(self, text: tf.Tensor, beam_size: tf.Tensor, n_best: tf.Tensor) -> dict[str, tf.Tensor]:
        """uint8 [b, bytes] -> `text` and `attended` [b * n_best, OUTPUT_BYTES], `score` and `truncated`."""
        is_irregular, plain_source = self._plain_sentence.prepare(text, n_best)
        source = run_if_any(is_irregular, lambda: self._analyze(text), plain_source)
        lengths = unpack_record(Sentences, source.sentences).input_lengths
        copy_scores = tf.expand_dims(tf.where(tf.range(n_best) > 0, EMPTY_SCORE, 0.0), 0)
        start = tf.zeros([1], tf.int32)
        results, is_irregular = run_loop(
            lambda results, _: tf.gather(lengths, get_length(results.scores) - 1) > 0,
            lambda results, is_irregular: self._translate_next(source, results, is_irregular, beam_size, n_best),
            (SearchResults(start, start, copy_scores, tf.zeros([1, n_best], tf.int32)), is_irregular),
        )

        def assemble_outputs() -> dict[str, tf.Tensor]:
            outputs = assemble_paragraphs(source, results, n_best)
            is_full = tf.cast(text[:, -1], tf.int32) > 0  # with no zero after it, the text may have been cut to fit
            is_full = tf.gather(is_full, tf.range(get_length(outputs["score"])) // n_best)
            return outputs | {"truncated": outputs["truncated"] | is_full}

        return dict(run_if_any(is_irregular, assemble_outputs, write_plain_output(results)))

    def _translate_next(
        self,
        source: PreparedSource,
        results: SearchResults,
        is_irregular: tf.Tensor,
        beam_size: tf.Tensor,
        n_best: tf.Tensor,
    ) -> tuple[SearchResults, tf.Tensor]:
        """Append the longest sentences that `results` lacks. They are edited if any of `is_irregular` is true."""
        pending = source.sentences[get_length(results.scores) - 1 :]
        lengths = pending[:, Sentences._fields.index("input_lengths")]
        max_length = lengths[0]
        row_size = tf.maximum(max_length, MIN_ROW_BYTES) * tf.maximum(beam_size, n_best)
        row_count = tf.clip_by_value(MAX_SEARCH_BYTES // row_size, 1, tf.reduce_sum(tf.minimum(lengths, 1)))
        sentences = unpack_record(Sentences, pending[:row_count])

        columns = tf.range((max_length + 1) // WIDTH_STEP * WIDTH_STEP + WIDTH_STEP)
        starts, lengths = tf.expand_dims(sentences.input_starts, 1), tf.expand_dims(sentences.input_lengths, 1)
        data, origins = tf.unstack(tf.gather(source.model_input, starts + tf.minimum(columns, lengths - 1)), 2, axis=2)
        tokenized = self._tokenize(tf.where(columns < lengths, data, END * cast_to_int32(tf.equal(columns, lengths))))
        forbids_digits = sentences.has_numbers & ~sentences.has_visible_numbers
        restrictions = sentences.sentinel_counts, forbids_digits, ~sentences.has_visible_brackets
        result = self.search(tokenized.ids, beam_size, n_best, restrictions)
        data, origins = self._detokenize(result.ids, result.attended, tokenized, origins)

        def edit_rows() -> tuple[tf.Tensor, tf.Tensor]:
            rows = tf.gather(pending, tf.range(row_count * n_best) // n_best)
            return edit_output(data, origins, source, rows, self.source_profile, self._case_map)

        is_irregular = tf.concat([is_irregular, self._plain_sentence.find_edits(result.ids, data)], 0)
        codes, edited_origins = run_if_any(is_irregular, edit_rows, (data, origins))
        added = SearchResults(codes[1:], edited_origins[1:], result.scores, cast_to_int32(result.truncated))
        return tf.nest.map_structure(lambda old, new: tf.concat([old, new], 0), results, added), is_irregular
