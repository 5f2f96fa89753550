"""Reruns the experiments of the two papers. `published/` holds the figures of the thesis's tables."""
