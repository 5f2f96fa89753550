"""The faults. Each is a block during which something is broken, and `strike` deals them at random."""

import os
import signal
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress

from tests.harness import TEAMS
from tests.servers import listening, wait_for


class NoTarget(Exception):
    """There is nothing to kill just now."""


@contextmanager
def stop_node(site, dice, how):
    # A node that is still starting has no mail in hand, so killing it would prove little.
    node = _any(dice, [node for node in site.nodes if listening(node.smtp_port)])
    site.down.add(node)
    node.stop(how)
    yield
    node.start(wait=False)
    site.down.remove(node)


@contextmanager
def kill_worker(site, dice, role):
    try:
        os.kill(_any(dice, site.workers(role)), signal.SIGKILL)
    except ProcessLookupError:
        raise NoTarget from None
    yield


@contextmanager
def crash(server):
    server.stop()
    yield
    server.start()


@contextmanager
def relay_answers(relay, reply, addresses=("*",)):
    relay.refuse = dict.fromkeys(addresses, reply)
    yield
    relay.refuse = {}


@contextmanager
def relay_is_silent(relay):
    relay.silent = True
    yield
    relay.silent = False


@contextmanager
def fill_disk(site):
    with site.disk.full(site.processes):
        yield
    if site.postgres:
        wait_for(site.revive_postgres, 120, "PostgreSQL")


def faults(site, dice):
    """By name: the part that it breaks, and the fault. Faults overlap, but only one a part."""
    relay, teams = site.relay, [team["address"] for team in TEAMS.values()]
    found = {
        "kill a node": ("node", lambda: stop_node(site, dice, signal.SIGKILL)),
        "stop a node": ("node", lambda: stop_node(site, dice, signal.SIGTERM)),
        "kill a sorter": ("sorter", lambda: kill_worker(site, dice, "Sorter")),
        "kill a trainer": ("trainer", lambda: kill_worker(site, dice, "Trainer")),
        "kill Redis": ("redis", lambda: crash(site.redis)),
        "stop the relay": ("relay", lambda: crash(relay)),
        "relay answers 4xx": ("relay", lambda: relay_answers(relay, "451 4.3.0 Try again later")),
        "relay answers 5xx to teams": (
            "relay",
            lambda: relay_answers(relay, "550 5.1.1 No such user", teams),
        ),
        "relay answers 5xx to all": ("relay", lambda: relay_answers(relay, "550 5.1.1 No such user")),
        "relay answers nothing": ("relay", lambda: relay_is_silent(relay)),
    }
    if site.disk.mounted or not site.postgres:
        found["fill the disk"] = ("store", lambda: fill_disk(site))
    if site.postgres:
        found["crash PostgreSQL"] = ("store", lambda: crash(site.postgres))
    return found


def strike(site, dice, more, gap, say):
    """Deals shuffled rounds of all faults, `gap` seconds apart on average: one round, then more while `more()`.

    Returns how often each fault struck.
    """
    known, struck, next_at, patient = faults(site, dice), Counter(), 0.0, True
    hand = dice.sample(list(known), len(known))
    broken = {}  # part: (when it heals, how)
    while (dealing := more() or len(struck) < len(known)) or broken:
        time.sleep(0.05)
        now = time.monotonic()
        for part in [part for part, (until, _) in broken.items() if until < now]:
            broken.pop(part)[1].close()
        site.supervise()
        # Most faults wait until mail is moving. The rest may hit a node that is starting.
        if not dealing or now < next_at or (patient and not site.ready()):
            continue
        if len(hand) <= 1 and more():  # a fault that has no target must not hold up the next round
            hand += [name for name in dice.sample(list(known), len(known)) if name not in hand]
        for name in [name for name in hand if known[name][0] not in broken]:
            with suppress(NoTarget):
                part, fault = known[name]
                (healing := ExitStack()).enter_context(fault())
                broken[part] = time.monotonic() + dice.uniform(0.3, 1.7) * gap, healing
                next_at, patient = now + dice.uniform(0, 2) * gap, dice.random() < 0.8
                struck[name] += 1
                hand.remove(name)
                say(name)
                break
    return struck


def _any(dice, targets):
    if not targets:
        raise NoTarget
    return dice.choice(targets)
