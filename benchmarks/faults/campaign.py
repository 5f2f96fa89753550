"""Runs the traffic and the faults together, and then accounts for every message."""

import random
import time
import zlib
from collections import Counter
from contextlib import closing

from benchmarks.faults.faults import strike
from benchmarks.faults.traffic import Traffic, message, number_of

DRAIN_SECONDS = 900

# Figures that must be 0 under any faults.
WRONGS = ("lost", "bounced", "altered", "stored_twice", "held_as_unreadable", "lost_after_release")


def campaign(site, messages, rate, gap, seed, say=lambda _: None):
    """With `messages` None, mail flows for as long as one round of faults takes."""
    began = time.monotonic()
    with closing(Traffic(site, messages or 10**9, rate)) as traffic:

        def more():
            assert time.monotonic() - began < 400 + 10 * (messages or 0) / rate, "the campaign has stalled"
            return bool(messages) and not traffic.done()

        def report(fault):
            say(f"{time.monotonic() - began:5.0f} s {len(traffic.acknowledged):>8,} acknowledged   {fault}")

        struck = strike(site, random.Random(seed), more, gap, report)
    sent = time.monotonic()
    site.wait_until_idle(DRAIN_SECONDS)
    times = {"seconds_of_faults": round(sent - began), "seconds_to_drain": round(time.monotonic() - sent)}
    result = account(site, traffic)
    release(site)
    return (
        result
        | {key: value for key, value in account(site, traffic).items() if key in ("altered", "stored_twice")}
        | {"lost_after_release": len(traffic.acknowledged.keys() - site.relay.copies.keys())}
        | {"unasked_exits": site.exits, "faults": dict(sorted(struck.items()))}
        | times
    )


def account(site, traffic):
    """From the outside alone: what the senders were told, what the relay has, and what the desk shows."""
    waiting = {state: site.listed(state) for state in ("held", "failed")}
    held, failed = ({number_of(item) for item in items if item["message_id"]} for items in waiting.values())
    site.wait_until_idle(DRAIN_SECONDS)  # a new model may have released held mail during the listing
    copies = dict(site.relay.copies)
    return {
        "acknowledged": dict(sorted(Counter(traffic.acknowledged.values()).items())),
        "resent": len(set(traffic.resent)),
        "labels": traffic.labels,
        "delivered": len(copies),
        "held": len(held - copies.keys()),
        "failed": len(failed - copies.keys()),
        "lost": len(traffic.acknowledged.keys() - copies.keys() - held - failed),
        "repeated": sum(len(each) - 1 for each in copies.values()),
        "bounced": len(traffic.bounced),
        "altered": site.relay.garbled
        + sum(checksum != zlib.crc32(message(n)) for n, each in copies.items() for _, checksum in each),
        "stored_twice": sum(len({id for id, _ in each}) > 1 for each in copies.values()),
        "held_as_unreadable": sum(item["reason"] == "unreadable" for item in waiting["held"]),
    }


def release(site):
    """Proves that waiting mail is whole, and not only listed: all of it must now reach the relay."""
    node = site.nodes[-1]
    for item in site.listed("failed"):
        node.api.post(f"/api/messages/{item['id']}/retry").raise_for_status()
    node.run("pause")
    while site.listed("held"):
        time.sleep(0.5)
    site.wait_until_idle(DRAIN_SECONDS)
