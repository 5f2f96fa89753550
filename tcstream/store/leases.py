"""Lets one node at a time work on a message. A lease that is not renewed runs out, and another node takes over."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, Row, Select, bindparam, select, update

from tcstream.store.schema import State, bodies, messages

LEASE_SECONDS = 30.0

THESE = messages.c.id.in_(bindparam("ids", expanding=True))
LEASE = (
    update(messages)
    .where(THESE)
    .values(node=bindparam("holder"), due_at=bindparam("until"), attempts=messages.c.attempts + 1)
)
RAW = select(bodies.c.id, bodies.c.raw).where(bodies.c.id.in_(bindparam("ids", expanding=True)))


def due(state: State, *columns: Any) -> Select[*tuple[Any, ...]]:
    """The next rows to work on, less any that another node is claiming at this moment."""
    return (
        select(messages.c.id, messages.c.size, messages.c.attempts, *columns)
        .where(messages.c.state == state.value, messages.c.due_at <= bindparam("now"))
        .order_by(messages.c.due_at, messages.c.id)
        .limit(bindparam("limit"))
        .with_for_update(skip_locked=True)
    )


def within(rows: list[Row[*tuple[Any, ...]]], budget: int) -> list[Row[*tuple[Any, ...]]]:
    """The first rows, up to and including the one that uses up a budget of bytes."""
    for count, row in enumerate(rows):
        if budget <= 0:
            return rows[:count]
        budget -= row.size
    return rows


def take(connection: Connection, ids: list[int], node: str, now: float) -> dict[int, bytes]:
    """Leases the messages, counts an attempt on each, and returns their bytes."""
    if not ids:
        return {}
    connection.execute(LEASE, {"ids": ids, "holder": node, "until": now + LEASE_SECONDS})
    return dict(connection.execute(RAW, {"ids": ids}).all())


def renew(connection: Connection, ids: Collection[int], node: str, now: float) -> None:
    renewal = update(messages).where(THESE, messages.c.node == node).values(due_at=now + LEASE_SECONDS)
    connection.execute(renewal, {"ids": list(ids)})


def release(connection: Connection, node: str | None, *states: State, refund: bool = False) -> None:
    """Gives up a node's leases, or with None everyone's. With `refund`, their attempts do not count."""
    holder = messages.c.node.is_not(None) if node is None else messages.c.node == node
    free = update(messages).values(node=None, due_at=0, attempts=messages.c.attempts - int(refund))
    connection.execute(free.where(messages.c.state.in_(states), holder))
