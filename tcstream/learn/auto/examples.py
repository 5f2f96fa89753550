"""The labelled documents that explanations point to."""

from dataclasses import dataclass

from tcstream.learn.ranker import Integers, Matrix

KEPT = 10_000
_FAINT = 0.05  # terms lighter than this hardly move a cosine, and are most of a long message


@dataclass(frozen=True)
class Examples:
    documents: Integers
    rows: Matrix

    @staticmethod
    def of(documents: Integers, rows: Matrix) -> "Examples":
        rows = rows.copy()
        rows.data[rows.data < _FAINT] = 0
        rows.eliminate_zeros()
        return Examples(documents, rows.copy())  # a copy lets go of the room that the faint terms took

    def likeness(self, row: Matrix) -> dict[int, float]:
        cosines = self.rows @ row.toarray().ravel()
        closest = cosines.argsort()[::-1][:50]
        return dict(zip(self.documents[closest].tolist(), cosines[closest].tolist(), strict=True))
