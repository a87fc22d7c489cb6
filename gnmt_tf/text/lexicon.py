"""Which target pieces co-occur with each source piece. An export builds its shortlists from this."""

from itertools import pairwise, starmap
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from gnmt_tf.files import write_atomically
from gnmt_tf.limits import MAX_BEAM_SIZE
from gnmt_tf.text.special_tokens import END, PAD

# Fractions of the vocabulary that every sentence may use: the most frequent pieces, then those hardest to predict.
FREQUENT_FRACTION = 0.05
MIN_COMMON_FRACTION, MAX_COMMON_FRACTION = 0.35, 0.6
COMMON_COUNT = 3600  # within those fractions. A small vocabulary has few pieces that are rare enough to omit.
CANDIDATES_PER_PIECE = 8
MIN_LIFT = 0.03  # a candidate's probability of being in the translation must rise by this much
CHUNK_PAIRS = 10_000


class Lexicon(NamedTuple):
    common_ids: np.ndarray  # PAD, END, then the other pieces that every sentence may use
    candidate_ids: np.ndarray  # [vocabulary, candidates]: each piece and its translations, unless common; then PAD

    @classmethod
    def learn(cls, ids: np.ndarray, lengths: np.ndarray, vocabulary_size: int) -> Self:
        """Learn from the `ids` and `lengths` [pairs, 2] that `segment_pairs` returns."""
        size, pair_count = vocabulary_size, len(lengths)
        incidence = _build_incidence(np.repeat(np.arange(lengths.size), lengths.ravel()), ids, (lengths.size, size))
        sources, targets = incidence[0::2], incidence[1::2]
        counts, ranked = targets.sum(axis=0), _rank_candidates(_compute_lifts(sources, targets))

        counts[[PAD, END]] = pair_count + 2, pair_count + 1
        frequent_ids = np.argsort(-counts, kind="stable")[: int(size * FREQUENT_FRACTION)]
        rows = np.repeat(np.arange(size), CANDIDATES_PER_PIECE)
        candidates = _build_incidence(rows, _select_candidates(ranked, frequent_ids).ravel(), (size, size))
        miss_counts = counts.copy()
        for start in range(0, pair_count, CHUNK_PAIRS):
            chunk = slice(start, start + CHUNK_PAIRS)
            miss_counts -= targets[chunk].multiply(sources[chunk] @ candidates).sign().sum(axis=0)
        miss_counts[frequent_ids] = pair_count + counts[frequent_ids]
        common_count = int(np.clip(COMMON_COUNT, size * MIN_COMMON_FRACTION, size * MAX_COMMON_FRACTION))
        common_ids = np.argsort(-miss_counts, kind="stable")[: max(common_count, 2 * MAX_BEAM_SIZE)]
        return cls(common_ids.astype(np.int32), _select_candidates(ranked, common_ids))

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            return cls(common_ids=arrays["shared"], candidate_ids=arrays["brought"])

    def save(self, path: Path) -> None:
        with write_atomically(path) as temporary_path:
            np.savez_compressed(temporary_path, shared=self.common_ids, brought=self.candidate_ids)


def _build_incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape).sign()


def _compute_lifts(sources: sparse.csr_array, targets: sparse.csr_array) -> sparse.csr_array:
    """[source piece, target piece]: how much more often the second occurs when the first does."""
    lifts = (sources.T @ targets).tocsr()
    source_counts = np.repeat(sources.sum(axis=0), np.diff(lifts.indptr))
    # The constants discount pieces that co-occur only once or twice, which is mostly by chance.
    lifts.data = (lifts.data - 0.5) / (source_counts + 2) - targets.mean(axis=0)[lifts.indices]
    lifts.data[lifts.data < MIN_LIFT] = 0
    lifts.eliminate_zeros()
    return lifts


def _rank_candidates(lifts: sparse.csr_array) -> list[np.ndarray]:
    """Return each piece's candidates, the strongest first. A piece is its own first, so that names can be copied."""
    lifts = lifts + 2 * sparse.eye_array(lifts.shape[0], format="csr")
    rows = starmap(slice, pairwise(lifts.indptr))
    return [lifts.indices[row][np.argsort(-lifts.data[row], kind="stable")] for row in rows]


def _select_candidates(ranked: list[np.ndarray], excluded_ids: np.ndarray) -> np.ndarray:
    is_eligible = ~np.isin(np.arange(len(ranked)), excluded_ids)
    table = np.full((len(ranked), CANDIDATES_PER_PIECE), PAD, np.int32)
    for piece_id in range(PAD + 1, len(ranked)):
        ids = ranked[piece_id][is_eligible[ranked[piece_id]]][:CANDIDATES_PER_PIECE]
        table[piece_id, : len(ids)] = ids
    return table
