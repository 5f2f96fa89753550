"""Recent predictions and the feedback on them: all that the controller knows of the past."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import isfinite
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tcstream.control.evidence import evidence_of
from tcstream.domain.learning import Prediction, Record

Entries = NDArray[Any]  # a structured array with the fields of `LogEntry`
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


class LogEntry(NamedTuple):
    """One prediction, as it was made before any label, and what has been learnt of it since."""

    id: int
    team: int  # the first in the ranking
    score: float = np.nan  # the classifier's log odds for that team; NaN if there was no trained model
    probability: float = 0.0  # that it was given then; for a candidate, the classifier's own
    votes: int = 0  # labels on near-duplicates of the message
    dissent: int = 0  # those of them that name another team
    flood: bool = False  # one of many messages made from a template
    familiar: bool = True
    routed: bool = False
    check_probability: float = 0.0
    checked: bool = False
    answered: bool = False  # a person was asked for its team, and gave one
    wrong: bool = False  # by that answer
    sampled: bool = False  # that answer was to a spot check
    closed: bool = False  # it was routed, and its outcome is known
    moved: bool = False  # by that outcome
    serial: int = 0  # of the answer, or else of the outcome
    answer: int = 0  # the team that the answer named

    def notes(self) -> dict[str, Any]:
        """The fields that a stored prediction has no other place for."""
        notes = {"score": self.score} if isfinite(self.score) else {}
        return notes | {
            name: value for name in ("votes", "dissent", "flood") if (value := getattr(self, name))
        }

    @classmethod
    def of_prediction(cls, id: int, prediction: Prediction | None) -> Self | None:
        """None if the model named no team."""
        if prediction is None or not prediction.ranking:
            return None
        (team, probability), notes = prediction.ranking[0], prediction.notes
        return cls(
            id,
            team,
            notes.get("score", np.nan),
            probability,
            notes.get("votes", 0),
            notes.get("dissent", 0),
            notes.get("flood", False),
            prediction.abstain_reason != "unfamiliar",
            prediction.abstain_reason is None,
            prediction.check_probability,
            prediction.checked,
        )

    @classmethod
    def of(cls, record: Record) -> Self | None:
        entry = cls.of_prediction(record.document.id, record.prediction)
        answer, outcome = evidence_of(record)
        if entry and answer:
            entry = entry._replace(
                answered=True,
                answer=answer.team,
                wrong=answer.team != entry.team,
                sampled=entry.checked and answer.source == "check",
                serial=answer.serial,
            )
        if entry and outcome:
            entry = entry._replace(
                closed=True, moved=outcome.team != entry.team, serial=entry.serial or outcome.serial
            )
        return entry


_ENTRY = np.dtype(list(LogEntry.__annotations__.items()))


def table(entries: Iterable[LogEntry | None] = ()) -> Entries:
    return np.array([entry for entry in entries if entry], dtype=_ENTRY)


def is_informative(entries: Entries) -> Mask:
    """The rows that a trained model scored, except floods, which are one piece of evidence many times over."""
    return np.asarray(np.isfinite(entries["score"]) & ~entries["flood"])


def is_ordinary(entries: Entries) -> Mask:
    """The rows that tell how well the classifier does on mail that the threshold decides.

    Unfamiliar mail is held whatever its score, so a wave of it must not count against the rest.
    """
    return np.asarray(is_informative(entries) & entries["familiar"])


@dataclass(frozen=True)
class PredictionLog:
    """Two bounded windows. Feedback has its own, as it may come long after its message has left the other."""

    recent: Entries = field(default_factory=table)  # in order of arrival
    feedback: Entries = field(default_factory=table)  # answered or closed, in the order of their labels

    def updated(self, entries: Entries, recent: int, feedback: int) -> Self:
        """A later entry for a message replaces the earlier. Unchanged feedback stays the same array."""
        if not len(entries):
            return self
        entries = entries[::-1][np.unique(entries["id"][::-1], return_index=True)[1]]
        if len(self.recent) and entries["id"][0] <= self.recent["id"][-1]:
            arrived = _merge(self.recent, entries, entries, "id")
        else:
            arrived = np.concatenate([self.recent, entries], dtype=_ENTRY)
        labelled, told = self.feedback, entries["answered"] | entries["closed"]
        if told.any() or np.isin(labelled["id"], entries["id"]).any():
            labelled = _merge(labelled, entries, entries[told], "serial")[-feedback:]
        return type(self)(arrived[-recent:], labelled)

    def weights(self, half_life: int) -> Floats:
        """For each row of `feedback`: 1, halved for every `half_life` messages since its label came."""
        clock = self._clock()
        return np.asarray(0.5 ** ((clock[-1:] - clock) / half_life))

    def neglect(self, patience: int, recent: int) -> float:
        """The share of the `recent` window that has passed with no spot check answered and no outcome.

        It is 0 until `patience` checks have gone unanswered, or the whole window has passed.
        """
        heard = self._clock()[self.feedback["sampled"] | self.feedback["closed"]].max(initial=0)
        since = self.recent[self.recent["id"] > heard]
        is_long = since["checked"].sum() >= patience or (len(since) >= recent and since["routed"].any())
        return len(since) / recent if is_long else 0.0

    def _clock(self) -> NDArray[np.int64]:
        """Labels carry no time, so each is dated by the newest message that had been labelled by then."""
        return np.maximum.accumulate(self.feedback["id"])


def _merge(old: Entries, gone: Entries, new: Entries, order: str) -> Entries:
    merged = np.concatenate([old[~np.isin(old["id"], gone["id"])], new], dtype=_ENTRY)
    return merged[np.argsort(merged[order], kind="stable")]
