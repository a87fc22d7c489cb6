"""Cleans a corpus in two passes. Memory holds a few bytes for each pair, and a sample of the current file."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

import numpy as np

from gnmt_tf.data.cleaning.lengths import Shift, find_shifts
from gnmt_tf.data.cleaning.pair_filter import PairFilter, Reason, measure_lengths
from gnmt_tf.errors import UserError
from gnmt_tf.text.pairs import Pair

CHUNK_PAIRS = 5000
MAX_SAMPLE_PAIRS = 10_000
DIRECTION_SAMPLE_PAIRS = 500
MIN_DIRECTION_PAIRS = 5
MIN_SWAPPED_FRACTION = 0.6
MAX_SHIFTED_FRACTION = 0.05  # of a file. Less is dropped, and more is an error.
DROPPED_PAIRS_HEADER = "reason\tfile\tnumber\tsource\ttarget\n"
# The value in the file of dropped pairs, and the words of the report.
_REASON_NAMES = {
    Reason.DUPLICATE: ("duplicate", "duplicated"),
    Reason.COPY: ("copy", "untranslated"),
    Reason.LANGUAGE: ("language", "in the wrong language"),
    Reason.LENGTH: ("length", "with an impossible length ratio"),
    Reason.NUMBERS: ("numbers", "with numbers that disagree"),
    Reason.SHIFT: ("shift", "in a shifted passage"),
}
_REMEDY = "If the corpus is as you intend, pass --set text.clean=false."


@dataclass
class _Input:
    pairs: Iterable[Pair]
    paths: Sequence[Path]
    pair_filter: PairFilter
    direction_sample: list[Pair]
    hashes: np.ndarray  # of each pair; 0 if it has an empty side
    reasons: np.ndarray


class CorpusCleaner:
    """Pass each input of a corpus through `scan_pairs`, call `compare_inputs`, and then use `filter_pairs`."""

    def __init__(self) -> None:
        self._inputs: list[_Input] = []

    def scan_pairs(self, corpus: Iterable[Pair], paths: Sequence[Path]) -> Iterator[Pair]:
        """Yield the pairs of one input, and learn its thresholds. Raise `UserError` if it is shifted.

        `corpus` can be iterated again. `paths` are its one file, or its two line-aligned files.
        """
        hash_chunks, length_chunks = [np.zeros(0, np.uint64)], [np.zeros((0, 2), np.int32)]
        sample: dict[int, Pair] = {}  # the pairs with the lowest hashes, which are distinct and in random order
        max_hash = 2**64 - 1
        for pairs in _iter_chunks(corpus):
            hashes = np.frombuffer(b"".join(map(_hash_pair, pairs)), "<u8")
            sample |= {
                int(hashes[index]): pairs[index]
                for index in np.flatnonzero((hashes > 0) & (hashes <= max_hash)).tolist()
            }
            if len(sample) > 2 * MAX_SAMPLE_PAIRS:
                sample = dict(sorted(sample.items())[:MAX_SAMPLE_PAIRS])
                max_hash = max(sample)
            hash_chunks.append(hashes)
            length_chunks.append(measure_lengths(pairs))
            yield from pairs
        sample_pairs = [sample[key] for key in sorted(sample)[:MAX_SAMPLE_PAIRS]]
        pair_filter, lengths = PairFilter.learn(sample_pairs), np.concatenate(length_chunks)
        shifts = list(find_shifts(lengths, pair_filter.lengths)) if pair_filter.lengths else []
        reasons = _mark_shifts(paths, shifts, len(lengths))
        direction_sample = [pair for pair in sample_pairs if pair[0] != pair[1]][:DIRECTION_SAMPLE_PAIRS]
        self._inputs.append(_Input(corpus, paths, pair_filter, direction_sample, np.concatenate(hash_chunks), reasons))

    def compare_inputs(self, weights: Sequence[float], dev_cleaner: CorpusCleaner | None = None) -> None:
        """Mark duplicates, and raise `UserError` if an input, or one that `dev_cleaner` has scanned, is swapped."""
        _check_directions(self._inputs, dev_cleaner._inputs if dev_cleaner else [])
        # A pair stays in the input with the highest weight.
        inputs = [self._inputs[index] for index in np.argsort(np.negative(weights), kind="stable")]
        hashes = np.concatenate([entry.hashes for entry in inputs])
        is_duplicate = hashes > 0
        is_duplicate[np.unique(hashes, return_index=True)[1]] = False
        masks = np.split(is_duplicate, np.cumsum([len(entry.hashes) for entry in inputs]))
        for entry, mask in zip(inputs, masks, strict=False):
            entry.reasons[mask] = Reason.DUPLICATE

    def filter_pairs(self, input_index: int, pairs: Iterable[Pair], *, classify: bool = False) -> Iterator[Pair]:
        """Yield the `pairs` of an input that are not dropped, including those with an empty side.

        The first pass must `classify` them. Later passes reuse its result.
        """
        entry, start = self._inputs[input_index], 0
        for chunk in _iter_chunks(pairs):
            span = slice(start, start := start + len(chunk))
            reasons = entry.reasons[span]
            if classify:
                reasons[entry.hashes[span] == 0] = Reason.NONE
                indices = np.flatnonzero((reasons == Reason.NONE) & (entry.hashes[span] > 0))
                reasons[indices] = entry.pair_filter.classify_pairs([chunk[index] for index in indices.tolist()])
            # The lengths differ if the file has changed, which the caller's fingerprint detects.
            yield from (pair for pair, reason in zip(chunk, reasons.tolist(), strict=False) if not reason)

    def get_reasons(self, input_index: int) -> np.ndarray:
        return self._inputs[input_index].reasons

    def count_dropped_pairs(self) -> dict[str, int]:
        """Return the counts that are not 0, by a description of the reason."""
        counts = sum(np.bincount(entry.reasons, minlength=len(Reason)) for entry in self._inputs)
        return {words: int(count) for reason, (_, words) in _REASON_NAMES.items() if (count := np.take(counts, reason))}

    def save_dropped_pairs(self, path: Path) -> None:
        with path.open("w", encoding="utf-8", errors="replace") as file:
            file.write(DROPPED_PAIRS_HEADER)
            for entry in self._inputs:
                name = entry.paths[0].name
                pairs = zip(entry.pairs if entry.reasons.any() else (), entry.reasons.tolist(), strict=False)
                for number, ((source, target), reason) in enumerate(pairs, 1):
                    if reason:
                        file.write(f"{_REASON_NAMES[reason][0]}\t{name}\t{number}\t{source}\t{target}\n")


def _iter_chunks(pairs: Iterable[Pair]) -> Iterator[Sequence[Pair]]:
    return batched(pairs, CHUNK_PAIRS, strict=False)


def _hash_pair(pair: Pair) -> bytes:
    return hashlib.blake2b("\t".join(pair).encode(), digest_size=8).digest() if all(pair) else bytes(8)


def _mark_shifts(paths: Sequence[Path], shifts: Sequence[Shift], pair_count: int) -> np.ndarray:
    """Return the initial reasons of an input."""
    reasons = np.zeros(pair_count, np.uint8)
    for shift in shifts:
        reasons[shift.start : shift.stop] = Reason.SHIFT
    if np.count_nonzero(reasons) > MAX_SHIFTED_FRACTION * pair_count:
        start, stop, offset = min(shifts)
        unit = "line" if len(paths) == 2 else "pair"
        raise UserError(
            f"The two sides of {_format_paths(paths)} are shifted: from about {unit} {start + 1:,} to {stop:,}, "
            f"source {unit} n matches target {unit} n {'+' if offset > 0 else '-'} {abs(offset)} in length, and not "
            f"target {unit} n. Add or remove the unpaired {unit} where the shift starts. {_REMEDY}"
        )
    return reasons


def _check_directions(inputs: Sequence[_Input], dev_inputs: Sequence[_Input]) -> None:
    """Compare each input with the largest training input."""
    reference = max(inputs, key=lambda entry: len(entry.hashes))
    if not (languages := reference.pair_filter.languages):
        return
    for entry in *inputs, *dev_inputs:
        sample = entry.direction_sample
        if len(sample) >= MIN_DIRECTION_PAIRS and languages.find_swapped_pairs(sample).mean() > MIN_SWAPPED_FRACTION:
            raise UserError(
                f"The sides of {_format_paths(entry.paths)} are swapped against those of "
                f"{_format_paths(reference.paths)}: the sources of one are in the target language of the other. "
                f"Exchange --source and --target, or reverse --languages, for one of them. {_REMEDY}"
            )


def _format_paths(paths: Sequence[Path]) -> str:
    return " and ".join(map(str, paths))
