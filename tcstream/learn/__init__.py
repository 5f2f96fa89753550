"""Text to ranked teams. Knows nothing of mail or SQL."""
