"""Splits a stream of characters into the tokens of `text.token_patterns`, inside a graph."""

from functools import cache
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from gnmt_tf.graph.ops import (
    RangeMap,
    cast_to_int32,
    expand_ranges,
    find_indices,
    gather_from_table,
    get_length,
    get_previous,
    run_loop,
    trace_pointer_chain,
)
from gnmt_tf.text.rules.automaton import START_STATE, build_automaton
from gnmt_tf.text.rules.character_classes import CLASSES, DASH, WORD_CHARACTERS, get_class_ranges
from gnmt_tf.text.rules.token_patterns import CONTENT_KINDS, Kind

_BLOCK_WIDTH = 16


class Tokens(NamedTuple):
    kinds: tf.Tensor  # [tokens]
    starts: tf.Tensor  # [tokens]
    lengths: tf.Tensor  # [tokens]


class TokenizedText(NamedTuple):
    codes: tf.Tensor  # [characters]
    classes: tf.Tensor  # [characters]: indices in CLASSES
    token_ids: tf.Tensor  # [characters]
    positions: tf.Tensor  # [characters]: the index within the token
    tokens: Tokens


@cache
def _get_class_map() -> RangeMap:
    return RangeMap({start: CLASSES.index(name) for start, name in get_class_ranges().items()})


def classify_characters(codes: tf.Tensor) -> tf.Tensor:
    return _get_class_map()(codes)


def is_class(classes: tf.Tensor, names: str) -> tf.Tensor:
    return tf.gather(np.array([name in names for name in CLASSES]), classes)


def is_kind(kinds: tf.Tensor, *expected: Kind) -> tf.Tensor:
    if len(expected) == 1:
        return tf.equal(kinds, int(expected[0]))
    return tf.gather(np.isin(np.arange(len(Kind)), expected), kinds)


def split_into_tokens(codes: tf.Tensor, classes: tf.Tensor) -> TokenizedText:
    """Take the longest match at each token's start. The last character is always a token of its own."""
    kinds, lengths = _find_longest_matches(classes)
    # After a word, a dash or a period is punctuation. It does not start an option, a file name or a number.
    is_attached = is_class(classes, "-." + DASH) & is_class(get_previous(classes), WORD_CHARACTERS + "-)}")
    is_attached &= is_kind(kinds, *CONTENT_KINDS)
    kinds = tf.where(is_attached, int(Kind.PERIOD) * cast_to_int32(is_class(classes, ".")), kinds)
    lengths = tf.where(is_attached, 1, lengths)
    character_count = get_length(codes)
    # Node `character_count` is the end of the chain, and points to itself.
    successors = tf.concat([tf.minimum(tf.range(character_count) + lengths, character_count), [character_count]], 0)
    path = tf.reshape(trace_pointer_chain(tf.expand_dims(successors, 0)), [-1])
    starts = tf.gather(path, find_indices(path < character_count))
    tokens = Tokens(tf.gather(kinds, starts), starts, tf.gather(lengths, starts))
    positions, token_ids = expand_ranges(tf.zeros_like(starts), tokens.lengths)
    return TokenizedText(codes, classes, token_ids, positions, tokens)


def _find_longest_matches(classes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the kind and length of the longest match at each character. With no match, it is punctuation."""
    table = _pack_automaton()
    columns = gather_from_table(build_automaton().columns, classes)
    end_column = int(build_automaton().columns[CLASSES.index("\0")])
    state_count = len(table.kinds)

    def advance(offset: tf.Tensor, columns: tf.Tensor, states: tf.Tensor, matches: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Walk one step from every character at once. A match is `length * state_count + state`."""
        block_ids = gather_from_table(table.block_ids, states * table.blocks_per_state + columns[0])
        states = gather_from_table(table.blocks, block_ids * _BLOCK_WIDTH + columns[1])
        matches = tf.where(states >= table.first_matching_state, states + offset, matches)
        return offset + state_count, tf.concat([columns[:, 1:], end_columns], 1), states, matches

    end_columns = np.array(divmod(end_column, _BLOCK_WIDTH), np.int32)[:, np.newaxis]
    zeros = tf.zeros_like(columns)
    columns = tf.stack([columns // _BLOCK_WIDTH, columns % _BLOCK_WIDTH])
    initial = (tf.constant(0), columns, zeros + START_STATE, zeros + state_count)
    matches = run_loop(lambda offset, columns, states, matches: tf.reduce_max(states) > 0, advance, initial)[-1]
    return gather_from_table(table.kinds, matches % state_count), matches // state_count


class _PackedAutomaton(NamedTuple):
    """Equal blocks of the transition table are stored once, which makes it several times smaller."""

    block_ids: np.ndarray  # [states * blocks_per_state]
    blocks: np.ndarray  # [blocks * _BLOCK_WIDTH]: next states
    blocks_per_state: int
    kinds: np.ndarray  # [states]
    first_matching_state: int  # the states that report a match are the last ones


@cache
def _pack_automaton() -> _PackedAutomaton:
    automaton = build_automaton()
    has_match = automaton.kinds >= 0
    order = np.argsort(has_match, kind="stable")
    transitions = np.argsort(order)[automaton.transitions[order]]
    transitions = np.pad(transitions, [[0, 0], [0, -transitions.shape[1] % _BLOCK_WIDTH]])
    blocks, block_ids = np.unique(transitions.reshape(-1, _BLOCK_WIDTH), axis=0, return_inverse=True)
    return _PackedAutomaton(
        block_ids=block_ids.ravel(),
        blocks=blocks.ravel(),
        blocks_per_state=transitions.shape[1] // _BLOCK_WIDTH,
        kinds=np.where(has_match, automaton.kinds, Kind.PUNCTUATION)[order],
        first_matching_state=int(np.sum(~has_match)),
    )
