"""What a replay came to, in figures and in plain words."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

from tcstream.evaluation.replay import Decision
from tcstream.learn.auto.findings import wilson

TEAM_HEADINGS = ("Team", "Messages", "Routed", "Reviews", "Sent to it", "Precision", "95% interval")


@dataclass(frozen=True, slots=True)
class Figures:
    messages: int
    routed: float  # shares of the messages
    reviews: float
    held: int
    spot_checks: int
    sent: int
    misrouted: int
    precision: float | None  # None if nothing was sent
    precision_interval: tuple[float, float] | None

    @classmethod
    def of(cls, mail: Sequence[Decision], sent: Sequence[Decision] | None = None) -> Self:
        """Precision is that of `sent`: by default, the routed part of `mail`."""
        routed = [decision for decision in mail if decision.routed]
        sent = routed if sent is None else sent
        held, checks = len(mail) - len(routed), sum(decision.audited for decision in mail)
        right = sum(decision.right for decision in sent)
        return cls(
            len(mail),
            len(routed) / len(mail),
            (held + checks) / len(mail),
            held,
            checks,
            len(sent),
            len(sent) - right,
            right / len(sent) if sent else None,
            wilson(right / len(sent), len(sent)) if sent else None,
        )

    def precision_cells(self) -> tuple[str, str]:
        if self.precision is None or self.precision_interval is None:
            return "-", "-"
        return f"{self.precision:.1%}", "{:.1%} to {:.1%}".format(*self.precision_interval)


@dataclass(frozen=True)
class Summary:
    target_precision: float
    overall: Figures
    last_quarter: Figures
    teams: dict[str, Figures]  # the largest first
    confusions: list[tuple[str, str, int]]  # meant for, sent to, messages

    @classmethod
    def of(cls, decisions: Sequence[Decision], target_precision: float) -> Self:
        meant, sent = defaultdict(list), defaultdict(list)
        for decision in decisions:
            meant[decision.truth].append(decision)
            if decision.routed:
                sent[decision.team].append(decision)
        wrong = Counter((each.truth, each.team) for each in decisions if each.routed and not each.right)
        return cls(
            target_precision,
            Figures.of(decisions),
            Figures.of(decisions[len(decisions) * 3 // 4 :]),
            {
                team: Figures.of(meant[team], sent[team])
                for team in sorted(meant, key=lambda t: -len(meant[t]))
            },
            [(*pair, count) for pair, count in wrong.most_common(15)],
        )

    def as_json(self) -> dict[str, Any]:
        parts = asdict(self)
        return {**parts.pop("overall"), **parts}

    def sentences(self) -> list[str]:
        whole, late = self.overall, self.last_quarter
        opening = f"Of {whole.messages:,} messages for {len(self.teams)} teams, starting with no labels,"
        if whole.precision_interval is None:
            return [
                f"{opening} none would have been routed: the evidence never supported a precision of "
                f"{self.target_precision:.1%}. Try a longer history, or a lower --precision."
            ]
        precision, interval = whole.precision_cells()
        missed = whole.precision_interval[1] < self.target_precision
        return [
            f"{opening} tcstream would have routed {whole.routed:.1%}.",
            f"{precision} of those would have reached the right team (95% interval: {interval}). "
            f"You asked for {self.target_precision:.1%}{', so that is a miss' if missed else ''}.",
            f"People would have reviewed {whole.held + whole.spot_checks:,} messages ({whole.reviews:.1%}): "
            f"{whole.held:,} held, and {whole.spot_checks:,} spot checks of routed mail.",
            f"In the last quarter, when it had learnt most, it routed {late.routed:.1%} "
            f"and people reviewed {late.reviews:.1%}.",
        ]

    def team_rows(self) -> list[tuple[object, ...]]:
        return [
            (team, its.messages, f"{its.routed:.1%}", f"{its.reviews:.1%}", its.sent, *its.precision_cells())
            for team, its in self.teams.items()
        ]
