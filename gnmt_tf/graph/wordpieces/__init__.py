"""Conversion between bytes and piece ids inside the graph."""
