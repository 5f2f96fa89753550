"""What operators do to a message. Each call locks the message's row, so two operators never deliver it twice."""

from typing import Any, Literal

from sqlalchemy import Connection, Row, exists, select, update

from tcstream.errors import UserError
from tcstream.learn.auto.records import LabelSource
from tcstream.store import labels, trail
from tcstream.store.database import take_turn
from tcstream.store.schema import State, bodies, messages
from tcstream.store.schema import labels as label_log

UNDO_SECONDS = 5.0

ANSWERED = {"question": None, "question_expires": None, "reviewer": None, "reviewer_until": None}

Outcome = Literal["delivering", "learnt", "unchanged"]


class Conflict(UserError):
    """The message is in no state for this."""


def answer(
    connection: Connection, id: int, team: int, author: str, now: float, *, source: LabelSource | None = None
) -> Outcome:
    """Labels a message, and sends it on if it still waits. Without a source, it answers the open question."""
    message = _lock(connection, id)
    waiting = _waiting(message, now) or message.state == State.FAILED
    changed = message.label_team != team
    if changed and message.reason != "automatic":
        asked = message.question or ("review" if waiting else "correction")
        labels.give(connection, {id: team}, source or asked, author, now)
    _set(connection, id, ANSWERED)
    if waiting and (changed or message.state != State.OUTGOING):
        _send(connection, message, team, now, wait=UNDO_SECONDS)
        return "delivering"
    return "learnt" if changed and message.reason != "automatic" else "unchanged"


def send_again(connection: Connection, id: int, team: int | None, author: str, now: float) -> None:
    """Delivers a failed or delivered message to a team, or with None to the fallback address. Teaches nothing."""
    message = _lock(connection, id)
    if not connection.scalar(select(exists().where(bodies.c.id == id))):
        raise Conflict("the original is not in the store: it was imported, or it has expired")
    if message.state == State.RECORDED:
        raise Conflict("it arrived in copy mode, which sends nothing")
    if message.node and message.due_at > now:
        raise Conflict("it is being delivered right now; try again in a moment")
    if message.state == State.DELIVERED:
        trail.note(
            connection, [id], message.delivered_at, "delivered", f"{message.destination}: {message.reply}"
        )
    trail.note(connection, [id], now, "sent again", actor=author)
    _send(connection, message, team, now, wait=0)


def discard(connection: Connection, id: int, author: str, now: float) -> None:
    """Sets spam aside, undelivered. If it has already gone out, this only closes its question."""
    message = _lock(connection, id)
    values: dict[str, Any] = dict(ANSWERED)
    if _waiting(message, now) or message.state == State.FAILED:
        values |= {"state": State.DISCARDED, "due_at": None, "undo_until": now + UNDO_SECONDS}
        values |= {"team_id": None, "waits_for": None}
    elif message.question is None and message.state != State.DISCARDED:
        raise Conflict(f"it is {message.state} and nothing is asked about it, so there is nothing to discard")
    if message.label_team is not None:
        labels.give(connection, {id: None}, "review", author, now)
    trail.note(connection, [id], now, "discarded", actor=author)
    _set(connection, id, values)


def undo(connection: Connection, id: int, author: str, now: float) -> Literal["held", "unlabelled"]:
    """Takes back an answer or a discard. Once the mail has gone out, only the author's label can be taken back."""
    message = _lock(connection, id)
    recalled = message.state == State.DISCARDED or (
        message.state == State.OUTGOING and _waiting(message, now)
    )
    own = (label_log.c.serial == message.label_serial) & (label_log.c.author == author)
    withdrawn = labels.undo(connection, own & label_log.c.team_id.is_not(None))
    if (
        not recalled
        and not withdrawn
        and (message.question or message.label_team or not _discarded(connection, id))
    ):
        raise Conflict("there is no answer of yours to undo")
    trail.note(connection, [id], now, "undone", actor=author)
    if recalled:
        # Past its deadline it would leave for the fallback before it could be answered again.
        deadline = message.deadline and max(message.deadline, now + 60)
        values = {"state": State.HELD, "due_at": deadline, "team_id": None, "undo_until": None}
        _set(connection, id, values | {"question": "review"})
        return "held"
    spot_check = message.verdict and message.verdict["checked"]
    if (spot_check or message.action == "hold") and _lock(connection, id).label_team is None:
        _set(
            connection,
            id,
            {"question": "check" if spot_check else "review", "question_expires": now + 86_400},
        )
    return "unlabelled"


def _lock(connection: Connection, id: int) -> Row[Any]:
    take_turn(connection, "labels")  # always before the row's lock, or two answers could deadlock
    message = connection.execute(select(messages).where(messages.c.id == id).with_for_update()).one_or_none()
    if message is None:
        raise Conflict("it has been erased")
    if message.state == State.RECEIVED:
        raise Conflict("it has not been read yet; try again in a moment")
    return message


def _waiting(message: Row[Any], now: float) -> bool:
    if message.state == State.OUTGOING:
        return bool(message.node is None and message.undo_until and message.undo_until > now)
    return message.state in (State.HELD, State.DISCARDED)


def _discarded(connection: Connection, id: int) -> bool:
    return trail.last_kind(connection, id) == "discarded"


def _send(connection: Connection, message: Row[Any], team: int | None, now: float, wait: float) -> None:
    values = {"state": State.OUTGOING, "team_id": team, "cause": "review", "due_at": now + wait}
    fresh = {"undo_until": now + wait, "diverted": False, "attempts": 0, "node": None, "waits_for": None}
    _set(connection, message.id, values | fresh)


def _set(connection: Connection, id: int, values: dict[str, Any]) -> None:
    connection.execute(update(messages).where(messages.c.id == id).values(values))
