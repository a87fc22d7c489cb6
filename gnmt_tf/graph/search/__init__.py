"""Decoding with a model: beam search, shortlists, sampling and forced decoding."""
