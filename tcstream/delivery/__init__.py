"""Mail out, to the relay or a Redis stream."""
