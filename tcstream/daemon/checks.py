"""Tests of everything that a daemon would depend on. Each returns what it found, or raises what is wrong."""

import asyncio
import time
from collections.abc import Callable, Iterator
from functools import partial

from pydantic import SecretStr
from sqlalchemy import Connection

from tcstream.config.oidc import OidcSettings
from tcstream.config.settings import Config
from tcstream.connectors.base import Connector, Deferred, Finding, OutboundMessage, Refused, Transport
from tcstream.connectors.build import build_connectors
from tcstream.connectors.webhook import Webhook
from tcstream.errors import UserError
from tcstream.learn.encoders import EncoderUnavailable, load_encoder
from tcstream.mail.compose import compose
from tcstream.mail.stamp import stamp
from tcstream.routing.teams import FALLBACK
from tcstream.services.connectors import states_if_stored
from tcstream.services.model import UnreadableModel
from tcstream.services.model_manager import stored_model
from tcstream.services.stores import existing_or_empty
from tcstream.services.teams import summarise
from tcstream.store import cluster_state, teams
from tcstream.store.errors import NoStore


def run_checks(config: Config, *, probe: bool) -> Iterator[tuple[str, Finding]]:
    """Each check's name, with its finding."""
    slugs: dict[str, str] = {}
    yield "config", _config(config)
    yield "store", _guarded(partial(_store, config, slugs))
    with asyncio.Runner() as runner, states_if_stored(config.store) as state_of:
        connectors = {each.name: each for each in build_connectors(lambda: config, "check", None, state_of)}
        try:
            for name, connector in connectors.items():
                yield name, runner.run(connector.check())
            if oidc := config.oidc:
                yield "oidc", _guarded(lambda: runner.run(_oidc(oidc)))
            yield "encoder", _guarded(partial(_encoder, config))
            for number, url in enumerate(config.notifications.webhooks if config.notifications else (), 1):
                yield f"webhook {number}", _guarded(partial(_webhook, url, probe))
            for name, places in _places(config, slugs).items() if probe else ():
                yield from runner.run(_probe_all(config, connectors[name], places))
        finally:
            for connector in connectors.values():
                runner.run(connector.close())


def _guarded(check: Callable[[], Finding]) -> Finding:
    try:
        return check()
    except (UserError, OSError) as error:
        return Finding("failed", str(error))


async def _oidc(settings: OidcSettings) -> Finding:
    from tcstream.web.oidc import OidcProvider  # Authlib is slow to load

    await OidcProvider(settings).discover()
    return Finding("ok", f"{settings.issuer} is a provider; only a sign-in can test the client and the claim")


def _config(config: Config) -> Finding:
    found = f"{len(config.teams)} teams and {len(config.rules)} rules, in {config.routing.mode} mode"
    return Finding("ok" if config.teams else "warning", found)


def _model(connection: Connection) -> Finding:
    if not (id := cluster_state.read(connection).model):
        return Finding("warning", "no model yet, so all mail would be held")
    try:
        stored_model(connection, id)
    except UnreadableModel:
        cause = "is damaged or from another release, so mail would wait for a new one"
        return Finding("warning", f"model version {id}, which {cause}")
    return Finding("ok", f"model version {id}")


def _store(config: Config, slugs: dict[str, str]) -> Finding:
    missing: list[NoStore] = []
    with existing_or_empty(config.store, missing.append) as store:
        with store.reading() as connection:
            model = _model(connection)
        with store.dry_run() as connection:
            teams.save(connection, changes := teams.changes(connection, config.teams))
            slugs.update((team.name, team.slug) for team in teams.roster(connection).active)
        free = store.free_bytes()
    if not missing and free is not None and free < config.store.min_free_mb * 2**20:
        return Finding("failed", "free disk space is under store.min_free_mb, so mail would be deferred")
    found = f"{store}, with {model.detail}"
    if missing:
        found = str(missing[0]).removesuffix(".")
    if changes:
        found += f"; this config would make {len(changes)} changes: {summarise(changes)}"
    if any(change.removes for change in changes):
        found += ". Merges and retirements wait for `tcstream teams apply`"
    return Finding(model.outcome, found)


def _encoder(config: Config) -> Finding:
    try:
        load_encoder(config.model.encoder, download=False)
    except EncoderUnavailable as error:
        return Finding("warning", f"{error}. Until then, words alone are read")
    return Finding("ok", config.model.encoder or "none: words alone")


def _webhook(url: SecretStr, probe: bool) -> Finding:
    webhook = Webhook(url)
    if not probe:
        return Finding("ok", f"the URL is one for {webhook.service}; --probe would send it a test")
    webhook.send("tcstream probe", "`tcstream check --probe` sent this to test the way here.")
    return Finding("ok", f"the {webhook.service} webhook took a test notification")


def _places(config: Config, slugs: dict[str, str]) -> dict[str, dict[str, str]]:
    """By connector, each place that mail is forwarded to, with the slug of a team that has it."""
    if not config.forwards:
        return {}
    places = {"relay": dict.fromkeys([config.routing.fallback, *config.routing.fallbacks.values()], FALLBACK)}
    for name, team in config.teams.items():
        if place := team.stream or team.address:
            connector = "redis" if team.stream else "relay"
            places.setdefault(connector, {}).setdefault(place, slugs.get(name, FALLBACK))
    return places


async def _probe_all(
    config: Config, connector: Connector, places: dict[str, str]
) -> list[tuple[str, Finding]]:
    """Uses all the transports at once, as Postfix takes a second to verify each new address."""
    findings: dict[str, Finding] = {}
    waiting = iter(places.items())

    async def probe_by(transport: Transport) -> None:
        for place, slug in waiting:
            try:
                findings[place] = Finding("ok", await transport.send(_probe(config, place, slug)))
            except (Deferred, Refused) as error:
                findings[place] = Finding("failed", str(error))
        await transport.close()

    await asyncio.gather(*map(probe_by, connector.transports()))
    return [(f"probe {place}", findings[place]) for place in places]


def _probe(config: Config, place: str, slug: str) -> OutboundMessage:
    """Its return tag is not signed, so a later bounce goes to the fallback address, for a person to see."""
    sender, id = config.relay.sender or config.routing.fallback, f"probe-{time.time_ns():x}"
    text = "`tcstream check --probe` sent this to test the way here. You can delete it."
    headers = [("X-Tcstream-Id", id), ("X-Tcstream-Team", slug), ("X-Tcstream-Reason", "probe")]
    data = stamp(compose("tcstream probe", text, sender, place), headers)
    return OutboundMessage(id, sender, place, slug, "probe", data, return_tag="probe")
