"""Basic background knowledge (Silva and Ribeiro, section 3)."""

from collections.abc import Sequence

from tcstream.learn.ibk import Ibk
from tcstream.learn.ranker import Ranker


class Bbk(Ibk):
    """A single round of `Ibk`: adds the unlabelled documents whose margin exceeds `delta`, and retrains."""

    def __init__(
        self,
        estimator: Ranker | None = None,
        delta: float | None = None,
        share: float = 0.8,
        weight: float = 0.25,
    ) -> None:
        super().__init__(estimator, share=share, weight=weight)
        self.delta = delta

    def _schedule(self) -> Sequence[float | None]:
        return [self.delta]
