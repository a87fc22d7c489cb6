"""A vocabulary's byte trie, packed into flat arrays that a graph can walk with `gather`."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gnmt_tf.text.special_tokens import BYTES


class Trie(NamedTuple):
    """A double-array trie. The child of `node` by `byte` is `bases[node] + byte`, if its label is that byte.

    No two nodes with children share a base, so the label alone proves that an edge exists. Base 0 has no children, and
    the root's base is ROOT_BASE.
    """

    bases: np.ndarray
    labels: np.ndarray
    piece_ids: np.ndarray  # the longest piece that the path to this node starts with


ROOT_BASE = 1


def build_trie(pieces: Sequence[bytes]) -> Trie:
    ids = {piece: index for index, piece in enumerate(pieces)}
    children: dict[bytes, set[int]] = {}
    for piece in pieces:
        for length in range(len(piece)):
            children.setdefault(piece[:length], set()).add(piece[length])

    nodes: dict[int, tuple[int, int, int]] = {}  # slot: base, label, piece
    bases: set[int] = set()
    first_free = 0

    def allocate_base(labels: list[int]) -> int:
        nonlocal first_free
        while first_free in nodes or first_free < len(nodes) - 2 * BYTES:  # skip old gaps, to keep the time linear
            first_free += 1
        base = max(first_free - labels[0], ROOT_BASE)
        while base in bases or any(base + label in nodes for label in labels):
            base += 1
        bases.add(base)
        return base

    queue = deque([(b"", 0, 0)])  # path, its slot, the longest piece so far
    while queue:
        path, slot, longest = queue.popleft()
        labels = sorted(children.get(path, ()))
        base = allocate_base(labels) if labels else 0
        if path:
            nodes[slot] = (base, path[-1], longest)
        for label in labels:
            child = path + bytes([label])
            nodes[base + label] = (0, label, 0)  # reserved until the child is dequeued
            queue.append((child, base + label, ids.get(child, longest)))

    table = np.zeros((max(bases) + BYTES, 3), np.int32)
    nodes[0] = (0, 1, 0)  # an empty slot's label is NUL, which follows only END; so the slot that END leads to differs
    table[list(nodes)] = list(nodes.values())
    return Trie(*np.ascontiguousarray(table.T))
