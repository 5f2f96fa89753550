"""Full-text search: FTS5 on SQLite, a GIN index on PostgreSQL."""

from collections.abc import Sequence

from sqlalchemy import Connection, column, insert, select, table

from tcstream.store.schema import texts

search = table("search", column("rowid"), column("sender"), column("subject"), column("text"))


def index(connection: Connection, ids: Sequence[int]) -> None:
    """Call this for new rows of `texts`. A trigger would write a segment of the index for every row."""
    if connection.dialect.name == "sqlite":
        rows = select(texts.c.id, texts.c.sender, texts.c.subject, texts.c.text).where(texts.c.id.in_(ids))
        connection.execute(insert(search).from_select(list(search.c), rows))
