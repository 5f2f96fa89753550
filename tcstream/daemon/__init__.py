"""Wiring, workers, the trainer and metrics."""
