"""Removes a person's mail, and every trace of it."""

from collections.abc import Sequence

from sqlalchemy import Connection, Row, delete, func, insert, select

from tcstream.store import models, retention
from tcstream.store.database import Store
from tcstream.store.history import tombstone
from tcstream.store.schema import messages, receipts, texts

m = messages.c


def from_address(connection: Connection, address: str) -> Sequence[int]:
    """By the From header or the envelope."""
    address = address.strip("<> ").lower()
    theirs = (texts.c.sender == address) | (func.lower(m.mail_from) == address)
    return connection.scalars(select(m.id).outerjoin(texts, texts.c.id == m.id).where(theirs)).all()


def describe(connection: Connection, ids: Sequence[int]) -> list[Row[int, float, str, str]]:
    """Id, arrival, state and subject."""
    query = select(m.id, m.received_at, m.state, func.coalesce(texts.c.subject, "").label("subject"))
    query = query.outerjoin(texts, texts.c.id == m.id).order_by(m.id)
    return [row for share in _shares(ids) for row in connection.execute(query.where(m.id.in_(share)))]


def erase(store: Store, ids: Sequence[int], *, for_good: bool = True) -> None:
    """Every model version goes too, as each holds words and vectors of the mail that it was trained on.

    `for_good` keeps later imports from storing these messages again.
    """
    with store.writing() as connection:
        for share in _shares(ids):
            # Locked first, so that no worker adds a text or a vector after they have been deleted.
            connection.execute(select(m.id).where(m.id.in_(share)).order_by(m.id).with_for_update())
            if for_good:
                _leave_tombstones(connection, share)
            retention.remove(connection, share)
        models.forget_all(connection)


def scrub(store: Store) -> bool:
    """Rewrites the store's files, where deleted rows linger. False if a reader kept SQLite's log in use."""
    if not store.path:
        with store.outside_transaction() as connection:
            connection.exec_driver_sql(
                "VACUUM (FULL, ANALYZE) messages, bodies, texts, vectors, events, model_parts"
            )
            connection.exec_driver_sql("VACUUM FULL pg_statistic")  # it quotes sample values
        return True
    with store.outside_transaction() as connection:
        connection.exec_driver_sql("INSERT INTO search (search) VALUES ('rebuild')")
        connection.exec_driver_sql("VACUUM")
        busy, _, _ = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()
    return not busy


def _leave_tombstones(connection: Connection, ids: Sequence[int]) -> None:
    words = connection.execute(select(texts.c.subject, texts.c.text).where(texts.c.id.in_(ids)))
    if digests := {tombstone(subject, text) for subject, text in words}:
        connection.execute(delete(receipts).where(receipts.c.digest.in_(digests)))
        connection.execute(insert(receipts), [{"digest": digest, "message": 0} for digest in digests])


def _shares(ids: Sequence[int]) -> list[Sequence[int]]:
    return [ids[start : start + retention.SHARE] for start in range(0, len(ids), retention.SHARE)]
