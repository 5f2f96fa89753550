"""Finds mail that is nearly the same as recent mail.

A *burst* is strict, as one answer will serve for all of it: its messages differ in numbers, or by one word
in a long text. A *family* is loose, such as the mail made from one template, and is used only to stop a storm
from counting as so much independent evidence.
"""

from collections import OrderedDict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tcstream.learn.auto.terms import keys_of

RECENT = 2000  # bursts remembered
LONG = 16  # words, from which one may differ
FAMILY_LIKENESS = 0.65  # Jaccard
VOTES = 10  # a burst's newest labels


@dataclass(slots=True)
class Family:
    size: int = 0


@dataclass(slots=True, eq=False)
class Burst:
    first: int  # document
    wording: NDArray[np.uint32]
    keys: tuple[int, ...]
    family: Family
    labels: dict[int, int] = field(default_factory=dict)  # document to team, oldest first

    def vote(self, document: int, team: int | None) -> None:
        self.labels.pop(document, None)
        if team is not None:
            self.labels[document] = team
        if len(self.labels) > VOTES:
            del self.labels[next(iter(self.labels))]


class Match(NamedTuple):
    burst: Burst | None
    family: Family | None


class Bursts:
    def __init__(self) -> None:
        self._by_key: dict[int, Burst] = {}
        self._recent: OrderedDict[Burst, None] = OrderedDict()

    def find(self, wording: NDArray[np.uint32], keys: tuple[int, ...]) -> Match:
        family = None
        for burst in dict.fromkeys(filter(None, map(self._by_key.get, keys))):
            other = burst.wording
            shared = np.count_nonzero(other.take(other.searchsorted(wording), mode="clip") == wording)
            differing = len(wording) + len(other) - 2 * shared
            if differing <= (2 if shared >= LONG else 0):
                return Match(burst, burst.family)
            if shared >= FAMILY_LIKENESS * (shared + differing):
                family = family or burst.family
        return Match(None, family)

    def add(self, first: int, wording: NDArray[np.uint32], keys: tuple[int, ...], count: int = 1) -> Burst:
        """Puts a document in its burst, or else in a new one that is known by the document `first`."""
        burst, family = self.find(wording, keys)
        if burst is None:
            burst = Burst(first, wording, keys, family or Family())
        burst.family.size += count
        self._remember(burst)
        return burst

    def _remember(self, burst: Burst) -> None:
        for key in burst.keys:
            self._by_key[key] = burst
        self._recent[burst] = None
        self._recent.move_to_end(burst)
        if len(self._recent) > RECENT:
            oldest = self._recent.popitem(last=False)[0]
            for key in oldest.keys:
                if self._by_key.get(key) is oldest:
                    del self._by_key[key]

    def save(self) -> "SavedBursts":
        bursts = list(self._recent)
        families = {id(burst.family): place for place, burst in enumerate(bursts)}
        facts = [(b.first, len(b.wording), families[id(b.family)], b.family.size) for b in bursts]
        votes = [(place, *vote) for place, burst in enumerate(bursts) for vote in burst.labels.items()]
        return SavedBursts(
            np.array(facts, dtype=np.int64).reshape(-1, 4),
            np.concatenate([np.zeros(0, np.uint32), *(burst.wording for burst in bursts)]),
            np.array(votes, dtype=np.int64).reshape(-1, 3),
        )

    def restore(self, saved: "SavedBursts") -> None:
        families: dict[int, Family] = {}
        bursts, start = [], 0
        for first, length, family, size in saved.facts.tolist():
            wording, start = saved.wordings[start : start + length], start + length
            bursts.append(Burst(first, wording, keys_of(wording), families.setdefault(family, Family(size))))
            self._remember(bursts[-1])
        for place, document, team in saved.votes.tolist():
            bursts[place].vote(document, team)


@dataclass(frozen=True)
class SavedBursts:
    facts: NDArray[np.int64]  # of each burst: first document, length of wording, family, the family's size
    wordings: NDArray[np.uint32]  # end to end
    votes: NDArray[np.int64]  # burst, document, team
