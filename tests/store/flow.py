"""Moves messages through the store as the workers do, with no daemon."""

from sqlalchemy import select

from tcstream.config.settings import RoutingSettings, TeamSettings
from tcstream.mail.read import read_mail
from tcstream.routing.decision import Decision
from tcstream.routing.modes import Mode
from tcstream.store import arrivals, inbox, outbox, teams
from tcstream.store.schema import State, messages
from tests.harness import CUSTOMER, FALLBACK, INTAKE

LIVE = Mode(RoutingSettings(fallback=FALLBACK, hold="100s"), stopped=False)
UNSURE = Decision("hold", "unsure")
NOW = 1000.0


def configure(store, *names, **formerly):
    configured = {
        name: TeamSettings(address="t@example.com", formerly=formerly.get(name, [])) for name in names
    }
    with store.writing() as connection:
        teams.apply(connection, configured)
        return teams.roster(connection)


def arrive(store, raw, now=NOW, sender=CUSTOMER, to=(INTAKE,), keys=()):
    with store.writing() as connection:
        return arrivals.accept(connection, [arrivals.Arrival("smtp", sender, to, raw, keys)], now)[0]


def decided(store, raw, decision=UNSURE, now=NOW, mode=LIVE):
    id = arrive(store, raw, now).id
    with store.writing() as connection:
        inbox.claim(connection, "node", now)
        inbox.record(connection, inbox.prepare([(id, read_mail(raw), decision)], mode, None, now), "node")
    return id


def claim_outgoing(store, node="node", now=NOW, **limits):
    limits = {
        "stream_teams": frozenset(),
        "streams": False,
        "limit": 80,
        "budget": 2**20,
        "busy": (),
    } | limits
    with store.writing() as connection:
        return outbox.claim(connection, node, now, **limits)


def delivered(store, raw, team=None, now=NOW):
    id = decided(store, raw, Decision("route", "rule", team), now)
    claim_outgoing(store, now=now)
    with store.writing() as connection:
        outbox.settle(
            connection, [outbox.Attempt(id, State.DELIVERED, now, "t@example.com", "250", False)], "node"
        )
    return id


def row(store, id):
    with store.reading() as connection:
        return connection.execute(select(messages).where(messages.c.id == id)).first()
