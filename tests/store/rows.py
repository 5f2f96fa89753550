"""Messages put straight into a store, in the states in which the daemon leaves them."""

from sqlalchemy import insert, select, update

from tcstream.config.settings import TeamSettings
from tcstream.store import search, teams
from tcstream.store.arrivals import add_messages
from tcstream.store.schema import bodies, labels, messages, texts

NOW = 1_800_000_000.0
BILLING, RETURNS, WORKSHOP = 1, 2, 3

HELD = {"state": "held", "action": "hold", "reason": "unsure", "question": "review", "deadline": NOW + 3600}
ROUTED = {
    "state": "delivered",
    "action": "route",
    "reason": "model",
    "team_id": BILLING,
    "decided_team": BILLING,
    "confidence": 0.97,
    "verdict": {"ranking": [[BILLING, 0.97], [RETURNS, 0.02]]},
    "delivered_at": NOW,
    "destination": "billing@example.com",
    "reply": "250 OK",
}
CHECK = ROUTED | {"question": "check"}
FAILED = ROUTED | {"state": "failed", "reply": "550 No such user", "delivered_at": None}


def add_teams(connection):
    names = ("Billing", "Returns", "Workshop")
    teams.apply(connection, {name: TeamSettings(address=f"{name.lower()}@example.com") for name in names})
    return teams.roster(connection)


def add(
    connection, kind, subject="Hello", text="A question.", raw=b"Subject: Hello\r\n\r\nA question.", **values
):
    written = {
        "sender": values.pop("sender", "ann@example.org"),
        "message_id": values.pop("message_id", None),
    }
    [id] = add_messages(
        connection, [{"received_at": NOW, "decided_at": NOW, "source": "smtp"} | kind | values]
    )
    connection.execute(insert(texts).values(id=id, subject=subject, text=text, **written))
    search.index(connection, [id])
    if raw:
        connection.execute(insert(bodies).values(id=id, raw=raw))
    return id


def change(connection, id, **values):
    connection.execute(update(messages).where(messages.c.id == id).values(values))


def row(connection, id):
    """With the source of its current label."""
    query = select(messages, labels.c.source.label("label_source"))
    query = query.outerjoin(labels, labels.c.serial == messages.c.label_serial)
    return connection.execute(query.where(messages.c.id == id)).one()
