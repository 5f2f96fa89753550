"""Typed settings, declared once."""

DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2"
