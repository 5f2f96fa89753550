"""Full-text search: FTS5 on SQLite, a GIN index on PostgreSQL. A message must have every word of the query.

Chinese and Japanese have no spaces, and Korean joins particles to its words. Their characters are indexed one
by one, in `texts.pieces`, and the few messages that have all of a word's characters are then read for it.
"""

import re
import unicodedata
from collections.abc import Sequence

from sqlalchemy import (
    ColumnElement,
    Connection,
    LargeBinary,
    Select,
    bindparam,
    cast,
    column,
    func,
    insert,
    literal_column,
    select,
    table,
    update,
)

from tcstream.store.schema import texts

MOST_WORDS = 20

_UNSPACED = (
    "\u3005\u3041-\u3096\u30a1-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\uf900-\ufad9\U00020000-\U000323af"
)
_MARKS = "\u19b0-\u19c9\u1cf2\u1cf3"  # letters today, but marks in the Unicode 6.1 by which FTS5 splits words
_SPACED_WORD = rf"[^\W_{_MARKS}{_UNSPACED}]+"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_PIECE = re.compile(f"[{_UNSPACED}]|{_SPACED_WORD}")

_FIELDS = ("sender", "subject", "text", "pieces")
_TEXT = texts.c.subject + " " + texts.c.text
# As in the index. PostgreSQL's parser would keep addresses, paths and signed numbers whole, and drop tags.
_VECTOR = (
    "to_tsvector('simple', translate("
    "sender || ' ' || subject || ' ' || text || ' ' || coalesce(pieces, ''), '@./-+<&~', '        '))"
)

search = table("search", column("rowid"), *map(column, _FIELDS))


def index(connection: Connection, ids: Sequence[int]) -> None:
    """Call this for new rows of `texts`. A trigger would write a segment of the index for every row."""
    sqlite = connection.dialect.name == "sqlite"
    size = func.length(cast(_TEXT, LargeBinary)) if sqlite else func.octet_length(_TEXT)
    beyond_ascii = select(texts.c.id, _TEXT).where(texts.c.id.in_(ids), size > func.length(_TEXT))
    pieces = [
        {"message": id, "pieces": " ".join(_pieces(text))}
        for id, text in connection.execute(beyond_ascii)
        if _UNSPACED_RUN.search(text)
    ]
    if pieces:
        connection.execute(update(texts).where(texts.c.id == bindparam("message")), pieces)
    if sqlite:
        rows = select(*texts.c["id", *_FIELDS]).where(texts.c.id.in_(ids))
        connection.execute(insert(search).from_select(list(search.c), rows))


def candidates(connection: Connection, query: str) -> Select[int]:
    """The ids that the index gives for a query. `conditions` must hold as well."""
    words = _pieces(unicodedata.normalize("NFC", query))[:MOST_WORDS]
    if connection.dialect.name == "sqlite":
        every_word = " ".join(f'"{word}"' for word in words or [""])
        return select(search.c.rowid).where(literal_column("search").op("MATCH")(every_word))
    every_term = func.plainto_tsquery(literal_column("'simple'"), " ".join(words))
    return select(texts.c.id).where(literal_column(_VECTOR).op("@@")(every_term))


def conditions(query: str) -> list[ColumnElement[bool]]:
    runs = _UNSPACED_RUN.findall(unicodedata.normalize("NFC", query))
    return [_TEXT.contains(run) for run in runs[:MOST_WORDS]]


def _pieces(text: str) -> list[str]:
    return list(dict.fromkeys(_PIECE.findall(text)))
