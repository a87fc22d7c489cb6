"""The losses that a run can minimize."""
