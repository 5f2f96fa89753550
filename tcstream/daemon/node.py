"""One running tcstream: its parts, and the wires between them."""

import asyncio
import secrets
import socket
from collections.abc import Sequence

from prometheus_client import generate_latest

from tcstream.config.settings import Config
from tcstream.daemon.gauges import Gauges
from tcstream.daemon.metrics import Metrics
from tcstream.daemon.reports import Step
from tcstream.daemon.upkeep import Upkeep
from tcstream.daemon.workers import Workers
from tcstream.delivery.courier import Courier
from tcstream.delivery.parcel import Link
from tcstream.delivery.relay import RelayLink
from tcstream.delivery.stream import StreamLink
from tcstream.intake.door import Door
from tcstream.intake.gate import Gate
from tcstream.intake.stream import StreamIntake, connect
from tcstream.learn.auto.records import Status
from tcstream.routing.modes import Mode
from tcstream.routing.teams import Roster
from tcstream.store import census
from tcstream.store.arrivals import Arrival, Receipt
from tcstream.store.database import Store
from tcstream.store.view import View
from tcstream.store.writer import Writer
from tcstream.web.services import Opinion

STREAM_LINKS = 4


class Node:
    """Also the `Services` of the desk."""

    def __init__(self, config: Config, store: Store) -> None:
        self.config, self.store = config, store
        self.name = f"{socket.gethostname()}-{secrets.token_hex(3)}"
        self.meters = Metrics()
        self.meters.registry.register(Gauges(self))
        with store.reading() as connection:
            self.view = View(connection)
            last_received, last_delivered = census.last_mail(connection)
        self.meters.last_received.set(last_received or 0)
        self.meters.last_delivered.set(last_delivered or 0)
        self.meters.add_teams(self.roster)
        self._loop = asyncio.get_running_loop()
        self.writer = Writer(store)
        self.upkeep = Upkeep(store, self.view, self.name)
        self.gate = Gate(self.writer, self._stored, lambda cause: self.meters.refused.labels(cause).inc())
        self.door = Door(lambda: self.config.smtp, self.gate, store.path and store.path.parent)
        self.workers = Workers(lambda: self.config, self.name, self.meters, self._stepped)
        relay = [RelayLink(config.relay, config.smtp.hostname) for _ in range(config.relay.connections)]
        self.couriers = [self._courier(relay, streams=False)]
        self.stream = None
        if config.redis:
            self.stream = StreamIntake(config.redis, lambda: self.config.smtp, self.gate, self.name)
            links = [StreamLink(connect(config.redis)) for _ in range(STREAM_LINKS)]
            self.couriers.append(self._courier(links, streams=True))

    @property
    def roster(self) -> Roster:
        return self.view.roster

    @property
    def mode(self) -> Mode:
        return Mode(self.config.routing, self.view.switches.stopped)

    @property
    def status(self) -> Status | None:
        return self.workers.learning.status if self.workers.learning else None

    async def classify(self, raw: bytes) -> Opinion:
        opinion: Opinion = await self.workers.ask("classify", raw)
        return opinion

    async def opinion(self, id: int) -> Opinion:
        opinion: Opinion = await self.workers.ask("opinion", id)
        return opinion

    async def similarity(self, id: int, others: Sequence[int]) -> list[float]:
        return list(await self.workers.ask("similarity", id, list(others)))

    def not_ready(self) -> str | None:
        if not self.upkeep.store_up:
            return "the store is failing"
        return self.gate.closed_because or (None if self.workers.sorting else "the model is being loaded")

    def metrics(self) -> bytes:
        return generate_latest(self.meters.registry)

    def changed(self) -> None:
        for wake in (self.workers.wake, *(courier.wake for courier in self.couriers)):
            self._loop.call_soon_threadsafe(wake.set)

    def _courier(self, links: Sequence[Link], *, streams: bool) -> Courier:
        return Courier(
            links,
            self.writer,
            self.view,
            lambda: self.config,
            self.name,
            self.meters.attempted,
            streams=streams,
        )

    def _stored(self, arrivals: Sequence[Arrival], receipts: Sequence[Receipt], seconds: float) -> None:
        self.workers.wake.set()
        self.meters.stored(arrivals, receipts, seconds)

    def _stepped(self, step: Step) -> None:
        if step.decided:
            for courier in self.couriers:
                courier.wake.set()
        self.meters.stepped(step)
        if step.learning and self.upkeep.leading:  # every node sees every label
            for source, count in step.learning.labels.items():
                self.meters.labels.labels(source).inc(count)
