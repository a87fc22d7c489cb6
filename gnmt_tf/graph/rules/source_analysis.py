"""Applies the text rules to a batch of paragraphs, up to the sentences that the model is to translate."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from gnmt_tf.graph.ops import (
    RangeMap,
    cast_to_int32,
    count_in_segments,
    find_indices,
    get_length,
    get_segment_ids,
    sum_segments,
)
from gnmt_tf.graph.rules.checksums import Checksums, compute_checksums, find_repetitions
from gnmt_tf.graph.rules.lexer import TokenizedText, Tokens, classify_characters, is_class, is_kind, split_into_tokens
from gnmt_tf.graph.rules.normalizer import Normalizer, SourceCharacters
from gnmt_tf.graph.rules.sentence_splitter import find_sentence_starts
from gnmt_tf.graph.rules.utf8 import OMITTED
from gnmt_tf.graph.rules.word_table import CaseMap, WordTable
from gnmt_tf.text.rules import character_classes as classes
from gnmt_tf.text.rules.source_profile import SourceProfile
from gnmt_tf.text.rules.token_patterns import NUMBER_KINDS, PROTECTED_KINDS, SYMBOL_KINDS, Kind


class Sentences(NamedTuple):
    """Each is [sentences, ...]. They cover the whole stream, and only the body of each goes through the model."""

    starts: tf.Tensor  # in characters
    body_starts: tf.Tensor
    body_ends: tf.Tensor
    first_body_tokens: tf.Tensor
    body_token_counts: tf.Tensor
    needs_translation: tf.Tensor
    is_uppercase: tf.Tensor
    has_repetitions: tf.Tensor
    has_numbers: tf.Tensor
    has_quantities: tf.Tensor
    masks_numbers: tf.Tensor  # from the first attempt on
    masks_symbols: tf.Tensor
    checksums: Checksums


class AnalyzedSource(NamedTuple):
    characters: SourceCharacters
    classes: tf.Tensor  # [characters]
    apostrophes: tf.Tensor  # [characters]: see `RestoredText`
    tokens: Tokens
    is_protected: tf.Tensor  # [tokens]: never shown to the model
    sentences: Sentences


class SourceAnalyzer:
    def __init__(self, profile: SourceProfile, case_map: CaseMap) -> None:
        self._profile = profile
        self._normalize = Normalizer(profile)
        self._word_table = WordTable(profile, case_map)
        self._is_known = RangeMap.from_items(dict.fromkeys(map(ord, profile.characters + " "), 1))
        self._case_map = case_map
        kinds = np.arange(len(Kind), dtype=np.int32)
        if profile.has_entities:
            kinds[[Kind.ENTITY, Kind.APOSTROPHE_ENTITY]] = Kind.WORD
        if not profile.copies_numbers:
            kinds[list(NUMBER_KINDS)] = Kind.WORD
        self._effective_kinds = kinds

    def __call__(self, rows: tf.Tensor) -> AnalyzedSource:
        """`rows` is uint8 [batch, bytes], padded with zeros."""
        characters = self._normalize(rows)
        text = self._split_into_tokens(characters.codes)
        tokens, kinds = text.tokens, text.tokens.kinds
        words = self._word_table.look_up(text)
        is_start = find_sentence_starts(tokens, words, tf.gather(characters.offsets, tokens.starts), self._profile)
        sentence_ids, first_tokens = get_segment_ids(is_start), find_indices(is_start)
        sentence_count = get_length(first_tokens)
        restored = self._word_table.restore_spelling(text, words, sentence_ids, sentence_count)

        is_unknown = tf.equal(self._is_known(restored.codes), 0)
        codes = tf.where(is_unknown & is_class(text.classes, classes.JOINER), OMITTED, restored.codes)
        # An unknown ASCII mark is still shown: hiding a comma or a question mark would change the sentence.
        is_unknown &= (codes > 0) & ~is_class(text.classes, ".,;:!?'\"-")
        (unknown_counts,) = count_in_segments([is_unknown], text.token_ids, get_length(kinds))
        has_unknown = (unknown_counts > 0) & ~is_kind(kinds, Kind.BREAK, Kind.SPACE)
        is_number, is_symbol = is_kind(kinds, *NUMBER_KINDS), is_kind(kinds, *SYMBOL_KINDS)
        is_protected = is_kind(kinds, *PROTECTED_KINDS) | (has_unknown & ~is_number & ~is_symbol)

        def count_tokens(mask: tf.Tensor) -> tf.Tensor:
            return sum_segments(cast_to_int32(mask), sentence_ids, sentence_count)

        has_words = count_tokens(is_kind(kinds, Kind.WORD) & ~is_protected) > 0
        has_markup = count_tokens((is_symbol & has_unknown) | is_kind(kinds, *PROTECTED_KINDS, Kind.EMPHASIS)) > 0
        quote_counts, opening_counts, closing_counts = (
            count_tokens(is_kind(kinds, kind)) for kind in (Kind.QUOTE, Kind.OPENING_BRACKET, Kind.CLOSING_BRACKET)
        )

        # A quotation mark whose partner is in another sentence degrades the translation, so it stays outside the body.
        is_unpaired_quote = is_kind(kinds, Kind.QUOTE) & tf.gather(quote_counts % 2 > 0, sentence_ids)
        is_edge = is_kind(kinds, Kind.BREAK, Kind.SPACE) | is_unpaired_quote
        indices, token_count = tf.range(get_length(kinds)), get_length(kinds)
        bounds = tf.stack([token_count - indices, indices + 1], 1) * tf.expand_dims(cast_to_int32(~is_edge), 1)
        from_end, end_tokens = tf.unstack(tf.math.unsorted_segment_max(bounds, sentence_ids, sentence_count), axis=1)
        first_body_tokens = tf.where(has_words, token_count - from_end, first_tokens)
        end_tokens = tf.where(has_words, end_tokens, first_tokens)
        checksums, _, _ = compute_checksums(text, is_number | is_symbol, sentence_ids, sentence_count)
        sentences = Sentences(
            starts=tf.gather(tokens.starts, first_tokens),
            body_starts=tf.gather(tokens.starts, first_body_tokens),
            body_ends=tf.gather(tokens.starts, end_tokens),
            first_body_tokens=first_body_tokens,
            body_token_counts=end_tokens - first_body_tokens,
            needs_translation=has_words,
            is_uppercase=restored.is_uppercase,
            has_repetitions=count_tokens(find_repetitions(kinds, words.hashes)) > 0,
            has_numbers=count_tokens(is_number) > 0,
            has_quantities=count_tokens(is_kind(kinds, Kind.QUANTITY)) > 0,
            masks_numbers=count_tokens(is_number & has_unknown) > 0,
            masks_symbols=has_markup | tf.not_equal(opening_counts, closing_counts),
            checksums=checksums,
        )
        characters = characters._replace(codes=codes)
        return AnalyzedSource(characters, text.classes, restored.apostrophes, tokens, is_protected, sentences)

    def _split_into_tokens(self, codes: tf.Tensor) -> TokenizedText:
        character_classes = classify_characters(codes)
        is_letter = is_class(character_classes, classes.LETTERS + classes.UNSPACED_LETTER)
        is_unknown = is_letter & (codes > 127) & tf.equal(self._is_known(self._case_map.to_lowercase(codes)), 0)
        character_classes = tf.where(is_unknown, classes.CLASSES.index(classes.UNKNOWN_LETTER), character_classes)
        text = split_into_tokens(codes, character_classes)
        return text._replace(tokens=text.tokens._replace(kinds=tf.gather(self._effective_kinds, text.tokens.kinds)))
