"""Beam search in graph mode, and the graph that turns text into its translation."""
