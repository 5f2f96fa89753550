"""Walks Maildirs and folders of mail, and says which names in each file's path may be its team."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from imapclient import imap_utf7

from tcstream.errors import UserError

Folder = tuple[str, ...]

_MAILDIR = ("cur", "new")
_SUFFIXES = re.compile(r"(?:\.(?:mbox|mbx|sbd|eml|txt|csv|tsv|xlsx|jsonl?|zip|gz))+$", re.I)
_BOOKKEEPING = re.compile(
    r"dovecot[-.].*|courierimap.*|maildirfolder|maildirsize|subscriptions|table_of_contents|thumbs\.db|desktop\.ini"
    r"|__macosx|.*\.(?:msf|plist|lock)|~\$.*",
    re.I,
)
_DIGITS = re.compile(r"(\d+)")


def plain_name(name: str) -> str:
    return _SUFFIXES.sub("", name)


def is_bookkeeping(name: str) -> bool:
    return name.startswith(".") or bool(_BOOKKEEPING.fullmatch(name))


def walk(root: Path) -> Iterator[tuple[Path, Folder, Folder]]:
    """Each file, with the folders between the root and it, and the team's folder if it is a single message."""
    try:
        files, folders = _listing(root)
        while len(folders) == 1 and not files and folders[0] not in _MAILDIR:  # such as Takeout/Mail
            root /= folders[0]
            files, folders = _listing(root)
        # A folder with no folders of its own is one team's; else mail that lies loose in it is nobody's.
        alone = not set(folders).difference(_MAILDIR)
        own = _names(
            root.absolute().parent.name
            if root.name in _MAILDIR
            else Path(os.path.normpath(root.absolute())).name
        )
        for path, folder in _walk(root, (), set()):
            yield path, folder, own if alone else folder
    except OSError as error:
        raise UserError(f"Cannot read {error.filename}: {error.strerror}. Check its permissions.") from error


def _walk(directory: Path, folder: Folder, seen: set[Path]) -> Iterator[tuple[Path, Folder]]:
    if (real := directory.resolve()) in seen:  # a link back up
        return
    seen.add(real)
    files, folders = _listing(directory)
    for name in files:
        yield directory / name, folder
    for name in folders:
        is_maildir = name in _MAILDIR and ("cur" in folders or (directory / "tmp").is_dir())
        yield from _walk(directory / name, folder if is_maildir else folder + _names(name), seen)


def _listing(directory: Path) -> tuple[list[str], list[str]]:
    files, folders = [], []
    with os.scandir(directory) as listing:
        for entry in listing:
            if entry.is_dir():
                if not is_bookkeeping(entry.name) or any(Path(entry, name).is_dir() for name in _MAILDIR):
                    folders.append(entry.name)
            elif entry.is_file() and not is_bookkeeping(entry.name):
                files.append(entry.name)
    if "tmp" in folders and set(folders).intersection(_MAILDIR):
        folders.remove("tmp")  # deliveries that are not yet whole
    return sorted(files, key=_by_number), sorted(folders, key=_by_number)


def _by_number(name: str) -> str:
    """Puts 2.eml before 10.eml."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(12), name)


def _names(directory: str) -> Folder:
    if not directory.startswith("."):
        return (plain_name(directory),)
    with suppress(UnicodeError):  # Maildir++ spells its folders as IMAP does
        if re.search(r"&[\w+,]*-", directory):
            directory = imap_utf7.decode(directory.encode("ascii"))
    return tuple(directory[1:].split("."))
