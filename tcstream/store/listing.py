"""Finds messages, newest first, in a time that does not grow with the store.

Each filter has an index that yields ids in order. A batch of ids from one index is checked against all the
filters, and the next batch starts below it, from whichever index has been covering ground fastest. So the
rarest filter sets the pace. Where only their combination is rare, the page ends early, with a cursor.
"""

import math
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, func, select, true

from tcstream.store import search
from tcstream.store.schema import State, bodies, events, labels, messages, texts

PAGE_SECONDS = 0.03
LAST_ID = 2**63 - 1
_BATCH = 55  # a page of the default size, and a few to spare
_SURE_TURNS = 1  # beyond one for each index, however busy the machine is
_DISORDER = 1000  # ids follow arrival times only roughly, when nodes' clocks differ

Source = Callable[[int, int, int], Sequence[int]]  # from `first` to `below`, the `count` highest ids

_JOINED = messages.outerjoin(texts, texts.c.id == messages.c.id)
_OPENING = func.substr(texts.c.text, 1, 120).label("opening")
_SUMMARY = select(messages, *texts.c["sender", "subject", "message_id"], _OPENING).select_from(_JOINED)


@dataclass(frozen=True, slots=True)
class Filter:
    query: str = ""
    state: State | None = None
    team: int | None = None  # its label, or else where it was sent
    since: float | None = None
    until: float | None = None
    message_id: str = ""
    id: int | None = None


def page(
    connection: Connection, by: Filter, limit: int, below: int = LAST_ID
) -> tuple[list[int], int | None]:
    """The ids that match, and the `below` of the next page, if there may be one."""
    stop_at = time.perf_counter() + PAGE_SECONDS
    first, last = _id_range(connection, by)
    below = min(below, last + 1)
    matching = select(messages.c.id).select_from(_JOINED).where(*_conditions(by))
    sources = _sources(connection, by)
    paces = [math.inf] * len(sources)  # ids a second, at each one's last turn
    found: list[int] = []
    turns = 0
    while (turns := turns + 1) <= len(sources) + _SURE_TURNS or time.perf_counter() < stop_at:
        began, best = time.perf_counter(), paces.index(max(paces))
        # The index of words is quick to read in order, and slow to ask about one message.
        asks = by.query and best > 0
        size = _BATCH if asks else limit + 1 if turns == 1 else 8 * _BATCH
        batch = sources[best](first, below, size)
        ids = connection.scalars(matching.where(messages.c.id.in_(batch))).all()
        if ids and asks:
            ids = search.among(connection, by.query, ids)
        found += sorted(ids, reverse=True)
        if len(found) > limit:
            return found[:limit], found[limit - 1]
        if len(batch) < size:
            return found, None
        paces[best] = (below - batch[-1]) / (time.perf_counter() - began)
        below = batch[-1]
    return found, below


def summaries(connection: Connection, ids: Sequence[int]) -> list[Row[Any]]:
    """In the order of the ids, without any that have been erased."""
    rows = {row.id: row for row in connection.execute(_SUMMARY.where(messages.c.id.in_(ids)))}
    return [rows[id] for id in ids if id in rows]


def with_message_id(connection: Connection, message_id: str, limit: int) -> Sequence[int]:
    return connection.scalars(select(texts.c.id).where(texts.c.message_id == message_id).limit(limit)).all()


def arrival_times(connection: Connection, ids: Collection[int]) -> dict[int, float]:
    query = select(messages.c.id, messages.c.received_at).where(messages.c.id.in_(ids))
    return dict(connection.execute(query).all())


def arrival_near(connection: Connection, id: int) -> float | None:
    query = select(messages.c.received_at).where(messages.c.id >= id).order_by(messages.c.id).limit(1)
    return connection.scalars(query).first()


def original(connection: Connection, id: int) -> bytes | None:
    return connection.scalars(select(bodies.c.raw).where(bodies.c.id == id)).first()


def text(connection: Connection, id: int) -> str:
    return connection.scalar(select(texts.c.text).where(texts.c.id == id)) or ""


def history(connection: Connection, id: int) -> tuple[Sequence[Row[Any]], Sequence[Row[Any]]]:
    """A message's latest events and labels, newest first."""
    noted = select(events).where(events.c.message == id).order_by(events.c.id.desc())
    given = select(labels).where(labels.c.message == id).order_by(labels.c.serial.desc())
    return connection.execute(noted.limit(200)).all(), connection.execute(given.limit(200)).all()


def _conditions(by: Filter) -> list[ColumnElement[bool]]:
    return [
        *search.conditions(by.query),
        messages.c.state == by.state if by.state else true(),
        func.coalesce(messages.c.label_team, messages.c.team_id) == by.team if by.team else true(),
        true() if by.since is None else messages.c.received_at >= by.since,
        true() if by.until is None else messages.c.received_at < by.until,
        texts.c.message_id == by.message_id if by.message_id else true(),
    ]


def _sources(connection: Connection, by: Filter) -> list[Source]:
    """One for each filter, with the words' first."""
    ids, filters = select(messages.c.id), []
    if by.message_id:
        filters.append([select(texts.c.id).where(texts.c.message_id == by.message_id)])
    if by.state:
        filters.append([ids.where(messages.c.state == by.state)])
    if by.team:
        filters.append([ids.where(column == by.team) for column in messages.c["label_team", "team_id"]])
    sources: list[Source] = [partial(search.newest, connection, by.query)] if by.query else []
    sources += [partial(_newest, connection, queries) for queries in filters]
    return sources or [partial(_newest, connection, [ids])]


def _newest(
    connection: Connection, queries: list[Select[int]], first: int, below: int, count: int
) -> list[int]:
    ids: set[int] = set()
    for query in queries:
        id = query.selected_columns[0]
        ids.update(connection.scalars(query.where(id >= first, id < below).order_by(id.desc()).limit(count)))
    return sorted(ids, reverse=True)[:count]


def _id_range(connection: Connection, by: Filter) -> tuple[int, int]:
    """The lowest and highest id that can be in the period."""
    at, id = messages.c.received_at, messages.c.id
    first, last = by.id or 0, by.id or connection.scalar(select(func.max(id))) or 0
    if by.since is not None:
        earliest = select(id).where(at >= by.since).order_by(at, id).limit(_DISORDER).subquery()
        first = max(first, connection.scalar(select(func.min(earliest.c.id))) or LAST_ID)
    if by.until is not None:
        latest = select(id).where(at < by.until).order_by(at.desc(), id.desc()).limit(_DISORDER).subquery()
        last = min(last, connection.scalar(select(func.max(latest.c.id))) or 0)
    return first, last
