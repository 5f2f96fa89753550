"""Keeps a learner in step with the store: its teams, its model version and everyone's labels."""

import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import structlog
from sqlalchemy import Connection

from tcstream.config.settings import Config
from tcstream.domain.learning import Goal, Learning, Status
from tcstream.learn.encoders import EncoderPool, EncoderUnavailable
from tcstream.services.learner import Learner
from tcstream.services.model import Model, UnreadableModel
from tcstream.services.records import load_records
from tcstream.store import examples, labels, models
from tcstream.store.database import Store
from tcstream.store.view import View

RECALL = 3000  # how many of the records that a model has not seen are shown to its learner

log = structlog.get_logger()


@dataclass(frozen=True)
class Basis:
    """What a learner is built from. When any of it changes, another is built."""

    goal: Goal
    model: int | None
    erasures: int


@dataclass
class Built:
    """A learner, and how far it has followed the store."""

    basis: Basis
    learner: Learner
    version: models.ModelVersion | None  # None if there is no model, or it cannot be used here
    unreadable: bool = False  # the stored model is damaged, or has an earlier release's format
    last_label: int = 0  # the newest that the learner has been shown
    last_document: int = 0
    last_rejected: int = 0  # the newest rejected version that its trigger knows of


class ModelManager:
    """Holds the learner for the store's running model, and shows it each label as it comes."""

    def __init__(self, store: Store, view: View, config: Config) -> None:
        self.config = config
        self._store, self._view, self._key = store, view, view.state.hash_key
        self._encoders = EncoderPool(config.model.encoder, download=False, say=log.warning)
        self._builder = ThreadPoolExecutor(1)
        self._next: Future[Built] | None = None
        self._alarms: tuple[bool, list[str]] = (False, [])  # as last logged
        self._new_labels: Counter[str] = Counter()
        self._built = self._build(self._basis())
        self._counted = self._built.last_label

    @property
    def learner(self) -> Learner:
        return self._built.learner

    @property
    def model(self) -> int | None:
        return self._built.version.id if self._built.version else None

    def follow(self, connection: Connection) -> None:
        """Takes in new labels. A new learner is built in the background, so mail flows on meanwhile."""
        self._view.refresh(connection)
        if self._next and self._next.done():
            finished, self._next = self._next, None
            built = finished.result()
            self._catch_up(connection, built, documents=True)
            if built.version and built.version.id != self.model:
                log.info("a model version is now running", version=built.version.id)
            self._built = built
        if self._next is None and (basis := self._basis()) != self._built.basis:
            self._next = self._builder.submit(self._build, basis)
        self._catch_up(connection, self._built, documents=False)
        if (last_label := self._built.last_label) > self._counted:
            self._new_labels.update(examples.count_labels(connection, self._counted, last_label))
            self._counted = last_label
        if (rejected := models.last_rejected(connection)) > self._built.last_rejected:
            self._built.last_rejected = rejected
            self.learner.trigger.reset()

    def report(self) -> Learning:
        version = self._built.version
        new_labels, self._new_labels = self._new_labels, Counter()
        trained_at = version.created_at if version else None
        self._log_alarms(status := self.learner.status())
        return Learning(status, self._built.basis.model, trained_at, self._due(), new_labels)

    def _log_alarms(self, status: Status) -> None:
        suspended = (id for id, each in status.teams.items() if each.state == "suspended")
        names = [team.name for id in suspended if (team := self._view.roster.get(id))]
        if (alarms := (status.drifting, names)) != self._alarms:
            self._alarms = alarms
            if any(alarms):
                log.warning(
                    "the model is wrong more often than it expected", drift=status.drifting, suspended=names
                )
            else:
                log.info("the model is as often right as it expects again")

    def _due(self) -> bool:
        built, state = self._built, self._view.state
        if self._next or (state.pinned and not built.unreadable):
            return False
        age = time.time() - built.version.created_at if built.version else 0
        return self.learner.wants_training(
            rebuild=state.rebuilds != state.rebuilt or (bool(built.basis.model) and not built.version),
            overdue=age > self.config.model.retrain_after,
        )

    def _basis(self) -> Basis:
        state = self._view.state
        return Basis(
            self._view.roster.goal(self.config.routing.target_precision), state.model, state.erasures
        )

    def _build(self, basis: Basis) -> Built:
        with self._store.reading() as connection:
            built = self._start(connection, basis)
            built.last_rejected = models.last_rejected(connection)
            if built.version is None:
                # The newest labels of an import may all be one team's, which would not be enough to train on.
                built.last_label = labels.last_serial(connection)
                sample = examples.for_training(connection, RECALL, 0)
                load_records(connection, sample, built.learner.observe)
            self._catch_up(connection, built, documents=True)
        return built

    def _start(self, connection: Connection, basis: Basis) -> Built:
        unreadable = False
        try:
            if basis.model and (model := stored_model(connection, basis.model)):
                learner = Learner(basis.goal, self._encoders, model, self._key)
                version = models.version(connection, basis.model)
                return Built(basis, learner, version, False, model.card.last_label, model.card.last_document)
        except UnreadableModel:
            unreadable = True
            log.warning(
                "the stored model is damaged or from another release; mail is held while it is rebuilt from the labels",
                version=basis.model,
                pinned=self._view.state.pinned,
            )
        except EncoderUnavailable as error:
            log.warning(
                "the stored model cannot run without its encoder, and must be retrained", cause=str(error)
            )
        return Built(basis, Learner(basis.goal, self._encoders, None, self._key), None, unreadable)

    def _catch_up(self, connection: Connection, built: Built, *, documents: bool) -> None:
        last_label, ids = labels.last_serial(connection), set[int]()
        if last_label > built.last_label:
            ids.update(examples.labelled_after(connection, built.last_label, RECALL))
        if documents:
            ids.update(judged := examples.judged_after(connection, built.last_document, RECALL))
            built.last_document = max(judged, default=built.last_document)
        if ids:
            load_records(connection, list(ids), built.learner.observe)
        built.last_label = last_label


def stored_model(connection: Connection, id: int | None) -> Model | None:
    """None if the store does not hold that version. Raises `UnreadableModel`."""
    data = models.load(connection, id) if id else b""
    return Model.from_bytes(data) if data else None
