"""Trained daemons and real mail, for the benchmarks of speed."""

import gzip
import json
import os
import shutil
from pathlib import Path

from tcstream.mail.compose import compose
from tests.harness import CUSTOMER, INTAKE, Daemon

TRAINING_ROWS = 3000


def rows_of(shared, corpus, part):
    with gzip.open(Path(shared, "data", corpus, f"{part}.jsonl.gz"), "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def as_mail(rows):
    return [compose(row.get("subject", ""), row["text"], CUSTOMER, INTAKE) for row in rows]


def write_history(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


class Desk:
    """A store that is trained once, from which any number of fresh daemons start. They hold nothing."""

    def __init__(self, folder, sink, rows, encoder):
        self._folder, self._sink, self._copies = Path(folder), sink, 0
        names = sorted({row["label"] for row in rows})
        self._settings = {
            "teams": {name: {"address": f"team{number}@example.com"} for number, name in enumerate(names)},
            "model": {"encoder": encoder},
            "routing": {"hold": "0s"},
        }
        self.original = Daemon(self._folder, sink, **self._settings)
        self.original.train(write_history(self._folder / "history.jsonl", rows))

    def daemon(self, **sections):
        self._copies += 1
        daemon = Daemon(self._folder / f"copy-{self._copies}", self._sink, **self._settings)
        daemon.configure(**sections)
        shutil.copy(self._folder / "tcstream.db", daemon.folder)
        os.sync()  # or the copy would be flushed during the run
        return daemon


def family(pid):
    """A process and all below it."""
    children = (
        each for path in Path(f"/proc/{pid}/task").glob("*/children") for each in path.read_text().split()
    )
    return [pid, *(below for child in children for below in family(int(child)))]


def cpu_seconds(*pids):
    fields = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
    return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")


def resident_mb(*pids):
    pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in pids)
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20
