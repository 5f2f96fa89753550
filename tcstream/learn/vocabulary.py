"""Terms to sparse rows of counts."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Self
from zlib import crc32

import numpy as np
from scipy.sparse import csr_matrix


class _Columns(dict[str, int]):
    """A dictionary, so that looking up a known term runs no Python code."""

    def __init__(self, terms: Sequence[str], spare: int) -> None:
        super().__init__(zip(terms, count()))
        self.known, self.spare = len(terms), spare

    def __missing__(self, term: str) -> int:
        return self.known + crc32(term.encode()) % self.spare if self.spare else -1


class Vocabulary:
    """Gives each known term a column.

    Unknown terms are dropped, unless there are `spare` columns. They are then hashed into those, so that an
    incremental model can learn a word that was first seen after training.
    """

    def __init__(self, terms: Iterable[str], spare: int = 0) -> None:
        self.terms = list(terms)
        self.spare = spare
        self.width = max(len(self.terms) + spare, 1)  # estimators refuse a matrix with no columns
        self._columns = _Columns(self.terms, spare)

    @classmethod
    def of(
        cls,
        documents: Iterable[Sequence[str]],
        min_documents: int = 1,
        limit: int | None = None,
        spare: int = 0,
    ) -> Self:
        """The terms found in at least `min_documents` documents, or the `limit` most widespread of them."""
        spread: Counter[str] = Counter()
        for terms in documents:
            spread.update(set(terms))
        common = sorted(term for term, found in spread.items() if found >= min_documents)
        return cls(sorted(common, key=spread.__getitem__, reverse=True)[:limit], spare)

    def columns(self, terms: Sequence[str]) -> list[int]:
        """The column of each term; -1 where it has none."""
        return list(map(self._columns.__getitem__, terms))

    def count(self, documents: Iterable[Sequence[str]]) -> csr_matrix:
        """A row of term counts for each document."""
        column_of = self._columns.__getitem__
        rows = [np.fromiter(map(column_of, terms), np.int32, len(terms)) for terms in documents]
        if not rows:
            return csr_matrix((0, self.width))
        columns = np.concatenate(rows)
        owners = np.repeat(np.arange(len(rows), dtype=np.int64), [len(row) for row in rows])
        # One vectorised sort of the whole batch is faster than scipy's sort of each row.
        cells, counts = np.unique((owners << 32 | columns)[columns >= 0], return_counts=True)
        starts = np.searchsorted(cells, np.arange(len(rows) + 1, dtype=np.int64) << 32)
        return csr_matrix(
            (counts.astype(np.float64), (cells & 0xFFFFFFFF).astype(np.int32), starts.astype(np.int32)),
            shape=(len(rows), self.width),
        )
