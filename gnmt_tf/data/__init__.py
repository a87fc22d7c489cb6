"""Reading, measuring, augmenting and batching corpora. Nothing here imports Keras."""
