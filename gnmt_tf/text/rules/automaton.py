"""Compiles the token patterns into one deterministic automaton, as tables that a graph can walk with `gather`."""

from functools import cache
from typing import Any, NamedTuple

import interegular
import numpy as np

from gnmt_tf.text.rules.character_classes import CLASSES
from gnmt_tf.text.rules.token_patterns import TOKEN_PATTERNS

START_STATE = 1  # state 0 has no match and no way to one


class Automaton(NamedTuple):
    """Each state reports a match one character late, since the next character can veto it."""

    columns: np.ndarray  # [classes]: classes that no pattern tells apart share a column
    transitions: np.ndarray  # [states, columns]
    kinds: np.ndarray  # [states]: the kind of the match that ended before the last character, or -1


@cache
def build_automaton() -> Automaton:
    machines: list[Any] = [interegular.parse_pattern(pattern.regex).to_fsm() for pattern in TOKEN_PATTERNS]
    # For each pattern, state -> class -> next state. None is the dead state.
    steps = [
        {state: [row.get(machine.alphabet[name]) for name in CLASSES] for state, row in machine.map.items()}
        for machine in machines
    ]
    live_states = [set(filter(machine.islive, machine.states)) for machine in machines]

    # A product state is the kind that it reports, and the (pattern index, state) of each pattern that can still match.
    states: list[tuple[int, tuple[tuple[int, int], ...]]] = [
        (-1, ()),
        (-1, tuple((index, machine.initial) for index, machine in enumerate(machines))),
    ]
    state_indices = {state: index for index, state in enumerate(states)}
    transitions: list[list[int]] = []
    for _, active in states:  # grows while it is read
        matched = [TOKEN_PATTERNS[index] for index, state in active if state in machines[index].finals]
        rows = [(index, steps[index][state]) for index, state in active if state in steps[index]]
        transitions.append([])
        for column, name in enumerate(CLASSES):
            kind = next((pattern.kind for pattern in matched if name not in pattern.excluded_next), None)
            live = tuple((index, row[column]) for index, row in rows if row[column] in live_states[index])
            successor = -1 if kind is None else int(kind), live
            if successor not in state_indices:
                state_indices[successor] = len(states)
                states.append(successor)
            transitions[-1].append(state_indices[successor])
    table, kinds = _minimize(np.array(transitions), np.array([kind for kind, _ in states]))
    table, columns = np.unique(table, axis=1, return_inverse=True)
    return Automaton(columns.ravel(), table, kinds)


def _minimize(transitions: np.ndarray, kinds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Merge equivalent states by Moore's algorithm. The first two states keep their indices."""
    blocks, block_count = kinds, 0
    while True:
        numbers: dict[bytes, int] = {}
        signatures = np.column_stack([blocks, blocks[transitions]])
        blocks = np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in signatures])
        if len(numbers) == block_count:
            _, representatives = np.unique(blocks, return_index=True)
            return blocks[transitions[representatives]], kinds[representatives]
        block_count = len(numbers)
