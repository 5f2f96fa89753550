"""What to do with a message. Pure: no I/O and no clock."""
