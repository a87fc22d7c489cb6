"""A run's training and dev pairs."""

import hashlib
import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np

from gnmt_tf.data.augmentation import Augmenter
from gnmt_tf.data.cleaning.cleaner import CorpusCleaner
from gnmt_tf.data.corpus import Corpus, Pair
from gnmt_tf.data.lines import reject_pipes
from gnmt_tf.data.statistics import CorpusStatistics, serialize_pair
from gnmt_tf.errors import FileError, UserError
from gnmt_tf.files import write_atomically

_GOLDEN_FRACTION = (5**0.5 - 1) / 2  # its multiples are spread evenly modulo 1, over any range of indices


class TrainingData:
    """Reads and validates both corpora. Without `dev_corpus`, it holds out a dev set.

    The fingerprint and the held-out sources are those of the corpus before cleaning, so no run on the same files trains
    on another's dev set. `dev_corpus` is checked for shifted and swapped files, and is never filtered.
    """

    def __init__(self, corpus: Corpus, dev_corpus: Corpus | None, *, clean: bool = False) -> None:
        reject_pipes([*corpus.sources, *corpus.targets])
        self._corpus, weights = corpus, corpus.get_input_weights()
        if dev_corpus and dev_corpus.weights:
            raise UserError("dev_corpus has weights, which apply only to the training corpus. Remove them.")
        self._weights = [weight / min(max(weights), 1) for weight in weights]
        self._cleaner = CorpusCleaner() if clean else None
        dev_cleaner = CorpusCleaner() if clean else None
        self._dev_statistics = dev_corpus and CorpusStatistics.from_corpus(_scan_corpus(dev_corpus, dev_cleaner))
        self.dev_pairs = self._dev_statistics.sample if self._dev_statistics else []
        dev_sources = {source for source, _ in self.dev_pairs}

        inputs = (_scan_corpus(single_input, self._cleaner) for single_input in corpus.split_inputs())
        self._measure_inputs(inputs, dev_sources)
        self._read_pair_count = self.statistics.pair_count + self.statistics.empty_pair_count
        self.fingerprint = self._corpus_fingerprint = self.statistics.fingerprint
        if self._dev_statistics:
            self.fingerprint += f" {self._dev_statistics.fingerprint}"
        else:
            self.dev_pairs = self.statistics.select_dev_pairs()
        if set(self._weights) != {1}:
            self.fingerprint += f" weights={self._weights}"
        if self._cleaner:
            self._cleaner.compare_inputs(self._weights, dev_cleaner)
            self._measure_inputs(self._reread_inputs(classify=True), dev_sources)
            if not dev_corpus:
                sources, targets = dict(self.dev_pairs), dict(self.statistics.sample)
                clean_pairs = [(source, targets[source]) for source in sources if source in targets]
                self.dev_pairs = clean_pairs or self.statistics.select_dev_pairs()
        self._held_out_sources = set() if dev_corpus else {source for source, _ in self.dev_pairs}

    @property
    def epoch_pair_count(self) -> int:
        """The approximate number of pairs in an epoch, before augmentation."""
        mean_weight = np.average(self._weights, weights=self._input_pair_counts)
        return max(round(self.statistics.pair_count * float(mean_weight)), 1)

    @property
    def cycle_epoch_count(self) -> int:
        """The number of consecutive epochs that together have every pair."""
        return math.ceil(1 / min(self._weights))

    def iter_pairs(self, epoch: int = 0) -> Iterator[Pair]:
        """Yield the training pairs of `epoch`, before augmentation. Raise `FileError` if the corpus has changed."""
        inputs = zip(self._reread_inputs(), self._weights, strict=True)
        return chain.from_iterable(
            _repeat_pairs(self._filter_trainable(pairs), weight, epoch) for pairs, weight in inputs
        )

    def save_dropped_pairs(self, path: Path) -> None:
        """Write the pairs that cleaning dropped, if there are any."""
        if self._cleaner and self._cleaner.count_dropped_pairs():
            with write_atomically(path) as temporary_path:
                self._cleaner.save_dropped_pairs(temporary_path)

    def get_sample(self, *, augment: bool) -> list[Pair]:
        pairs = self._filter_trainable(self.statistics.sample)
        return list(self.augmenter.varied(pairs) if augment else pairs)

    def format_report(self) -> list[str]:
        """Return log lines with the counts of skipped pairs, and the overlap of the dev set with the training data."""
        statistics = self.statistics
        # The sample is sorted by source hash, so it has every pair that shares its source with a held-out one.
        excluded_count = sum(source in self._held_out_sources for source, _ in statistics.sample)
        counts_by_reason = {
            "with an empty side": statistics.empty_pair_count,
            **(self._cleaner.count_dropped_pairs() if self._cleaner else {}),
            "held out as the dev set": len(self._held_out_sources),
            "with the same source as a dev pair": excluded_count - len(self._held_out_sources),
        }
        lines = [f"Read {self._read_pair_count:,} pairs."]
        if skipped := ", ".join(f"{count:,} {reason}" for reason, count in counts_by_reason.items() if count):
            lines[0] += f" Skipped: {skipped}."
        if set(self._weights) != {1}:
            lines.append(self._format_weights())
        if self._dev_statistics:
            if empty_pair_count := self._dev_statistics.empty_pair_count:
                lines.append(f"Skipped in the dev set: {empty_pair_count:,} with an empty side.")
            overlap_count = sum(source in statistics.overlapping_sources for source, _ in self.dev_pairs)
            lines.append(f"{overlap_count:,} of {len(self.dev_pairs):,} dev sentences are also in the training data.")
            if overlap_count:
                lines[-1] += " They inflate dev BLEU."
        return lines

    def _format_weights(self) -> str:
        sizes = np.multiply(self._weights, self._input_pair_counts)
        entries = zip(self._corpus.split_inputs(), self._weights, sizes / sizes.sum(), strict=True)
        parts = (f"{corpus.get_paths()[0]} × {weight:.3g} ({fraction:.0%})" for corpus, weight, fraction in entries)
        return f"Weights, and fractions of an epoch's pairs: {', '.join(parts)}."

    @cached_property
    def augmenter(self) -> Augmenter:
        return Augmenter(self.statistics.sample)

    def _measure_inputs(self, inputs: Iterable[Iterable[Pair]], dev_sources: set[str]) -> None:
        self._input_pair_counts = pair_counts = [0] * len(self._weights)

        def iter_counted_pairs() -> Iterator[Pair]:
            for index, pairs in enumerate(inputs):
                for pair in pairs:
                    pair_counts[index] += 1
                    yield pair

        self.statistics = CorpusStatistics.from_corpus(iter_counted_pairs(), dev_sources)

    def _reread_inputs(self, *, classify: bool = False) -> Iterator[Iterator[Pair]]:
        """Yield the cleaned pairs of each input. The caller must exhaust each before it takes the next."""
        digest = hashlib.sha256()

        def hash_pairs(corpus: Corpus) -> Iterator[Pair]:
            for pair in corpus:
                digest.update(serialize_pair(*pair))
                yield pair

        for index, pairs in enumerate(map(hash_pairs, self._corpus.split_inputs())):
            yield self._cleaner.filter_pairs(index, pairs, classify=classify) if self._cleaner else pairs
        if digest.hexdigest() != self._corpus_fingerprint:
            raise FileError(
                f"The corpus ({', '.join(map(str, self._corpus.get_paths()))}) changed while the run was being "
                "prepared. Run the command again when nothing is writing to it."
            )

    def _filter_trainable(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        return (pair for pair in pairs if all(pair) and pair[0] not in self._held_out_sources)


def _scan_corpus(corpus: Corpus, cleaner: CorpusCleaner | None) -> Iterable[Pair]:
    if not cleaner:
        return corpus
    return chain.from_iterable(cleaner.scan_pairs(entry, entry.get_paths()) for entry in corpus.split_inputs())


def _repeat_pairs(pairs: Iterator[Pair], weight: float, epoch: int) -> Iterator[Pair]:
    """Systematic sampling: over any n consecutive epochs, each pair occurs n * `weight` times, rounded up or down."""
    if weight == 1:
        yield from pairs
        return
    for index, pair in enumerate(pairs):
        phase = index * _GOLDEN_FRACTION % 1
        yield from [pair] * (int((epoch + 1) * weight + phase) - int(epoch * weight + phase))
