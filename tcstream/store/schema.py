"""The tables. Times are seconds since the epoch.

A message moves through these states:

    received ─┬─ held ─┬─ discarded
              │        │
              ├────────┴─ outgoing ─┬─ delivered
              │                     └─ failed
              └─ recorded (copy mode)

Imported history is `imported` and never moves. Apart from its state, a message may carry a question for the
operators, so delivered mail can still wait for its label.
"""

from enum import StrEnum

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    text,
)


class State(StrEnum):
    RECEIVED = "received"
    HELD = "held"
    OUTGOING = "outgoing"
    DELIVERED = "delivered"
    FAILED = "failed"
    DISCARDED = "discarded"
    RECORDED = "recorded"
    IMPORTED = "imported"


UNDELIVERED = (State.RECEIVED, State.HELD, State.OUTGOING, State.FAILED)

metadata = MetaData()

Id = BigInteger().with_variant(Integer, "sqlite")  # only INTEGER is SQLite's row id


def sparse_index(name: str, where: str, *columns: str) -> Index:
    """An index of the rows in which one column is set, so that the other rows pay nothing for it."""
    condition = text(f"{where} IS NOT NULL")
    return Index(name, *(columns or (where,)), sqlite_where=condition, postgresql_where=condition)


messages = Table(
    "messages",
    metadata,
    Column("id", Id, primary_key=True),
    Column("received_at", Double, nullable=False),
    Column("source", Text, nullable=False),  # smtp, lmtp, redis or import
    Column("mail_from", Text, nullable=False, server_default=""),
    Column("recipients", Text, nullable=False, server_default=""),  # one a line
    Column("size", Integer, nullable=False, server_default="0"),
    Column("import_id", Integer),
    Column("state", Text, nullable=False),
    # When a worker must next look at it: a held message's deadline, the next attempt, or the end of a lease.
    Column("due_at", Double),
    Column("node", Text),  # the holder of the lease
    Column("attempts", Integer, nullable=False, server_default="0"),
    # The decision.
    Column("decided_at", Double),
    Column("action", Text),  # route or hold
    Column("reason", Text),
    Column("detail", Text),  # the rule's name, or why the text is unreadable
    Column("decided_team", Integer),  # where it was routed; for held mail, the best guess
    Column("confidence", Double),
    Column("model_id", Integer),
    Column("verdict", JSON(none_as_null=True)),
    Column("burst", Id),
    Column("thread_id", Id),  # the thread's first message; null for that one itself
    Column("waits_for", Id),  # the held message that this reply waits with
    Column("deadline", Double),
    # Delivery.
    Column("team_id", Integer),  # the team that it is meant for; null for the fallback address
    Column("cause", Text),  # the X-Tcstream-Reason that it goes out with
    Column("diverted", Boolean, nullable=False, server_default=false()),  # to the fallback, despite its team
    Column("undo_until", Double),
    Column("delivered_at", Double),
    Column("destination", Text),
    Column("reply", Text),  # the next server's last words
    # Review.
    Column("question", Text),  # review, or check for a spot check
    Column("question_expires", Double),
    Column("reviewer", Text),  # who has it on screen
    Column("reviewer_until", Double),
    Column("label_serial", Id),  # the current row of `labels`
    Column("label_team", Integer),
    Index("messages_by_state", "state", "id"),
    Index("messages_by_time", "received_at"),
    sparse_index("messages_due", "due_at", "state", "due_at", "id"),
    sparse_index("messages_asked", "question", "id", "question", "state", "burst"),  # covers the queue's scan
    sparse_index("messages_on_screen", "reviewer"),
    sparse_index("messages_expiring", "question_expires"),
    sparse_index("messages_in_burst", "burst"),
    sparse_index("messages_in_thread", "thread_id"),
    sparse_index("messages_waiting", "waits_for"),
    sparse_index("messages_labelled", "label_team", "label_team", "id"),
    sparse_index("messages_by_team", "team_id", "team_id", "id"),
    sqlite_autoincrement=True,
)

bodies = Table(
    "bodies",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("raw", LargeBinary, nullable=False),
)

texts = Table(
    "texts",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("sender", Text, nullable=False),
    Column("message_id", Text),  # the Message-ID header
    Column("participants", Text, nullable=False, server_default=""),  # one a line
    Column("subject", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("written_at", Double),  # an imported message's own date
    Column("pieces", Text),  # what search indexes for scripts that have no spaces
    sparse_index("texts_by_message_id", "message_id"),
)

vectors = Table(
    "vectors",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("encoder", Text, nullable=False),
    Column("vector", LargeBinary, nullable=False),
)

# What makes a second arrival a resend, or a second import a repeat.
receipts = Table(
    "receipts",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("message", Id, nullable=False),
    Column("expires_at", Double),
    sparse_index("receipts_expiring", "expires_at"),
    sqlite_with_rowid=False,
)

# Every label ever given, in order. Nodes follow this table to learn from each other's operators.
labels = Table(
    "labels",
    metadata,
    Column("serial", Id, primary_key=True),
    Column("message", Id, nullable=False, index=True),
    Column("team_id", Integer),  # null withdraws the label
    Column("source", Text, nullable=False),
    Column("author", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("undone", Boolean, nullable=False, server_default=false()),
    Index("labels_by_author", "author", "at"),
    sqlite_autoincrement=True,
)

# A message's trail, beyond the arrival, decision and delivery that its own row records.
events = Table(
    "events",
    metadata,
    Column("id", Id, primary_key=True),
    Column("message", Id, nullable=False, index=True),
    Column("at", Double, nullable=False),
    Column("kind", Text, nullable=False),
    Column("actor", Text, nullable=False, server_default=""),
    Column("detail", Text, nullable=False, server_default=""),
)

teams = Table(
    "teams",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False),
    Column("slug", Text, nullable=False, unique=True),
    Column("address", Text),
    Column("stream", Text),
    Column("description", Text, nullable=False, server_default=""),
    Column("target_precision", Double),
    Column("human_only", Boolean, nullable=False, server_default=false()),
    Column("live", Boolean),
    Column("active", Boolean, nullable=False, server_default=false()),  # it is in the config
    Column("successor", Integer),
)

team_names = Table(
    "team_names",
    metadata,
    Column("key", Text, primary_key=True),
    Column("team_id", Integer, nullable=False),
)

models = Table(
    "models",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("created_at", Double, nullable=False),
    Column("seconds", Double, nullable=False),
    Column("card", JSON, nullable=False),
    Column("stored", Boolean, nullable=False, server_default=false()),  # all of its parts are there
    sqlite_autoincrement=True,
)

model_parts = Table(
    "model_parts",
    metadata,
    Column("model_id", Integer, primary_key=True, autoincrement=False),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("data", LargeBinary, nullable=False),
)

imports = Table(
    "imports",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", Double, nullable=False),
    Column("paths", Text, nullable=False),
    sqlite_autoincrement=True,
)

# Retention's own clock: how long the daemon had run by the time that each message was there.
clock_marks = Table(
    "clock_marks",
    metadata,
    Column("running", Double, primary_key=True),
    Column("at", Double, nullable=False),
    Column("last_message", Id, nullable=False),
)

switches = Table(
    "switches",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", JSON, nullable=False),
)

nodes = Table(
    "nodes",
    metadata,
    Column("name", Text, primary_key=True),
    Column("seen_at", Double, nullable=False),
)

users = Table(
    "users",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("password_hash", Text, nullable=False),
    Column("created_at", Double, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("digest", Text, nullable=False, unique=True),
    Column("created_at", Double, nullable=False),
)

sign_ins = Table(
    "sign_ins",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("user_name", Text, nullable=False),
    Column("csrf", Text, nullable=False),
    Column("expires_at", Double, nullable=False),
)
