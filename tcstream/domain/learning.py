"""What the learner is told, and what it answers. The daemon keeps these in the store; replay, in lists."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

AbstainReason = Literal["unsure", "unfamiliar", "human-only"]

# Only a "check" (a spot check, answered on its own) is a random sample of routed mail.
# An "outcome" is where a ticket ended, whether or not anyone moved it.
LabelSource = Literal["import", "review", "bulk", "check", "correction", "outcome"]

UNWANTED = -1  # stands in place of a team's id for mail that nobody wants, such as spam


@dataclass(frozen=True, slots=True)
class TeamGoal:
    """A team, as the learner knows it."""

    id: int
    name: str
    description: str = ""
    target_precision: float | None = None  # the team's own, beside the desk's
    automatic: bool = True


@dataclass(frozen=True, slots=True)
class Goal:
    """What the learner is asked to achieve."""

    teams: tuple[TeamGoal, ...]
    target_precision: float = 0.95
    unwanted_precision: float = 0.98  # of mail set aside as UNWANTED

    @property
    def own_targets(self) -> dict[int, float]:
        """The classes with a target of their own. UNWANTED is allowed at most half of the desk's errors."""
        own = {team.id: team.target_precision for team in self.teams if team.target_precision}
        return own | {UNWANTED: max(self.unwanted_precision, (1 + self.target_precision) / 2)}


@dataclass(slots=True)
class Document:
    """What the learner may read of a message."""

    id: int  # grows with arrival
    subject: str
    text: str
    sender: str = ""  # the customer's address, in normal form
    recipient: str = ""  # the address written to
    signals: tuple[str, ...] = ()  # facts from the headers, such as "list-unsubscribe"
    attachments: tuple[str, ...] = ()  # a digest of each attached file
    # Encoders' outputs, by a key that names the encoder, its token limit and the text that it read. The
    # classifier adds what it lacks and sets `vectors_changed`; the caller stores them and clears that.
    vectors: dict[str, NDArray[np.float16]] = field(default_factory=dict, repr=False, compare=False)
    vectors_changed: bool = field(default=False, repr=False, compare=False)
    # What the classifier has worked out from the text. It is never stored.
    cache: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)


@dataclass(frozen=True, slots=True)
class Prediction:
    """The model's choice for one message, and whether it is sure enough to route it."""

    ranking: tuple[tuple[int, float], ...]  # the best few teams with their probabilities, best first
    abstain_reason: AbstainReason | None  # None: route it to the first team
    check_probability: float = 0.0
    checked: bool = False  # drawn as a spot check
    duplicate_of: int | None = None  # the first of the recent documents that are nearly the same as this one
    notes: dict[str, Any] = field(default_factory=dict)  # a little JSON that the learner wants back

    @property
    def suspended(self) -> bool:
        """Whether the first team's mail was all being held."""
        return "suspended" in self.notes


@dataclass(frozen=True, slots=True)
class Feedback:
    """A team that someone gave a message, and what kind of evidence that is."""

    team: int
    source: LabelSource
    serial: int  # grows with each label given


@dataclass(slots=True)
class Record:
    """A message, what was predicted for it, and what has been said of it since."""

    document: Document
    prediction: Prediction | None = None  # None for imported history, and mail that a rule or thread placed
    label: Feedback | None = None  # the one in force
    earlier: tuple[Feedback, ...] = ()  # its other labels that were not undone, oldest first


@dataclass(frozen=True, slots=True)
class Card:
    """What a model version says about itself."""

    promoted: bool
    reason: str
    labels: int
    last_document: int  # the newest document and label that it was trained on
    last_label: int
    encoder: str  # "" when this version reads words alone
    members: dict[str, float]  # the weight of each
    scores: dict[str, float]


@dataclass(frozen=True, slots=True)
class Explanation:
    """Why the model ranked a team first."""

    words: tuple[tuple[str, float], ...]  # those that counted most for the first team
    similar: tuple[tuple[int, float], ...]  # labelled documents, with their similarity
    read: tuple[tuple[int, int], ...] = ()  # the spans of the text that were read; the rest is boilerplate
    subject_read: bool = True
    evidence: tuple[tuple[str, float], ...] = ()  # the log odds that "sender", "recipient" or a signal added


@dataclass(frozen=True, slots=True)
class Estimate:
    """The precision of routed mail, with its 95% interval and the evidence that it rests on."""

    value: float
    low: float
    high: float
    checks: int  # answered spot checks
    outcomes: int = 0  # routed messages whose final team is known
    moved_share: float | None = None  # the share of misroutes that agents move, if there are outcomes


@dataclass(frozen=True, slots=True)
class Readiness:
    """How far one team is from having its mail routed."""

    state: Literal["learning", "routing", "suspended"]
    labels: int
    precision: Estimate | None


@dataclass(frozen=True, slots=True)
class Status:
    """How the learner is doing, for the Overview and the metrics."""

    precision: Estimate | None  # None is "unknown"
    coverage: float  # the share of recent mail that was routed
    threshold: float
    check_probability: float
    drifting: bool
    accuracy: dict[str, float]  # rolling, on labelled mail: "model", and each member
    mrr: dict[str, float]
    teams: dict[int, Readiness]
    unwanted: Readiness | None = None  # None until some mail has been labelled so


@dataclass
class Learning:
    """What the sorter reports about its model."""

    status: Status
    model: int | None
    trained_at: float | None
    wants_training: bool
    labels: dict[str, int]  # new since the last report, by source
