"""How the trial modes, the stop switch and staffed hours bend a decision."""

from dataclasses import dataclass
from datetime import datetime

from tcstream.config.settings import RoutingSettings
from tcstream.routing.decision import Decision
from tcstream.routing.teams import Team


@dataclass(frozen=True, slots=True)
class Mode:
    settings: RoutingSettings
    stopped: bool

    @property
    def name(self) -> str:
        return "observe" if self.stopped and self.sends else self.settings.mode

    @property
    def sends(self) -> bool:
        return self.settings.mode != "copy"

    def delivers_to(self, team: Team) -> bool:
        return not self.stopped and (self.settings.mode == "live" if team.live is None else team.live)

    def patience(self, decision: Decision, now: float) -> float | None:
        """How long the message may wait undelivered. None: until a person acts."""
        if decision.reason == "loop":
            return None
        if decision.action == "route" or self.name != "live":
            return 0
        return self.settings.hold if decision.waits_for or self._staffed(now) else 0

    def _staffed(self, now: float) -> bool:
        shifts = self.settings.staffed_hours
        moment = datetime.fromtimestamp(now, self.settings.timezone)
        return not shifts or any(shift.covers(moment) for shift in shifts)
