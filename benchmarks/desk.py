"""How quickly a real daemon serves the desk's pages and searches from a large store.

    python -m benchmarks.desk FOLDER [--messages 1000000] [--store postgresql://...]

The store is made up, and is built in FOLDER on the first run. One message in 20 is held.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sqlalchemy import func, insert, select

from tcstream.config.load import load_config
from tcstream.store import labels, search, teams
from tcstream.store.arrivals import add_messages
from tcstream.store.schema import bodies, messages, texts
from tests.harness import INTAKE, Daemon, mail

TEAMS = {f"Team {number}": {"address": f"team{number}@example.com"} for number in range(1, 201)}
WORDS = 100_000  # "w1" is the commonest, by Zipf's law, and is in nearly every message
HANZI = [chr(0x4E00 + number) for number in range(2000)]
BATCH = 2000
DAYS = 300
ROUNDS = 40


def zipf(size: int) -> np.ndarray:
    weights = 1 / np.arange(1, size + 1)
    return weights / weights.sum()


def place(number: int, total: int, team: int, dice: float) -> dict:
    """The held mail is a quarter of the newest fifth, and a tenth of it is one burst."""
    burst = int(total * 0.8) // 4 * 4 + 4
    held = number >= burst - 1 and number % 4 == 0
    ranking = [[team, 0.6], [team % len(TEAMS) + 1, 0.3]]
    return {
        "state": "held" if held else "failed" if dice < 0.00002 else "delivered",
        "action": "hold" if held else "route",
        "reason": "unsure" if held else "model",
        "question": "review" if held else "check" if dice > 0.995 and number > burst else None,
        "burst": burst if held and burst < number < burst + total // 50 else None,
        "team_id": None if held else team,
        "decided_team": team,
        "confidence": 0.6,
        "verdict": {"ranking": ranking, "doubt": "unsure" if held else None, "notes": {"belief": 0.6}},
    }


def build(connection, first: int, total: int, random: np.random.Generator) -> None:
    numbers, now = range(first, min(first + BATCH, total + 1)), time.time()
    words = random.choice(WORDS, (BATCH, 66), p=zipf(WORDS)) + 1
    chosen = (random.choice(len(TEAMS), BATCH, p=zipf(len(TEAMS))) + 1).tolist()
    rows, written = [], []
    for number, drawn, team in zip(numbers, words.tolist(), chosen, strict=False):
        at = now - DAYS * 86_400 * (1 - number / total)
        times = {"received_at": at, "decided_at": at, "delivered_at": at, "deadline": now + 86_400}
        envelope = {
            "source": "smtp",
            "recipients": INTAKE,
            "destination": "team@example.com",
            "reply": "250 OK",
        }
        rows.append(times | envelope | place(number, total, team, random.random()))
        subject, text = (" ".join(f"w{word}" for word in part) for part in (drawn[:6], drawn[6:]))
        if number % 50 == 1:
            text = "".join(HANZI[(word - 1) % len(HANZI)] for word in drawn)
        sender = f"customer{number % 200_000}@example.org"
        written.append(
            {"sender": sender, "message_id": f"{number}@example.org", "subject": subject, "text": text}
        )
    ids = add_messages(connection, rows)
    connection.execute(insert(texts), [row | {"id": id} for id, row in zip(ids, written, strict=True)])
    search.index(connection, ids)
    if first > total * 0.75:  # older originals have expired
        raws = [mail(row["subject"], row["text"], row["sender"]) for row in written]
        connection.execute(
            insert(bodies), [{"id": id, "raw": raw} for id, raw in zip(ids, raws, strict=True)]
        )
    answers = {id: chosen[(id + (id % 200 == 2)) % BATCH - 1] for id in ids if id % 20 == 2}
    labels.give(connection, answers, "review", "operator", now)


def requests(held: list[str], round: int) -> Iterator[tuple[str, str]]:
    day = time.strftime("%Y-%m-%d", time.gmtime(time.time() - (100 + round) * 86_400))
    yield "Review page", "/"
    yield "Queue", "/parts/queue"
    yield "Queue, spot checks only", "/parts/queue?kind=check"
    yield "Queue, of a kind that has none", "/parts/queue?kind=label"
    yield "Queue item", f"/parts/item/{held[1 + round]}"
    yield "Queue item, a burst of 1,000", f"/parts/item/{held[0]}"
    yield "Message with its trail", f"/messages/{held[round]}"
    yield "Overview", "/overview"
    yield "Held mail, by API", "/api/messages?state=held"
    for name, query in {
        "no filter": "",
        "a word in nearly every message": "q=w1",
        "three very common words": "q=w1+w2+w3",
        "a rare word": f"q=w{90_000 + round}",
        "an absent word": "q=nowhere",
        "two words that seldom meet": f"q=w{300 + round}+w{3000 + round}",
        "an address": f"q=customer{round}@example.org",
        "a Chinese word": f"q={HANZI[round % 5]}{HANZI[round]}",
        "the rarest state": "state=failed",
        "a very common word, the rarest state": "q=w1&state=failed",
        "a very common word, a small team": f"q=w1&team=Team+{200 - round}",
        "a middling word, a middling team": f"q=w{500 + round}&team=Team+{10 + round}",
        "a common team and state that never meet": "team=Team+1&state=held",
        "a very common word, one old day": f"q=w1&since={day}&until={day}",
    }.items():
        yield f"Search: {name}", f"/messages?{query}"


def measure(daemon: Daemon) -> dict[str, list[float]]:
    seconds: dict[str, list[float]] = {}

    def timed(name, method, path, **options):
        start = time.perf_counter()
        response = daemon.api.request(method, path, **options).raise_for_status()
        seconds.setdefault(name, []).append(time.perf_counter() - start)
        return response

    held = [item["id"] for item in daemon.api.get("/api/queue?kind=held&limit=100").json()["items"]]
    for round in range(ROUNDS):
        for name, path in requests(held, round):
            timed(name, "GET", path)
        timed("Claim two items", "POST", "/api/queue/claim", json={"count": 2})
        timed("Answer", "POST", f"/api/messages/{held[-1]}/label", json={"team": "Team 1"})
        timed("Undo", "POST", f"/api/messages/{held[-1]}/undo")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--messages", type=int, default=1_000_000)
    parser.add_argument("--store", default="sqlite:///tcstream.db", help="an empty database")
    options = parser.parse_args()
    daemon = Daemon(options.folder, teams=TEAMS, store={"url": options.store})
    with daemon.store() as store:
        with store.writing() as connection:
            teams.apply(connection, load_config(daemon.config).teams)
            built = connection.scalar(select(func.max(messages.c.id))) or 0
        for first in range(built + 1, options.messages + 1, BATCH):
            with store.writing() as connection:
                build(connection, first, options.messages, np.random.default_rng(first))
    daemon.start()
    try:
        print(f"{options.messages:,} messages, {daemon.metric('tcstream_held_messages'):,.0f} held\n")
        print("| Request | Median, ms | p95, ms |\n|---|--:|--:|")
        for name, times in measure(daemon).items():
            print(f"| {name} | {1000 * np.median(times):.0f} | {1000 * np.percentile(times, 95):.0f} |")
    finally:
        daemon.stop()


if __name__ == "__main__":
    main()
