"""The short fault campaign, and two nodes on one PostgreSQL store. docs/faults.md has the long campaign."""

import signal
import time
from contextlib import closing

import pytest
from sqlalchemy import func, select
from sqlalchemy.exc import OperationalError

from benchmarks.faults.campaign import SETTINGS, WRONGS, account, campaign
from benchmarks.faults.mail import message
from benchmarks.faults.site import Site
from benchmarks.faults.traffic import Traffic
from tcstream.config.load import load_config
from tcstream.daemon.sorter import WITH_HEADERS, Sorter
from tcstream.domain.mail import Arrival
from tcstream.store import arrivals, inbox, models
from tcstream.store.schema import deliveries
from tests.harness import CUSTOMER, INTAKE, mail
from tests.servers import wait_for


def wrongs(result):
    return {key: result[key] for key in WRONGS if result.get(key)}


def test_a_round_of_every_fault_loses_no_acknowledged_mail(sample_store):
    with Site("sqlite", sample_store, disk_megabytes=100, **SETTINGS) as site:
        result = campaign(site, messages=None, rate=40, gap=1, seed=1)
    assert not wrongs(result), result
    assert min(result["acknowledged"]["smtp"], result["acknowledged"]["redis"]) > 100
    assert len(result["faults"]) == 16
    assert result["actions"]["label"] and result["actions"]["undo"]


def test_a_store_that_keeps_failing_does_not_make_good_mail_unreadable(trained, monkeypatch):
    sorter = Sorter(load_config(trained.config), "node")
    with closing(sorter.store) as store:
        with store.writing() as connection:
            arrivals.accept(connection, [Arrival("smtp", CUSTOMER, [INTAKE], message(1))], time.time())

        def full_disk(*_):
            raise OperationalError("INSERT", {}, OSError("database or disk is full"))

        with monkeypatch.context() as patch:
            patch.setattr(inbox, "still_leased", full_disk)
            for _ in range(2 * WITH_HEADERS):
                with pytest.raises(OperationalError):
                    sorter.step()
        [decided] = sorter.step().decided
    assert decided.reason != "unreadable"


@pytest.fixture(scope="module")
def pair(sample_store):
    """Two nodes. The tests below share them in order, and the last leaves one dead."""
    with Site("postgresql", sample_store) as site:
        yield site


def total(site, name, **labels):
    return sum(node.metric(name, **labels) for node in site.nodes)


def test_two_nodes_share_the_mail_and_repeat_none(pair):
    with closing(Traffic(pair, 600, rate=300, operator=False)) as traffic:
        wait_for(traffic.done)
    pair.wait_until_idle(60)
    result = account(pair, traffic)
    assert not wrongs(result) and result["repeated"] == 0
    assert all(node.metric("tcstream_delivered_total") for node in pair.nodes)

    assert total(pair, "tcstream_received_total") == 600
    assert total(pair, "tcstream_delivered_total") == result["delivered"]
    assert total(pair, "tcstream_held_messages") == result["held"] > 0
    assert total(pair, "tcstream_teams") == 6

    pair.relay.copies.popitem()
    assert account(pair, traffic)["lost"] == 1, "the accounts must notice a loss"


def test_a_label_on_one_node_teaches_the_other_and_one_trainer_runs_at_a_time(pair):
    first, second = pair.nodes
    raw = mail("Quokka zeppelin", "My quokka zeppelin hums in the marmalade.")

    def guess():
        return (
            second.api.post("/api/classify/message", content=raw)
            .raise_for_status()
            .json()["ranking"][0]["team"]
        )

    def versions():
        with store.reading() as connection:
            return len(models.versions(connection))

    team = "Workshop" if guess() != "Workshop" else "Billing"
    with first.store() as store:
        before = versions()
        with store.exclusive("trainer") as elected:
            assert elected
            first.label(first.wait_until(first.send(raw)), team)
            wait_for(lambda: guess() == team, 10, "the other node to learn the label")
            for node in pair.nodes:  # each starts a trainer, which finds the role taken
                wait_for(lambda node=node: trainer(node), 240, "a trainer to start")
                wait_for(lambda node=node: not trainer(node), 240, "it to give up")
            assert versions() == before
        wait_for(lambda: total(pair, "tcstream_retrains_total"), 240, "a retrain")
    assert total(pair, "tcstream_retrains_total", outcome="failed") == 0


def trainer(node):
    try:
        return node.workers().get("Trainer")
    except OSError:  # a worker has just ended
        return None


def test_when_a_node_is_killed_for_good_the_other_finishes_its_mail_within_a_minute(pair):
    doomed, survivor = pair.nodes
    pair.wait_until_idle(60)
    pair.relay.copies.clear()
    pair.relay.garbled = 0  # the last test's message, which is none of the campaign's
    pair.relay.silent = True  # so that the node dies with mail in its hands
    leased = select(func.count(deliveries.c.node.distinct()))
    with closing(Traffic(pair, 600, rate=200, operator=False, first=1000)) as traffic:
        with survivor.store() as store, store.reading() as connection:
            wait_for(lambda: connection.scalar(leased) == 2, what="both nodes to be delivering")
        pair.down.add(doomed)
        doomed.stop(signal.SIGKILL)
        pair.relay.silent = False
        wait_for(traffic.done)
    pair.wait_until_idle(60)
    result = account(pair, traffic)
    assert not wrongs(result), result
    assert sum(result["acknowledged"].values()) == 600
    assert result["repeated"] <= 100
    wait_for(lambda: survivor.metric("tcstream_held_messages") == result["held"], what="it to report queues")
