"""Drops noisy pairs, and rejects shifted or swapped files, by statistics of the corpus itself."""
