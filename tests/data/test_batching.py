import math
from collections import Counter
from itertools import combinations, islice

import numpy as np
import pytest
import tensorflow as tf
from toy import make_toy_pairs, write_pairs

from gnmt_tf import Corpus, UserError, Vocabulary, make_batches
from gnmt_tf.config import Settings
from gnmt_tf.data import buckets, datasets, shards
from gnmt_tf.data.augmentation import Augmenter
from gnmt_tf.data.batching import Batcher, EncodedPairs
from gnmt_tf.data.shards import repeat_batches
from gnmt_tf.data.training_data import TrainingData
from gnmt_tf.text.special_tokens import END

PAIRS = make_toy_pairs(1000, seed=0)
UNUSABLE_PAIRS = [("", "x"), ("x", ""), ("x", "long " * 200)]


@pytest.fixture(scope="module")
def vocabulary():
    return Vocabulary.learn(PAIRS, 300)


@pytest.fixture
def shard_set(vocabulary, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_PAIRS", 300)
    monkeypatch.setattr(shards, "CHUNK_PAIRS", 400)
    return shards.write_shards([*PAIRS, ("x", "long " * 200)], 1001, shards.ChunkEncoder(vocabulary, 50), tmp_path)


def read_batches(dataset):
    return [inputs for inputs, _ in dataset.as_numpy_iterator()]


def decode_pairs(batches, vocabulary):
    """Rows of padding are skipped."""
    rows = (row for batch in batches for row in zip(*batch, strict=True))
    return [(vocabulary.rejoin(source), vocabulary.rejoin(target)) for source, target in rows if source.any()]


def count_pieces(batch):
    return np.maximum(*(np.count_nonzero(ids, axis=1) for ids in batch)).sum()


def test_epoch_holds_each_usable_pair_once_in_a_new_order(vocabulary):
    dataset = make_batches(UNUSABLE_PAIRS + PAIRS, vocabulary, batch_pieces=100)
    assert dataset.cardinality() > 64
    assert dataset.element_spec == ((tf.TensorSpec([None, None], tf.int32),) * 2, tf.TensorSpec([None, None], tf.int32))
    first, second = (decode_pairs(read_batches(dataset), vocabulary) for _ in range(2))
    assert Counter(first) == Counter(second) == Counter(PAIRS)
    assert first != second
    assert dataset.cardinality() == len(read_batches(dataset))


def test_batches_are_full_with_little_padding(vocabulary):
    batches = read_batches(make_batches(PAIRS, vocabulary, batch_pieces=300))
    assert 250 < min(map(count_pieces, batches)) <= max(map(count_pieces, batches)) < 330
    assert np.concatenate([ids.ravel() > 0 for batch in batches for ids in batch]).mean() > 0.85


@pytest.mark.parametrize("as_tuples", [True, False])
def test_dataset_of_string_pairs_is_streamed(vocabulary, monkeypatch, as_tuples):
    monkeypatch.setattr(datasets, "STREAM_WINDOW_PAIRS", 500)
    pairs = tf.data.Dataset.from_tensor_slices(PAIRS + UNUSABLE_PAIRS)  # the last window has no usable pair
    pairs = pairs.map(lambda pair: (pair[0], pair[1])) if as_tuples else pairs
    dataset = make_batches(pairs, vocabulary, batch_pieces=300)
    first, second = (decode_pairs(read_batches(dataset), vocabulary) for _ in range(2))
    assert Counter(first) == Counter(second) == Counter(PAIRS)
    assert first != second
    assert len(read_batches(make_batches(pairs.repeat(), vocabulary).take(3))) == 3


@pytest.mark.parametrize("is_streamed", [False, True])
def test_iterator_resumes_from_a_checkpoint(vocabulary, tmp_path, is_streamed):
    dataset = make_batches(tf.data.Dataset.from_tensor_slices(PAIRS) if is_streamed else PAIRS, vocabulary, 2000)
    iterator = iter(dataset)
    next(iterator)
    checkpoint = tf.train.Checkpoint(iterator=iterator)
    path = checkpoint.write(tmp_path / "iterator")  # fails if the pipeline has a Python callback
    expected = [source.numpy() for (source, _), _ in iterator]
    checkpoint.read(path)
    assert len(expected) > 3
    np.testing.assert_equal([source.numpy() for (source, _), _ in iterator], expected)


@pytest.mark.parametrize(
    "elements", [["a"], [[1, 2]], [["a", "b", "c"]], ([["a"]], [["b"]]), {"en": ["a"], "de": ["b"]}]
)
def test_dataset_of_other_elements_is_rejected(vocabulary, elements):
    with pytest.raises(UserError, match="element_spec is"):
        make_batches(tf.data.Dataset.from_tensor_slices(elements), vocabulary)


def test_buckets_match_an_exhaustive_search(monkeypatch):
    monkeypatch.setattr(buckets, "MAX_BUCKET_COUNT", 4)
    lengths = np.random.default_rng(0).binomial(24, 0.3, 2000) + 2

    def compute_padded_size(bounds):
        return np.take(bounds, np.searchsorted(bounds, lengths)).sum()

    expected = min(compute_padded_size([*bounds, lengths.max()]) for bounds in combinations(range(lengths.max()), 3))
    assert compute_padded_size([length for _, length in buckets.select_buckets(np.bincount(lengths), 100)]) == expected


def test_bucketed_batches_have_few_shapes_and_little_padding():
    lengths = np.clip(np.random.default_rng(0).gamma(3, 9, 20_000).astype(int), 2, 151).repeat(2)
    ids = np.full(lengths.sum(), 99, np.int32)
    ids[lengths.cumsum() - 1] = END
    pairs = EncodedPairs.from_ids(ids)
    batcher = Batcher(4096, buckets.select_buckets(np.bincount(lengths[::2]), 4096))
    batches = list(batcher.iter_batches(pairs, seed=0))
    assert {ids.shape for batch in batches for ids in batch} == set(batcher.buckets)
    assert len(batcher.buckets) == 8
    assert len(batches) == batcher.count_batches(pairs) == pytest.approx(lengths[::2].sum() / 4096, rel=0.03)
    assert sum(map(count_pieces, batches)) == lengths[::2].sum() > 0.8 * sum(source.size for source, _ in batches)


@pytest.mark.parametrize(("use_buckets", "batch_pieces"), [(False, 300), (True, 300), (True, 16), (True, 100_000)])
def test_shards_hold_the_corpus_and_repeat_by_seed(vocabulary, shard_set, use_buckets, batch_pieces):
    assert (len(shard_set.paths), shard_set.pair_count, shard_set.too_long_count) == (4, 1000, 1)
    shapes = shards.select_shard_buckets(shard_set.paths, batch_pieces) if use_buckets else []
    step_count = sum(Batcher(batch_pieces, shapes).count_batches(shards.read_shard(path)) for path in shard_set.paths)

    def read_epoch(seed, *worker):
        batches = repeat_batches(shard_set.paths, Batcher(batch_pieces, shapes, *worker), seed)
        return decode_pairs(islice(shards.prefetch_batches(batches), step_count), vocabulary)

    assert Counter(read_epoch(1)) == Counter(read_epoch(1, 0, 2) + read_epoch(1, 1, 2)) == Counter(PAIRS)
    assert read_epoch(1) == read_epoch(1) != read_epoch(2)


def test_parallel_encoding_writes_the_same_shards_and_propagates_corpus_errors(
    vocabulary, shard_set, tmp_path, monkeypatch
):
    monkeypatch.setattr(shards, "MIN_PAIRS_PER_PROCESS", 100)
    monkeypatch.setattr(shards.joblib, "cpu_count", lambda: 2)
    directory = tmp_path / "parallel"
    directory.mkdir()
    actual = shards.write_shards([*PAIRS, ("x", "long " * 200)], 1001, shards.ChunkEncoder(vocabulary, 50), directory)
    assert actual[1:] == shard_set[1:]
    assert [path.read_bytes() for path in actual.paths] == [path.read_bytes() for path in shard_set.paths]

    def read_corrupt_corpus():
        yield from PAIRS * 5
        raise UserError("corrupt corpus")

    with pytest.raises(UserError, match="corrupt corpus"):
        shards.write_shards(read_corrupt_corpus(), 5000, shards.ChunkEncoder(vocabulary, 50), directory)


def test_shards_do_not_depend_on_the_process_count_or_the_segmenter(vocabulary, tmp_path, monkeypatch):
    pairs = [(f"I saw Tom at {hour}.", f"Ich sah Tom um {hour}.") for hour in range(2, 12)] * 30
    monkeypatch.setattr(shards, "CHUNK_PAIRS", 100)
    monkeypatch.setattr(shards, "MIN_PAIRS_PER_PROCESS", 100)

    def read_written_bytes(process_count, use_tensorflow):
        encoder = shards.ChunkEncoder(vocabulary, 100, Augmenter(pairs), use_tensorflow)
        monkeypatch.setattr(shards.joblib, "cpu_count", lambda: process_count)
        directory = tmp_path / str(process_count)
        directory.mkdir()
        return [path.read_bytes() for path in shards.write_shards(pairs, len(pairs), encoder, directory).paths]

    assert read_written_bytes(2, use_tensorflow=True) == read_written_bytes(1, use_tensorflow=False)


def test_resume_continues_the_sequence_without_building_earlier_batches(shard_set):
    batcher = Batcher(600)
    expected = list(islice(repeat_batches(shard_set.paths, batcher, seed=1), 70))
    assert sum(map(count_pieces, expected)) > 2 * shard_set.piece_count
    for step in range(68):
        np.testing.assert_equal(list(islice(repeat_batches(shard_set.paths, batcher, 1, step), 3)), expected[step:][:3])
    assert count_pieces(next(repeat_batches(shard_set.paths, batcher, 1, first_step=10**15))) > 400


def test_time_budget_limits_the_augmented_epochs(vocabulary, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "MAX_AUGMENTED_PIECES_PER_MINUTE", 2000)
    source, target = write_pairs(tmp_path, [("I saw Tom.", "Ich sah Tom.")] * 100)
    data = TrainingData(Corpus([source], [target]), Corpus([source], [target]))
    shard_set = shards.write_epochs(data, vocabulary, Settings.from_flat_dict({"training.max_minutes": 3}), tmp_path)
    assert len(shard_set.paths) == 6000 // shard_set.piece_count > 1


@pytest.mark.parametrize("augment", [False, True])
def test_each_epoch_is_augmented_differently(vocabulary, tmp_path, augment):
    source, target = write_pairs(tmp_path, [("I saw Tom.", "Ich sah Tom.")] * 100)
    data = TrainingData(Corpus([source], [target]), Corpus([source], [target]))
    settings = Settings.from_flat_dict(
        {"text.augment": augment, "training.max_steps": 3, "training.batch_pieces": 1800}
    )
    shard_set = shards.write_epochs(data, vocabulary, settings, tmp_path)
    epoch_count = math.ceil(3 * 1800 / shard_set.piece_count) if augment else 1
    assert len(shard_set.paths) == epoch_count
    pairs = data.augmenter.varied(data.iter_pairs()) if augment else data.iter_pairs()
    assert shard_set.pair_count == len(list(pairs))  # of one epoch
    batches = islice(repeat_batches(shard_set.paths, Batcher(10_000), seed=0), epoch_count)  # one for each epoch
    epochs = {frozenset(decode_pairs([batch], vocabulary)) for batch in batches}
    assert len(epochs) == epoch_count > 1 if augment else epochs == {frozenset([("I saw Tom.", "Ich sah Tom.")])}
