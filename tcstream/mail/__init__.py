"""Bytes to text, and our headers in front of the bytes."""
