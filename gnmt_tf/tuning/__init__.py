"""Hyperparameter search by dev BLEU: trials that train, and a sweep of the decoding penalties that does not."""
