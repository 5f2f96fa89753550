"""How much of a message is read. docs/mail.md states the same figures."""

# Past these, a message is held as unreadable. Ordinary mail stays far below them.
HEADER_BYTES = 256 * 1024  # the message's and its parts' together
DEPTH = 30
PARTS = 1000

# Past these, the rest is left unread.
FIELD_CHARACTERS = 8192  # of one header
SUBJECT_CHARACTERS = 1000
NAME_CHARACTERS = 255  # a sender's name, an address, a message id or a file name
TEXT_CHARACTERS = 20_000
BODY_CHARACTERS = 100_000
ENCODED_BYTES = 4 * 1024 * 1024  # of all text parts together; HTML often has pictures written into it
HTML_TAGS = 50_000
LISTED = 100  # addressees, or references


class PastLimit(Exception):
    """Its text tells an operator which limit the message passed."""
