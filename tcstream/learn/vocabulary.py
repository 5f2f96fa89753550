"""Terms to sparse rows of counts."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Self
from zlib import crc32

import numpy as np
from scipy.sparse import csr_matrix


class Vocabulary:
    """Gives each known term a column.

    Unknown terms are dropped, unless there are `spare` columns. They are then hashed into those, so that an
    incremental model can learn a word that was first seen after training.
    """

    def __init__(self, terms: Iterable[str], spare: int = 0) -> None:
        self.terms = list(terms)
        self.spare = spare
        self.width = max(len(self.terms) + spare, 1)  # estimators refuse a matrix with no columns
        self._columns = {term: column for column, term in enumerate(self.terms)}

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
        columns = list(map(self._columns.get, terms, repeat(-1)))
        if self.spare and -1 in columns:
            known, spare = len(self.terms), self.spare
            return [
                column if column >= 0 else known + crc32(term.encode()) % spare
                for term, column in zip(terms, columns, strict=True)
            ]
        return columns

    def count(self, documents: Iterable[Sequence[str]]) -> csr_matrix:
        """A row of term counts for each document."""
        rows = [np.array(self.columns(terms), dtype=np.int32) for terms in documents]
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
