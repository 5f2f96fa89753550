"""The review desk and its API."""
