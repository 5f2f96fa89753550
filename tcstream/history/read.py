"""Labelled history, from any file or mailbox."""

import gzip
import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from tcstream.history.options import ReadOptions
from tcstream.history.rows import Row, Skipped
from tcstream.mail.read import read_mail

__all__ = ["ReadOptions", "read_history"]


def read_history(
    paths: Sequence[str | Path], options: ReadOptions = ReadOptions()
) -> Iterator[Row | Skipped]:  # noqa: B008
    for path in map(Path, paths):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
            for number, line in enumerate(file, 1):
                place = f"{path}:{number}"
                if not line.startswith("{"):
                    label, _, text = line.rstrip("\n").partition("\t")
                    yield Row(label, "", text, text, place)
                elif "raw" in (row := json.loads(line)):
                    mail = read_mail(row["raw"].encode("latin-1"))
                    yield Row(row["label"], mail.subject, mail.text, mail.body, place, mail.date, mail.sender)
                else:
                    date = datetime.fromisoformat(row["date"]).astimezone(UTC) if row.get("date") else None
                    yield Row(row["label"], row.get("subject", ""), row["text"], row["text"], place, date)
