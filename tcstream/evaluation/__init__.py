"""Measures, experiments and replay."""
