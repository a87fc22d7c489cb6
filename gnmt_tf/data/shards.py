"""Storing an encoded corpus of any size as files that each fit in memory, and reading batches from them."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import batched, count
from pathlib import Path
from typing import Any, NamedTuple, cast

import joblib
import numpy as np

from gnmt_tf.config import Settings, TrainingSettings
from gnmt_tf.config.defaults import estimate_step_count
from gnmt_tf.data.augmentation import Augmenter
from gnmt_tf.data.batching import Batch, Batcher, EncodedPairs, segment_pairs
from gnmt_tf.data.buckets import Bucket, select_buckets
from gnmt_tf.data.training_data import TrainingData
from gnmt_tf.errors import UserError
from gnmt_tf.text.pairs import Pair
from gnmt_tf.text.vocabulary import Vocabulary

SHARD_PAIRS = 100_000
CHUNK_PAIRS = 20_000
MIN_PAIRS_PER_PROCESS = 40_000  # fewer do not repay the start of an encoding process
WORKER_IDLE_TIMEOUT_SECONDS = 10
ID_DTYPE = "<i4"
# These bound the time and the disk space that augmentation takes.
MAX_AUGMENTATION_EPOCHS = 32
MAX_AUGMENTED_PAIRS = 3_000_000
MAX_AUGMENTED_PIECES_PER_MINUTE = 500_000  # of `training.max_minutes`; augmenting these takes about 1.5 seconds


class ShardSet(NamedTuple):
    paths: list[Path]
    pair_count: int
    too_long_count: int
    piece_count: int  # counting the longer side of each pair, as a batch does
    target_piece_count: int

    def compute_step_count(self, settings: TrainingSettings) -> int:
        """Return the length of a run on these shards, unless `settings.max_minutes` decides it."""
        return settings.max_steps or estimate_step_count(self.piece_count, settings.batch_pieces)


class ChunkEncoder(NamedTuple):
    vocabulary: Vocabulary
    max_pieces: int
    augmenter: Augmenter | None = None
    use_tensorflow: bool = False

    def augment(self, pairs: Sequence[Pair], seed: int) -> Sequence[Pair]:
        return list(self.augmenter.varied(pairs, seed)) if self.augmenter else pairs

    def segment(self, pairs: Sequence[Pair]) -> tuple[int, EncodedPairs]:
        """Return the number of `pairs`, and the usable ones encoded."""
        return len(pairs), segment_pairs(pairs, self.vocabulary, self.max_pieces, use_tensorflow=self.use_tensorflow)


def write_epochs(
    data: TrainingData, vocabulary: Vocabulary, settings: Settings, directory: Path, *, use_tensorflow: bool = False
) -> ShardSet:
    """Write the shards that a run cycles through. Each epoch is augmented differently, to prevent memorization."""
    text, training = settings.text, settings.training

    def write_epoch(epoch: int) -> ShardSet:
        encoder = ChunkEncoder(vocabulary, text.max_pieces, data.augmenter if text.augment else None, use_tensorflow)
        return write_shards(data.iter_pairs(epoch), data.epoch_pair_count, encoder, directory, epoch)

    shards = write_epoch(0)
    planned_count = -(-shards.compute_step_count(training) * training.batch_pieces // shards.piece_count)
    augmented_count = min(planned_count, MAX_AUGMENTATION_EPOCHS, MAX_AUGMENTED_PAIRS // shards.pair_count)
    if training.max_minutes:
        affordable_count = int(training.max_minutes * MAX_AUGMENTED_PIECES_PER_MINUTE) // shards.piece_count
        augmented_count = min(augmented_count, affordable_count)
    # The length of a timed run is not known yet.
    weighted_count = data.cycle_epoch_count if training.max_minutes else min(data.cycle_epoch_count, planned_count)
    for epoch in range(1, max(augmented_count * text.augment, weighted_count)):
        shards = shards._replace(paths=write_epoch(epoch).paths)
    return shards


def write_shards(
    corpus: Iterable[Pair], expected_pair_count: int, encoder: ChunkEncoder, directory: Path, epoch: int = 0
) -> ShardSet:
    """Add shards to `directory`. The result lists all of its shards, and counts only the pairs of `corpus`.

    Each pair goes to a random shard, so a shard is a uniform sample even if `corpus` is sorted by topic.
    """
    first_index = max((int(path.stem) + 1 for path in list_shard_paths(directory)), default=0)
    paths = [directory / f"{first_index + index}.ids" for index in range(-(-expected_pair_count // SHARD_PAIRS))]
    rng = np.random.default_rng(0)
    pair_count = too_long_count = piece_count = target_piece_count = 0
    for chunk_size, encoded in _encode_in_parallel(corpus, expected_pair_count, encoder, epoch):
        ids, lengths = encoded
        # NumPy sorts small integer types by radix, in linear time.
        pair_shards = rng.integers(len(paths), size=len(lengths)).astype(np.min_scalar_type(len(paths)))
        shard_indices = np.repeat(pair_shards, lengths.sum(axis=1))
        parts = np.split(ids[np.argsort(shard_indices, kind="stable")], np.cumsum(np.bincount(shard_indices)))
        for path, part in zip(paths, parts, strict=False):
            with path.open("ab") as file:
                file.write(part.astype(ID_DTYPE).tobytes())
        pair_count += len(lengths)
        too_long_count += chunk_size - len(lengths)
        piece_count += int(encoded.compute_max_lengths().sum())
        target_piece_count += int(lengths[:, 1].sum())
    if not pair_count:
        raise UserError(
            f"Every pair has a side of more than {encoder.max_pieces} pieces. "
            "Put one sentence on a line, or raise text.max_pieces."
        )
    return ShardSet(list_shard_paths(directory), pair_count, too_long_count, piece_count, target_piece_count)


def _encode_in_parallel(
    corpus: Iterable[Pair], expected_pair_count: int, encoder: ChunkEncoder, epoch: int
) -> Iterator[tuple[int, EncodedPairs]]:
    """Augment and segment each chunk of `corpus`, in order. A small corpus stays in this process."""
    process_count = max(min(joblib.cpu_count(), expected_pair_count // MIN_PAIRS_PER_PROCESS), 1)
    parallel = joblib.Parallel(process_count, return_as="generator", idle_worker_timeout=WORKER_IDLE_TIMEOUT_SECONDS)
    serialized = pickle.dumps(encoder)
    chunks = enumerate(batched(corpus, CHUNK_PAIRS, strict=False), epoch << 32)
    results = parallel(joblib.delayed(_process_chunk)(serialized, chunk, seed) for seed, chunk in chunks)
    yield from map(encoder.segment, results) if encoder.use_tensorflow else results
    _deserialize_encoder.cache_clear()


def _process_chunk(serialized_encoder: bytes, pairs: Sequence[Pair], seed: int) -> Any:
    """A worker leaves tf.text's segmenting to its parent, because importing TensorFlow takes longer."""
    encoder = _deserialize_encoder(serialized_encoder)
    pairs = encoder.augment(pairs, seed)
    return pairs if encoder.use_tensorflow else encoder.segment(pairs)


@lru_cache(1)
def _deserialize_encoder(serialized: bytes) -> ChunkEncoder:
    """Keep one instance in each process, so that its vocabulary's word cache lasts from chunk to chunk."""
    return cast(ChunkEncoder, pickle.loads(serialized))


def list_shard_paths(directory: Path) -> list[Path]:
    return sorted((path for path in directory.glob("*.ids") if path.stat().st_size), key=lambda path: int(path.stem))


def read_shard(path: Path) -> EncodedPairs:
    return EncodedPairs.from_ids(np.fromfile(path, ID_DTYPE))


def select_shard_buckets(paths: Sequence[Path], batch_pieces: int) -> list[Bucket]:
    """Return buckets that fit every pair in `paths`."""
    histograms = [np.bincount(read_shard(path).compute_max_lengths()) for path in paths]
    size = max(map(len, histograms))
    return select_buckets(np.sum([np.pad(counts, (0, size - len(counts))) for counts in histograms], 0), batch_pieces)


def repeat_batches(paths: Sequence[Path], batcher: Batcher, seed: int, first_step: int = 0) -> Iterator[Batch]:
    """Yield the batch of `first_step` and of each later step, with one shard in memory at a time."""
    # Earlier batches are only counted, and each shard at most once.
    first_visit, batch_counts = 0, list[int]()
    while len(batch_counts) < len(paths) and sum(batch_counts) < first_step:
        batch_counts.append(batcher.count_batches(read_shard(paths[len(batch_counts)])))
    if batch_counts:
        cycle_count, first_step = divmod(first_step, sum(batch_counts))
        shard_index = int(np.searchsorted(np.cumsum(batch_counts), first_step, side="right"))
        first_visit = cycle_count * len(batch_counts) + shard_index
        first_step -= sum(batch_counts[:shard_index])
    for visit in count(first_visit):
        yield from batcher.iter_batches(read_shard(paths[visit % len(paths)]), (seed, visit), first_step)
        first_step = 0


def prefetch_batches(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Build the next of the endless `batches` in a thread, while the caller uses the current one."""
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(next, batches)
        while True:
            batch, future = future.result(), executor.submit(next, batches)
            yield batch
