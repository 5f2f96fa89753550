"""The first schema. It repeats `store/schema.py` on purpose: that file will change, and this one must not."""

import secrets

from alembic import op
from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    Text,
    false,
    text,
)

revision = "0001"
down_revision = None

Id = BigInteger().with_variant(Integer, "sqlite")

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


def sparse_index(name: str, where: str, *columns: str) -> Index:
    condition = text(f"{where} IS NOT NULL")
    return Index(name, *(columns or (where,)), sqlite_where=condition, postgresql_where=condition)


def upgrade() -> None:
    op.create_table(
        "messages",
        Column("id", Id, primary_key=True),
        Column("received_at", Double, nullable=False),
        Column("source", Text, nullable=False),
        Column("mail_from", Text, nullable=False, server_default=""),
        Column("recipients", Text, nullable=False, server_default=""),
        Column("size", Integer, nullable=False, server_default="0"),
        Column("import_id", Integer),
        Column("state", Text, nullable=False),
        Column("due_at", Double),
        Column("node", Text),
        Column("attempts", Integer, nullable=False, server_default="0"),
        Column("decided_at", Double),
        Column("action", Text),
        Column("reason", Text),
        Column("detail", Text),
        Column("decided_team", Integer),
        Column("confidence", Double),
        Column("model_id", Integer),
        Column("verdict", JSON(none_as_null=True)),
        Column("burst", Id),
        Column("thread_id", Id),
        Column("waits_for", Id),
        Column("deadline", Double),
        Column("team_id", Integer),
        Column("cause", Text),
        Column("diverted", Boolean, nullable=False, server_default=false()),
        Column("undo_until", Double),
        Column("delivered_at", Double),
        Column("destination", Text),
        Column("reply", Text),
        Column("question", Text),
        Column("question_expires", Double),
        Column("reviewer", Text),
        Column("reviewer_until", Double),
        Column("label_serial", Id),
        Column("label_team", Integer),
        Index("messages_by_state", "state", "id"),
        Index("messages_by_time", "received_at"),
        sparse_index("messages_due", "due_at", "state", "due_at", "id"),
        sparse_index("messages_asked", "question", "id", "question", "state", "burst"),
        sparse_index("messages_on_screen", "reviewer"),
        sparse_index("messages_expiring", "question_expires"),
        sparse_index("messages_in_burst", "burst"),
        sparse_index("messages_in_thread", "thread_id"),
        sparse_index("messages_waiting", "waits_for"),
        sparse_index("messages_labelled", "label_team", "label_team", "id"),
        sparse_index("messages_by_team", "team_id", "team_id", "id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "bodies",
        Column("id", Id, primary_key=True, autoincrement=False),
        Column("raw", LargeBinary, nullable=False),
    )
    op.create_table(
        "texts",
        Column("id", Id, primary_key=True, autoincrement=False),
        Column("sender", Text, nullable=False),
        Column("message_id", Text),
        Column("participants", Text, nullable=False, server_default=""),
        Column("subject", Text, nullable=False),
        Column("text", Text, nullable=False),
        Column("written_at", Double),
        Column("pieces", Text),
        sparse_index("texts_by_message_id", "message_id"),
    )
    op.create_table(
        "vectors",
        Column("id", Id, primary_key=True, autoincrement=False),
        Column("encoder", Text, nullable=False),
        Column("vector", LargeBinary, nullable=False),
    )
    op.create_table(
        "receipts",
        Column("digest", LargeBinary, primary_key=True),
        Column("message", Id, nullable=False),
        Column("expires_at", Double),
        sparse_index("receipts_expiring", "expires_at"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "labels",
        Column("serial", Id, primary_key=True),
        Column("message", Id, nullable=False, index=True),
        Column("team_id", Integer),
        Column("source", Text, nullable=False),
        Column("author", Text, nullable=False),
        Column("at", Double, nullable=False),
        Column("undone", Boolean, nullable=False, server_default=false()),
        Index("labels_by_author", "author", "at"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "events",
        Column("id", Id, primary_key=True),
        Column("message", Id, nullable=False, index=True),
        Column("at", Double, nullable=False),
        Column("kind", Text, nullable=False),
        Column("actor", Text, nullable=False, server_default=""),
        Column("detail", Text, nullable=False, server_default=""),
    )
    op.create_table(
        "teams",
        Column("id", Integer, primary_key=True),
        Column("name", Text, nullable=False),
        Column("slug", Text, nullable=False, unique=True),
        Column("address", Text),
        Column("stream", Text),
        Column("description", Text, nullable=False, server_default=""),
        Column("target_precision", Double),
        Column("human_only", Boolean, nullable=False, server_default=false()),
        Column("live", Boolean),
        Column("active", Boolean, nullable=False, server_default=false()),
        Column("successor", Integer),
    )
    op.create_table(
        "team_names", Column("key", Text, primary_key=True), Column("team_id", Integer, nullable=False)
    )
    op.create_table(
        "models",
        Column("id", Integer, primary_key=True),
        Column("created_at", Double, nullable=False),
        Column("seconds", Double, nullable=False),
        Column("card", JSON, nullable=False),
        Column("stored", Boolean, nullable=False, server_default=false()),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "model_parts",
        Column("model_id", Integer, primary_key=True, autoincrement=False),
        Column("number", Integer, primary_key=True, autoincrement=False),
        Column("data", LargeBinary, nullable=False),
    )
    op.create_table(
        "imports",
        Column("id", Integer, primary_key=True),
        Column("at", Double, nullable=False),
        Column("paths", Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "clock_marks",
        Column("running", Double, primary_key=True),
        Column("at", Double, nullable=False),
        Column("last_message", Id, nullable=False),
    )
    switches = op.create_table(
        "switches", Column("name", Text, primary_key=True), Column("value", JSON, nullable=False)
    )
    op.create_table(
        "nodes", Column("name", Text, primary_key=True), Column("seen_at", Double, nullable=False)
    )
    op.create_table(
        "users",
        Column("name", Text, primary_key=True),
        Column("role", Text, nullable=False),
        Column("password_hash", Text, nullable=False),
        Column("created_at", Double, nullable=False),
    )
    op.create_table(
        "tokens",
        Column("name", Text, primary_key=True),
        Column("role", Text, nullable=False),
        Column("digest", Text, nullable=False, unique=True),
        Column("created_at", Double, nullable=False),
    )
    op.create_table(
        "sign_ins",
        Column("digest", Text, primary_key=True),
        Column("user_name", Text, nullable=False),
        Column("csrf", Text, nullable=False),
        Column("expires_at", Double, nullable=False),
    )
    for statement in SEARCH[op.get_bind().dialect.name]:
        op.execute(statement)
    op.bulk_insert(switches, [{"name": "installation", "value": "t" + secrets.token_hex(6)}])
