"""C-Inc between retrains: the centroids take each label as it comes, and give it back if it is withdrawn."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from tcstream.learn.auto.encoder import Encoder
from tcstream.learn.auto.ensemble import Ensemble
from tcstream.learn.auto.records import Document
from tcstream.learn.auto.scorers import Centres
from tcstream.learn.auto.spaces import Views
from tcstream.learn.auto.terms import terms_of

GUESSING = "c-inc-backlog"  # the member that also takes confidently classified mail
REMEMBERED = 5000  # of each; a retrain normally comes long before

_Taught = dict[int, tuple[Document, int]]  # by document: a copy with no text, and its team's column


class Tutor:
    def __init__(self, ensemble: Ensemble, encoder: Encoder | None) -> None:
        self.ensemble = ensemble.teachable()
        self.labels: _Taught = {}
        self._guesses: _Taught = {}
        self._encoder = encoder
        self._centres = {name: s for name, s in self.ensemble.scorers.items() if isinstance(s, Centres)}

    def views(self, documents: Sequence[Document]) -> Views:
        return Views(documents, self.ensemble.spaces, self._encoder)

    def teach(self, lessons: Sequence[tuple[Document, int | None]]) -> None:
        """Sets each document's label, in place of any earlier label or guess. None withdraws it."""
        known = [document.id for document, _ in lessons]
        self._move([self.labels.pop(id) for id in known if id in self.labels], -1)
        self._move([self._guesses.pop(id) for id in known if id in self._guesses], -1, GUESSING)
        labelled = [(document, team) for document, team in lessons if team is not None]
        self._move(labelled, 1)
        self.labels |= {document.id: (_bare(document), team) for document, team in labelled}
        while len(self.labels) > REMEMBERED:
            del self.labels[next(iter(self.labels))]

    def guess(self, routed: Sequence[tuple[Document, int]]) -> None:
        """Only if the last retrain found that to help, and no more for a team than it has labels."""
        if GUESSING not in self._centres:
            return
        taken = Counter(team for _, team in self._guesses.values())
        guesses = []
        for document, team in routed:
            known = document.id in self.labels or document.id in self._guesses
            if not known and taken[team] < self.ensemble.sizes[team] and len(self._guesses) < REMEMBERED:
                taken[team] += 1
                self._guesses[document.id] = (_bare(document), team)
                guesses.append((document, team))
        self._move(guesses, 1, GUESSING)

    def _move(self, lessons: Sequence[tuple[Document, int]], weight: float, only: str = "") -> None:
        if not lessons:
            return
        views, teams = self.views([document for document, _ in lessons]), [team for _, team in lessons]
        for name, centres in self._centres.items():
            if only in ("", name):
                weights = np.full(len(teams), weight)
                centres.centroids.partial_fit(views[centres.space], teams, sample_weight=weights)


def _bare(document: Document) -> Document:
    return Document(document.id, "", "", document.vector, terms_of(document))
