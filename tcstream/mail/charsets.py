"""Bytes to strings that any database takes."""

import webencodings
from charset_normalizer import from_bytes

# Browsers read these labels as Windows-1252, but mailers put them on UTF-8 as well.
_NO_LABEL = frozenset({"", "us-ascii", "ascii"})


def to_text(data: bytes, charset: str = "") -> str:
    """Labels mean what they mean to a browser: ks_c_5601-1987 is CP949, and iso-8859-1 is CP1252."""
    encoding = None if charset.lower() in _NO_LABEL else webencodings.lookup(charset)
    if encoding:
        return storable(webencodings.decode(data, encoding)[0])
    if data.isascii():
        return storable(data.decode())
    likeliest = from_bytes(data, cp_isolation=["utf_8", "cp1252", "latin_1"], threshold=100).best()
    return storable(str(likeliest or ""))


def storable(text: str) -> str:
    """PostgreSQL refuses NUL, and every database refuses a lone surrogate."""
    text = text.replace("\0", "")
    return text if text.isascii() else text.encode(errors="replace").decode()
