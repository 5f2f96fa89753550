"""People's labels. They form a log, and each message points at its current one."""

from collections.abc import Mapping

from sqlalchemy import ColumnElement, Connection, bindparam, func, insert, select, update

from tcstream.learn.auto.records import LabelSource
from tcstream.store.database import take_turn
from tcstream.store.schema import labels, messages


def give(
    connection: Connection, teams: Mapping[int, int | None], source: LabelSource, author: str, now: float
) -> None:
    """Labels each message with its team. None withdraws a message's label."""
    rows = [
        {"message": id, "team_id": team, "source": source, "author": author, "at": now}
        for id, team in teams.items()
    ]
    _append(connection, rows)


def undo(connection: Connection, which: ColumnElement[bool]) -> list[int]:
    """Takes back the labels that match, and returns their messages, each now with the label that it had before."""
    take_turn(connection, "labels")
    struck = connection.execute(
        update(labels).where(which, ~labels.c.undone).values(undone=True).returning(labels.c.message)
    )
    ids = sorted(set(struck.scalars()))
    for id in ids:
        history = connection.execute(
            select(labels).where(labels.c.message == id).order_by(labels.c.serial.desc())
        ).all()
        if not history[0].undone:
            continue
        # The earlier label moves to the end of the log, where other nodes will see it.
        earlier = next((row for row in history if not row.undone), None)
        row = earlier._asdict() if earlier else history[0]._asdict() | {"team_id": None}
        connection.execute(update(labels).where(labels.c.serial == row.pop("serial")).values(undone=True))
        _append(connection, [row | {"undone": False}])
    return ids


def last_serial(connection: Connection) -> int:
    return connection.scalar(select(func.max(labels.c.serial))) or 0


def _append(connection: Connection, rows: list[dict[str, object]]) -> None:
    if not rows:
        return
    take_turn(connection, "labels")  # so that serials become visible in order
    added = connection.execute(
        insert(labels).returning(labels.c.serial, labels.c.message, labels.c.team_id), rows
    )
    connection.execute(
        update(messages).where(messages.c.id == bindparam("message")),
        [{"message": id, "label_serial": serial, "label_team": team} for serial, id, team in added],
    )
