"""Whether a message continues a thread."""

import re
from dataclasses import dataclass

from tcstream.mail.message import Mail

REFERENCES = 20  # how many of a message's references are looked up, nearest first

# "Re:", "AW:", "回复：", "Re[2]:", and tags such as "[EXTERNAL]" or "[#1234]".
_PREFIXES = re.compile(r"^(?:\s*+(?:[^\W\d]{1,5}+\s?(?:\[\d+\]|\(\d+\))?[:：]|\[[^\]]*+\]))*+")
_TRAILING_TAG = re.compile(r"(?:\[[^\[\]]*+\]|\(#\d++\))\s*+$")


@dataclass(frozen=True, slots=True)
class Thread:
    """A recent message that a new one cites, and where its thread is now."""

    first: int
    subject: str
    participants: frozenset[str]
    team: int | None  # None: the fallback address
    held: bool


def continues(mail: Mail, thread: Thread) -> bool:
    """A stranger's reply, or a new subject under an old reference, is a new request."""
    return mail.sender in thread.participants and _topic(mail.subject) == _topic(thread.subject)


def participants(mail: Mail) -> list[str]:
    return [address for address in dict.fromkeys((mail.sender, *mail.addressees)) if address][:100]


def _topic(subject: str) -> list[str]:
    return _TRAILING_TAG.sub("", _PREFIXES.sub("", subject)).casefold().split()
