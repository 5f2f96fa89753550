"""The first schema."""

import secrets

import sqlalchemy as sa
from alembic import op

from tcstream.store.schema import metadata

revision = "0001"
down_revision = None

SEARCH = {
    "sqlite": (
        "CREATE VIRTUAL TABLE search USING fts5(sender, subject, text, pieces, content=texts,"
        " content_rowid=id, detail=none, columnsize=0, tokenize='unicode61 remove_diacritics 2')",
        "CREATE TRIGGER unsearch AFTER DELETE ON texts BEGIN"
        " INSERT INTO search (search, rowid, sender, subject, text, pieces)"
        " VALUES ('delete', old.id, old.sender, old.subject, old.text, old.pieces); END",
    ),
    "postgresql": (
        "CREATE INDEX search ON texts USING gin (to_tsvector('simple', translate("
        "'tcsblock' || (id / 1024)::text || ' ' || sender || ' ' || subject"
        " || ' ' || text || ' ' || coalesce(pieces, ''), '@./-+<&~', '        ')))",
    ),
}


def upgrade() -> None:
    metadata.create_all(op.get_bind())
    for statement in SEARCH[op.get_bind().dialect.name]:
        op.execute(statement)
    switches = sa.table("switches", sa.column("name"), sa.column("value", sa.JSON))
    op.bulk_insert(switches, [{"name": "installation", "value": "t" + secrets.token_hex(6)}])
