"""One pass over a corpus that validates, measures, fingerprints and samples it."""

import hashlib
import heapq
import zlib
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from gnmt_tf.data.corpus import Pair
from gnmt_tf.errors import UserError
from gnmt_tf.text.normalization import replace_no_break_spaces

MAX_SAMPLE_PAIRS = 200_000
MAX_DEV_PAIRS = 1000
DEV_FRACTION = 0.05


def serialize_pair(source: str, target: str) -> bytes:
    """Return the bytes that a pair contributes to the fingerprint of its corpus."""
    return replace_no_break_spaces(f"{source}\t{target}\n").encode()  # as stored fingerprints have them


@dataclass(frozen=True)
class CorpusStatistics:
    pair_count: int  # with text on both sides
    empty_pair_count: int
    byte_count: int
    fingerprint: str
    sample: list[Pair]  # sorted by a hash of the source
    overlapping_sources: set[str]  # the `dev_sources` that occur in the corpus

    @classmethod
    def from_corpus(cls, corpus: Iterable[Pair], dev_sources: Container[str] = ()) -> Self:
        pair_count = empty_pair_count = byte_count = 0
        digest = hashlib.sha256()
        overlapping_sources = set()

        def iter_complete_pairs() -> Iterator[Pair]:
            nonlocal pair_count, empty_pair_count, byte_count
            for source, target in corpus:
                serialized = serialize_pair(source, target)
                digest.update(serialized)
                if source and target:
                    pair_count += 1
                    byte_count += len(serialized)
                    if source in dev_sources:
                        overlapping_sources.add(source)
                    yield source, target
                else:
                    empty_pair_count += 1

        sample = heapq.nsmallest(
            MAX_SAMPLE_PAIRS,
            iter_complete_pairs(),
            key=lambda pair: zlib.crc32(replace_no_break_spaces(pair[0]).encode()),
        )
        if not pair_count:
            raise UserError("The files contain no pair with text on both sides.")
        return cls(pair_count, empty_pair_count, byte_count, digest.hexdigest(), sample, overlapping_sources)

    def select_dev_pairs(self) -> list[Pair]:
        """Return a dev set with distinct sources. Training must exclude every pair that has one of these sources."""
        distinct_pairs = list(dict(self.sample).items())
        if len(distinct_pairs) < 2:
            raise UserError("One sentence is too few to hold out a dev set. Pass --dev-source and --dev-target.")
        return distinct_pairs[: max(1, min(MAX_DEV_PAIRS, int(len(distinct_pairs) * DEV_FRACTION)))]
