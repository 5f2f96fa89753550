"""Latency, memory, import and the commands: python -m benchmarks.targets SHARED"""

import argparse
import asyncio
import csv
import os
import random
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles

import uvloop

from benchmarks.timing import HEADING, print_row, timed
from benchmarks.trained import TRAINING_ROWS, Desk, as_mail, family, resident_mb, rows_of, write_history
from benchmarks.wire import Sink, numbered, send
from tcstream.config import DEFAULT_ENCODER
from tests.harness import Daemon, mail, tcstream
from tests.servers import wait_for

FROM_LINE = b"From a@example.org Mon Jan  4 10:00:00 2027\n"


async def latency(shared, folder, sink):
    for corpus, rows in (("r_lists", TRAINING_ROWS), ("banking77", 10_000)):
        history, raws = rows_of(shared, corpus, "train"), as_mail(rows_of(shared, corpus, "test"))
        random.Random(0).shuffle(raws)
        desk = Desk(f"{folder}/{corpus}", sink, history[-rows:], DEFAULT_ENCODER)
        with desk.daemon() as daemon:

            async def run(name, start, count, corpus=corpus, daemon=daemon, raws=raws):
                sink.arrived.clear()
                _, acknowledged = await send(
                    daemon.smtp_port, numbered((raws * 9)[start : start + count]), rate=50
                )
                await sink.wait_for(count)
                cuts = quantiles(
                    [1000 * (sink.arrived[each] - at) for each, at in acknowledged.items()], n=100
                )
                print(
                    f"250 to sink, {corpus}, {name}: median {cuts[49]:.1f} ms, p99 {cuts[98]:.1f} ms",
                    flush=True,
                )

            await run("steady", 0, 750)
            print(f"  all processes, not training: {resident_mb(*family(daemon.process.pid)):.0f} MB")
            first = next(iter(daemon.settings["teams"].values()))
            daemon.reload(teams=daemon.settings["teams"] | {"A new team": first})  # which starts a retrain
            await run("during a retrain", 750, 1500)
            print(f"  retrains that ended during it: {daemon.metric('tcstream_retrains_total'):.0f}")


async def label(shared, folder, sink):
    desk = Desk(f"{folder}/label", sink, rows_of(shared, "r_lists", "train")[-TRAINING_ROWS:], "")
    delays = []
    with desk.daemon(routing={"hold": "1h"}) as daemon:
        for number in range(8):
            text = " ".join(random.Random(number * 20 + word).randbytes(4).hex() for word in range(20))
            id = daemon.wait_until(daemon.send(b"X-Number: 0\r\n" + mail("", text)))

            def ranking(text=text):
                return daemon.api.post("/api/classify", json={"subject": "", "text": text}).json()["ranking"]

            team, began = ranking()[-1]["team"], time.perf_counter()
            daemon.label(id, team)
            wait_for(lambda team=team: ranking()[0]["team"] == team)
            delays.append(time.perf_counter() - began)
    print(f"From a label to a changed decision: median {median(delays):.2f} s, at most {max(delays):.2f} s")


async def memory(shared, folder, sink):
    """Each message is made of lines from several real ones, so that none is a near-duplicate.

    It reads words alone, as encoding so many takes half an hour. `latency` gives the memory with an encoder.
    """
    history, dice = rows_of(shared, "r_lists", "train"), random.Random(0)
    lines = [line for row in rows_of(shared, "r_lists", "test") for line in row["text"].splitlines() if line]
    with Desk(f"{folder}/memory", sink, history[-10_000:], "").daemon() as daemon:
        daemon.run("model", "pin")
        for sent in range(20_000, 200_001, 20_000):
            rows = (
                {"subject": "Question", "text": "\n".join(dice.choices(lines, k=20))} for _ in range(20_000)
            )
            sink.arrived.clear()
            await send(daemon.smtp_port, numbered(as_mail(rows)))
            await sink.wait_for(20_000)
            print(f"After {sent:,} messages: {resident_mb(*family(daemon.process.pid)):.0f} MB", flush=True)


async def imports(shared, folder, sink):
    rows, path = rows_of(shared, "endava_tickets", "train"), Path(folder, "tickets.csv")
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("Group", "Description"), *((row["label"], row["text"]) for row in rows)])
    long = write_history(Path(folder, "long.jsonl"), mails := rows_of(shared, "r_lists", "train"))
    files = [("short CSV rows", path, len(rows)), ("2 KB JSON rows", long, len(mails))]
    for copies in (1, 10):
        box = Path(folder, str(copies), "Team.mbox")
        box.parent.mkdir()
        with box.open("wb") as file:
            for _ in range(copies):
                file.writelines(
                    FROM_LINE + raw.replace(b"\nFrom ", b"\n>From ") + b"\n" for raw in as_mail(mails)
                )
        files.append((f"mails in a {box.stat().st_size / 1e6:.0f} MB mbox", box, copies * len(mails)))
    print(HEADING)
    for number, (name, file, count) in enumerate(files):
        os.sync()
        seconds, cpu, peak = timed(
            "import", file, "--config", Daemon(f"{folder}/import-{number}", sink).config
        )
        print_row(
            f"`import` of {count:,} {name}", seconds, cpu, f"{count / seconds:,.0f} a second, {peak:.0f} MB"
        )


async def commands(shared, folder, sink):
    rows = [
        row | {"sender": f"person{number}@example.org"}
        for number, row in enumerate(rows_of(shared, "r_lists", "train"))
    ]
    daemon = Desk(f"{folder}/commands", sink, rows, DEFAULT_ENCODER).daemon()
    (eml := Path(folder, "one.eml")).write_bytes(as_mail(rows[:1])[0])
    tcstream("--help")
    print(f"--help: {median(timed('--help')[0] for _ in range(9)):.2f} s")
    for command in (
        ["status"], ["check"], ["model", "list"], ["token", "create", "name"], ["classify", eml], ["export"],
        ["backup", f"{folder}/backup.db"], ["train"], ["erase", "person1@example.org", "--yes"],
    ):  # fmt: skip
        seconds, _, peak = await asyncio.to_thread(timed, *command, "--config", daemon.config)
        print(f"{command[0]}, with {len(rows):,} labels: {seconds:.1f} s, {peak:.0f} MB", flush=True)
    began = time.perf_counter()
    with daemon:
        print(f"serve, until ready: {time.perf_counter() - began:.1f} s")


PARTS = {part.__name__: part for part in (latency, label, memory, imports, commands)}


async def main(shared, only):
    async with Sink() as sink:
        for name in only:
            with tempfile.TemporaryDirectory() as folder:
                await PARTS[name](shared, folder, sink)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", help="the folder of public corpora")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    uvloop.run(main(**vars(parser.parse_args())))
