"""Saves r_lists as an mbox file for each list, to follow docs/first-week.md with.

python -m benchmarks.mailboxes SHARED FOLDER
"""

import argparse
import mailbox
from datetime import datetime
from email.message import EmailMessage
from pathlib import Path

from benchmarks.trained import rows_of


def message_of(row, number):
    message = EmailMessage()
    message["From"], message["Subject"] = f"sender{number}@example.org", " ".join(row["subject"].split())
    message["Date"] = datetime.fromisoformat(row["date"])
    message.set_content(row["text"])
    return message


def main(shared, folder):
    folder.mkdir(parents=True)
    rows = rows_of(shared, "r_lists", "train")
    boxes = {name: mailbox.mbox(folder / f"{name}.mbox") for name in {row["label"] for row in rows}}
    for number, row in enumerate(rows):
        boxes[row["label"]].add(message_of(row, number))
    for box in boxes.values():
        box.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", help="the folder of public corpora")
    parser.add_argument("folder", type=Path)
    main(**vars(parser.parse_args()))
