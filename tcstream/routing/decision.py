"""A decision, and the reasons that it can have."""

from dataclasses import dataclass
from typing import Literal

from tcstream.learn.auto.records import Verdict

Reason = Literal[
    "loop", "rule", "automatic", "unreadable", "thread", "model", "unsure", "unfamiliar", "human-only"
]


@dataclass(frozen=True, slots=True)
class Decision:
    action: Literal["route", "hold"]
    reason: Reason
    team: int | None = None  # routed with none: the fallback address. Held: the best guess
    detail: str = ""  # the rule's name, or why the text is unreadable
    verdict: Verdict | None = None  # set when the model decided
    thread: int | None = None  # the first message of the thread that it continues
    waits_for: int | None = None  # the held message that it waits with
