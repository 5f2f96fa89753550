"""CSV and TSV, with whichever separator the file uses."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

from tcstream.errors import UserError
from tcstream.history.options import ReadOptions
from tcstream.history.records import Record
from tcstream.history.rows import Skipped
from tcstream.history.sources import LARGEST_ITEM, Source
from tcstream.history.tables import SAMPLE_ROWS, Lines, header_score, is_bare, table_records, width

_SEPARATORS = "\t;,|"
_SAMPLE_LINES = 500
_MOST_REREAD = 1_000_000  # lines, beyond the file's own: bounds the time that broken quoting can cost

csv.field_size_limit(LARGEST_ITEM)


def delimited_records(source: Source, options: ReadOptions) -> Iterator[Record | Skipped]:
    sample = list(islice(filter(str.strip, source.lines()), _SAMPLE_LINES))

    def rows_with(separator: str) -> list[list[object]]:
        lines = islice(_split(source.name, sample, separator), SAMPLE_ROWS)
        return [list(line[1]) for line in lines if not isinstance(line, Skipped)]

    def fit(separator: str) -> tuple[int, int, int]:
        rows = rows_with(separator)
        header = max((header_score(cells, options) for cells in rows), default=0)
        pairs = sum(len(cells) > 1 for cells in rows) if is_bare(rows, options) else 0
        return header if header >= 2 else 0, pairs, sum(width(cells) > 1 for cells in rows)

    separator = max(_SEPARATORS, key=fit)
    lines = _split(source.name, source.lines(), separator)
    if separator == "\t" and is_bare(rows_with(separator), options):
        lines = map(_tabs_kept_in_text, lines)
    return table_records(source.name, lines, options)


def _tabs_kept_in_text(line: Skipped | tuple[str, object]) -> Skipped | tuple[str, list[str]]:
    if isinstance(line, Skipped):
        return line
    place, cells = line
    assert isinstance(cells, list)
    return place, cells if len(cells) <= 2 else [cells[0], "\t".join(cells[1:])]


class _Rewindable:
    """Lines that can be put back, so that a stray quote costs one row and not the rest of the file."""

    def __init__(self, lines: Iterable[str]) -> None:
        self.taken: list[str] = []
        self._lines = iter(lines)
        self._returned: deque[str] = deque()
        self._size = 0

    def __iter__(self) -> "_Rewindable":
        return self

    def __next__(self) -> str:
        line = self._returned.popleft() if self._returned else next(self._lines)
        self._size = len(line) + (self._size if self.taken else 0)
        self.taken.append(line)
        if self._size > LARGEST_ITEM:
            raise csv.Error("row too large")
        return line

    def keep_first(self) -> None:
        self._returned.extendleft(reversed(self.taken[1:]))
        del self.taken[1:]


def _split(name: str, text: Iterable[str], separator: str) -> Lines:
    lines = _Rewindable(text)
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=separator != "\t")
    number, reread = 1, 0
    while True:
        place, cells = f"{name}:{number}", None
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            pass
        # Programs write TSV with no quoting at all, and there a quote is only a character.
        if cells is None or (separator == "\t" and _are_rows(lines.taken)):
            reread += len(lines.taken) - 1
            if reread > _MOST_REREAD + 10 * number:
                raise UserError(f"{place}: the quotes are broken in row after row. Export the file again.")
            lines.keep_first()
            cells = _without_quoting(lines.taken[0], separator)
        yield Skipped(place, "a quote in it is not closed") if cells is None else (place, cells)
        number += len(lines.taken)
        lines.taken.clear()


def _are_rows(lines: list[str]) -> bool:
    tabs = lines[0].count("\t")
    return len(lines) > 1 and all(line.count("\t") == tabs and not line[0].isspace() for line in lines[1:])


def _without_quoting(line: str, separator: str) -> list[str] | None:
    cells = line.rstrip("\n").split(separator)
    return cells if separator == "\t" or not any(cell.count('"') % 2 for cell in cells) else None
