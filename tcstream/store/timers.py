"""What happens to mail as time passes. Each call does a bounded share, and any node may make it."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, exists, func, select, update

from tcstream.routing.modes import Mode
from tcstream.store import trail
from tcstream.store.schema import State, messages, receipts

SHARE = 1000

m = messages.c


def pass_deadlines(connection: Connection, mode: Mode, now: float) -> int:
    """Held mail leaves for the fallback address, and waits only for its label. Outside live mode, at once."""
    if not mode.sends:
        return 0
    overdue = m.due_at <= now if mode.name == "live" else m.due_at.is_not(None)
    leave = {"state": State.OUTGOING, "due_at": now, "team_id": None, "undo_until": None}
    ids = _change(
        connection,
        (m.state == State.HELD) & overdue & m.waits_for.is_(None),
        leave | {"question_expires": now + mode.settings.label_expiry},
    )
    trail.note(connection, ids, now, "deadline", "nobody answered in time")
    return len(ids)


def follow_parents(connection: Connection, now: float) -> int:
    """A reply is decided afresh once the message that it waited with has gone, and can no longer be recalled."""
    parent = messages.alias()
    unsettled = (parent.c.state == State.HELD) | (func.coalesce(parent.c.undo_until, 0) > now)
    free = m.waits_for.is_not(None) & ~exists().where(parent.c.id == m.waits_for, unsettled)
    return len(_change(connection, free, {"state": State.RECEIVED, "due_at": 0, "waits_for": None}))


def expire_questions(connection: Connection, now: float) -> None:
    _change(connection, m.question_expires <= now, {"question": None, "question_expires": None})


def expire_receipts(connection: Connection, now: float) -> None:
    expired = select(receipts.c.digest).where(receipts.c.expires_at <= now).limit(2 * SHARE)
    connection.execute(
        delete(receipts).where(receipts.c.digest.in_(expired.with_for_update(skip_locked=True)))
    )


def _change(connection: Connection, which: ColumnElement[bool], values: dict[str, Any]) -> list[int]:
    ids = list(connection.scalars(select(m.id).where(which).limit(SHARE).with_for_update(skip_locked=True)))
    if ids:
        connection.execute(update(messages).where(m.id.in_(ids)).values(values))
    return ids
