"""Applies the text rules to a batch of paragraphs, up to the sentences that the model is to translate."""

from functools import partial

import numpy as np
import tensorflow as tf

from gnmt_tf.graph.ops import (
    RangeMap,
    cast_to_int32,
    count_in_segments,
    find_indices,
    get_length,
    get_next,
    get_previous,
    get_segment_ids,
    pack_record,
    run_if_any,
    sum_segments,
)
from gnmt_tf.graph.rules.lexer import TokenizedText, Tokens, classify_characters, is_class, is_kind, split_into_tokens
from gnmt_tf.graph.rules.model_input import BodyTokens, build_model_input
from gnmt_tf.graph.rules.normalizer import Normalizer
from gnmt_tf.graph.rules.number_conversion import classify_separators, convert_numbers
from gnmt_tf.graph.rules.prepared_source import MAX_INDEX, PreparedSource, Sentences
from gnmt_tf.graph.rules.sentence_splitter import find_sentence_starts, mark_unspaced_periods
from gnmt_tf.graph.rules.utf8 import OMITTED
from gnmt_tf.graph.rules.word_table import CaseMap, Words, WordTable
from gnmt_tf.text.rules import character_classes as classes
from gnmt_tf.text.rules.source_profile import SourceProfile
from gnmt_tf.text.rules.token_patterns import NUMBER_KINDS, Kind
from gnmt_tf.text.rules.word_statistics import WordFlags
from gnmt_tf.text.special_tokens import SENTINELS

# Votes for a sentence's being in another language, which takes a foreign word and a sum of MIN_FOREIGN_VOTES.
FOREIGN_WORD_VOTES, UNKNOWN_WORD_VOTES, SOURCE_WORD_VOTES = 2, 1, -2
MIN_FOREIGN_VOTES = 3


class SourceAnalyzer:
    def __init__(
        self,
        profile: SourceProfile,
        normalizer: Normalizer,
        word_table: WordTable,
        case_map: CaseMap,
        *,
        detaches_words: bool,
    ) -> None:
        self._detaches_words = detaches_words
        self._profile, self._normalize, self._word_table, self._case_map = profile, normalizer, word_table, case_map
        self._is_known = RangeMap.from_items(dict.fromkeys(map(ord, profile.characters + " "), 1))
        self._effective_kinds = np.arange(len(Kind), dtype=np.int32)
        if profile.has_entities:
            self._effective_kinds[[Kind.ENTITY, Kind.APOSTROPHE_ENTITY]] = Kind.WORD
        if not profile.copies_numbers:
            self._effective_kinds[list(NUMBER_KINDS)] = Kind.WORD

    def __call__(self, rows: tf.Tensor) -> PreparedSource:
        """`rows` is uint8 [batch, bytes], padded with zeros."""
        profile, word_table, characters = self._profile, self._word_table, self._normalize(rows)
        text = self._split_into_tokens(characters.codes)
        tokens, kinds, words = text.tokens, text.tokens.kinds, word_table.look_up(text)
        is_start = find_sentence_starts(
            tokens, words, tf.gather(characters.offsets, tokens.starts), word_table, profile
        )
        sentence_ids, first_tokens = get_segment_ids(is_start), find_indices(is_start)
        token_count, sentence_count = get_length(kinds), get_length(first_tokens)
        restored = word_table.restore_spelling(text, words, sentence_ids, sentence_count)

        def count_tokens(mask: tf.Tensor) -> tf.Tensor:
            return count_in_segments(mask, sentence_ids, sentence_count)

        # A period inside a sentence would end the model's translation, so it is copied with its unit or abbreviation.
        has_period = get_next(is_kind(kinds, Kind.PERIOD) & ~get_next(is_start) & is_kind(get_next(kinds), Kind.SPACE))
        is_abbreviation = has_period & word_table.has_flag(words.flag_ids, WordFlags.COPIED_ABBREVIATION)
        has_period = is_abbreviation | (has_period & is_kind(kinds, Kind.QUANTITY))
        kinds = tf.where(is_abbreviation, int(Kind.PROTECTED), kinds)
        tokens = Tokens(kinds, tokens.starts, tokens.lengths + cast_to_int32(has_period))

        is_unknown = tf.equal(self._is_known(restored.codes), 0)
        codes = tf.where(is_unknown & is_class(text.classes, classes.JOINER), OMITTED, restored.codes)
        # An unknown ASCII mark is still shown: hiding a comma or a question mark would change the sentence.
        is_unknown &= (codes > 0) & ~is_class(text.classes, ".,;:!?'\"-")
        is_readable = count_in_segments(is_unknown, text.token_ids, token_count) < 1
        is_foreign = self._find_foreign_sentences(kinds, words, is_readable, sentence_ids, sentence_count)
        is_translated = (count_tokens(is_kind(kinds, Kind.WORD) & is_readable) > 0) & ~is_foreign
        in_body = (
            tf.gather(is_translated, sentence_ids) & ~is_kind(kinds, Kind.BREAK, Kind.SPACE) & ~get_previous(has_period)
        )
        # An earlier vocabulary has only rare pieces for a word directly after a bracket.
        needs_space = is_kind(kinds, Kind.WORD) & is_kind(get_previous(kinds), Kind.OPENING_BRACKET)
        needs_space &= ~is_class(tf.gather(text.classes, tokens.starts), classes.UNSPACED_LETTER) & self._detaches_words
        body = BodyTokens(sentence_ids, in_body, is_readable, needs_space)
        max_sentinel_count = len(SENTINELS) * profile.has_sentinels
        model_input = build_model_input(
            text._replace(codes=codes, tokens=tokens), restored.apostrophes, body, sentence_count, max_sentinel_count
        )

        starts, indices = tf.gather(tokens.starts, first_tokens), tf.range(sentence_count)
        bounds = tf.stack([MAX_INDEX - tokens.starts, tokens.starts + tokens.lengths], 1)
        bounds *= tf.expand_dims(cast_to_int32(in_body), 1)
        body_starts, body_ends = tf.unstack(tf.math.unsorted_segment_max(bounds, sentence_ids, sentence_count), axis=1)
        span_counts, sentinel_counts, number_counts, bracket_counts = tf.unstack(model_input.span_counts, 4, axis=1)
        sentences = Sentences(
            input_lengths=model_input.lengths,
            input_starts=tf.cumsum(model_input.lengths, exclusive=True),
            indices=indices,
            starts=starts,
            body_starts=tf.where(is_translated, MAX_INDEX - body_starts, starts),
            body_ends=tf.where(is_translated, body_ends, starts),
            first_spans=tf.cumsum(span_counts, exclusive=True) + 1,
            span_counts=span_counts,
            sentinel_counts=sentinel_counts,
            has_numbers=count_tokens(is_kind(kinds, *NUMBER_KINDS)) > 0,
            has_visible_numbers=number_counts > 0,
            has_visible_brackets=bracket_counts > 0,
            has_final_ellipsis=count_tokens(is_kind(kinds, Kind.ELLIPSIS)) > count_tokens(is_kind(kinds, Kind.PERIOD)),
            is_uppercase=restored.is_uppercase,
        )
        originals = convert_numbers(characters.originals, text, words, sentence_ids, is_foreign, word_table, profile)
        return PreparedSource(
            characters=tf.stack([originals, characters.offsets], 1),
            model_input=model_input.table,
            sentences=tf.gather(pack_record(sentences), tf.math.top_k(model_input.lengths, sentence_count).indices),
            spans=model_input.spans,
        )

    def _split_into_tokens(self, codes: tf.Tensor) -> TokenizedText:
        character_classes = classify_characters(codes)
        is_letter = is_class(character_classes, classes.LETTERS + classes.UNSPACED_LETTER)
        is_unknown = is_letter & (codes > 127) & tf.equal(self._is_known(self._case_map.to_lowercase(codes)), 0)
        character_classes = tf.where(is_unknown, classes.CLASSES.index(classes.UNKNOWN_LETTER), character_classes)
        character_classes = mark_unspaced_periods(codes, character_classes, self._word_table, self._case_map)
        text = split_into_tokens(codes, classify_separators(character_classes, self._profile))
        return text._replace(tokens=text.tokens._replace(kinds=tf.gather(self._effective_kinds, text.tokens.kinds)))

    def _find_foreign_sentences(
        self, kinds: tf.Tensor, words: Words, is_readable: tf.Tensor, sentence_ids: tf.Tensor, sentence_count: tf.Tensor
    ) -> tf.Tensor:
        """A name, and a word that the source language shares with the target language, have no vote."""
        has_flag = partial(self._word_table.has_flag, words.flag_ids)
        is_foreign = has_flag(WordFlags.FOREIGN)

        def count_votes() -> tf.Tensor:
            is_lowercase = words.has_lowercase & ~words.is_capitalized
            is_unknown = (is_lowercase | (is_kind(kinds, Kind.PROTECTED) & ~is_readable)) & (words.flag_ids < 1)
            is_caseless = is_kind(kinds, Kind.WORD) & ~(words.has_lowercase | words.is_capitalized | words.is_uppercase)
            is_source = is_caseless | has_flag(WordFlags.KNOWN, unless=WordFlags.SHARED | WordFlags.CAPITALIZED)
            votes = tf.where(is_source, SOURCE_WORD_VOTES, UNKNOWN_WORD_VOTES * cast_to_int32(is_unknown))
            votes = sum_segments(tf.where(is_foreign, FOREIGN_WORD_VOTES, votes), sentence_ids, sentence_count)
            return (votes >= MIN_FOREIGN_VOTES) & (count_in_segments(is_foreign, sentence_ids, sentence_count) > 0)

        return run_if_any(is_foreign, count_votes, tf.zeros([sentence_count]) > 0)
