"""Finds the words of a corpus that reliably translate each other."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

MIN_COOCCURRENCES = 5
MIN_DICE = 0.4
MAX_SENTENCE_FRACTION = 0.01  # more frequent words are function words, in a corpus that has rarer ones
MIN_TRANSLATION_COUNT = 100


def learn_word_translations(pairs: Sequence[tuple[Sequence[str], Sequence[str]]]) -> dict[str, str]:
    """Match source and target words one to one, the pair with the highest Dice coefficient first."""
    (source_words, sources), (target_words, targets) = (
        _build_incidence([pair[side] for pair in pairs]) for side in (0, 1)
    )
    source_counts, target_counts = sources.sum(axis=0), targets.sum(axis=0)
    cooccurrences = (sources.T @ targets).tocoo()
    dice = 2 * cooccurrences.data / (source_counts[cooccurrences.row] + target_counts[cooccurrences.col])
    candidates = np.flatnonzero((dice >= MIN_DICE) & (cooccurrences.data >= MIN_COOCCURRENCES))
    matches: dict[int, int] = {}
    matched_targets = set()
    for index in candidates[np.argsort(-dice[candidates], kind="stable")]:
        row, column = cooccurrences.row[index], cooccurrences.col[index]
        if row not in matches and column not in matched_targets:
            matches[row] = column
            matched_targets.add(column)
    content_rows = [row for row in matches if source_counts[row] <= MAX_SENTENCE_FRACTION * len(pairs)]
    rows = content_rows if len(content_rows) >= MIN_TRANSLATION_COUNT else matches
    return {source_words[row]: target_words[matches[row]] for row in rows}


def _build_incidence(sentences: Sequence[Sequence[str]]) -> tuple[list[str], sparse.csr_array]:
    """Return the distinct words, and whether each sentence holds each: [sentences, words]."""
    word_ids: dict[str, int] = {}
    rows = [[word_ids.setdefault(word, len(word_ids)) for word in dict.fromkeys(words)] for words in sentences]
    columns, row_starts = [word_id for row in rows for word_id in row], np.cumsum([0, *map(len, rows)])
    shape = len(rows), max(len(word_ids), 1)
    return list(word_ids), sparse.csr_array((np.ones(len(columns), np.float32), columns, row_starts), shape)
