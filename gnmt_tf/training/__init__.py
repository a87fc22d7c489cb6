"""Batches, schedules, callbacks and the training run."""
