"""Users' text, made safe to show."""


def printable(text: str) -> str:
    """Mail may hold escape sequences, which must not reach a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
