"""The trained members and their weights: documents in, a score for each team out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tcstream.learn.auto.members import MEMBERS
from tcstream.learn.auto.scorers import Centres, Scorer
from tcstream.learn.auto.spaces import Spaces, Views
from tcstream.learn.auto.stacking import TEAM_SIZE
from tcstream.learn.ranker import Floats, Integers


@dataclass(frozen=True)
class Ensemble:
    spaces: Spaces
    scorers: dict[str, Scorer]
    weights: dict[str, float]
    sizes: Integers  # each team's labels

    @property
    def uses_encoder(self) -> bool:
        return self.spaces.centre is not None

    @property
    def reads_backlog(self) -> bool:
        return any(MEMBERS[name].reads_backlog for name in self.scorers)

    def scores(self, views: Views) -> dict[str, Floats]:
        return {name: scorer(views[scorer.space]) for name, scorer in self.scorers.items()}

    def logits(self, scores: Mapping[str, Floats]) -> Floats:
        sizes = scores.get(TEAM_SIZE, np.log(self.sizes + 0.5))
        members = sum(self.weights[name] * scores[name] for name in self.scorers)
        return np.asarray(members + self.weights.get(TEAM_SIZE, 0.0) * sizes, dtype=np.float64)

    def closeness(self, scores: Mapping[str, Floats]) -> Floats:
        """How much each document is like the mail of any team."""
        name = "encoder-centroids" if self.uses_encoder else "c-inc"
        return np.asarray(scores[name].max(axis=1))

    def teachable(self) -> Self:
        """A copy whose centroids can take labels without changing this one's."""
        copies = {name: replace(each) for name, each in self.scorers.items() if isinstance(each, Centres)}
        return replace(self, scorers=self.scorers | copies)
