"""Rows of cells to records: finds the header under any title, or does without one."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from tcstream.errors import UserError
from tcstream.history.columns import find_columns, has_body, what_is_missing
from tcstream.history.options import ReadOptions
from tcstream.history.records import Record
from tcstream.history.rows import Skipped

Cells = Sequence[object]
Lines = Iterator[tuple[str, Cells] | Skipped]  # each row with its place

SAMPLE_ROWS = 50  # the header is among these
_LONGEST_BARE_LABEL = 80


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def width(cells: Cells) -> int:
    """Spreadsheets pad rows with empty cells, which do not count."""
    count = len(cells)
    while count and is_blank(cells[count - 1]):
        count -= 1
    return count


def header_score(cells: Cells, options: ReadOptions) -> int:
    """2 or more for a row that can only be a header."""
    columns = find_columns(cells, options)
    return len(set(columns.values())) + (has_body(columns) and ("label" in columns or bool(options.team)))


def is_bare(rows: Sequence[Cells], options: ReadOptions) -> bool:
    """Whether these are labels and texts with no header."""
    pairs = [(str(cells[0]), str(cells[1])) for cells in rows if width(cells) == 2]
    if not pairs or len(pairs) < sum(width(cells) > 2 for cells in rows) * 4 or options.text_column:
        return False
    if options.label_column or any(header_score(cells, options) >= 2 for cells in rows):
        return False
    known = find_columns(pairs[0], options)
    if 1 in known.values() or (known.get("label") == 0 and len(pairs[0][1].split()) < 3):
        return False
    labels, texts = (sum(map(len, column)) for column in zip(*pairs, strict=True))
    return labels < _LONGEST_BARE_LABEL * len(pairs) and (labels < 2 * texts or len(dict(pairs)) < len(pairs))


def table_records(
    name: str, lines: Lines, options: ReadOptions, needs_header: bool = False
) -> Iterator[Record | Skipped]:
    lines = (line for line in lines if isinstance(line, Skipped) or width(line[1]))
    sample = list(islice(lines, SAMPLE_ROWS))
    rows = [line for line in sample if not isinstance(line, Skipped)]
    if not rows:
        raise UserError(f"{name} has no rows that can be read. Check that the export worked.")
    if not needs_header and is_bare([cells for _, cells in rows], options):
        _refuse_unknown_header(name, [cells for _, cells in rows if width(cells) == 2])
        header: Cells = ("label", "text")
    else:
        best = max(rows, key=lambda row: (header_score(row[1], options), width(row[1]) > 1))
        header, sample = best[1], sample[sample.index(best) + 1 :]
    if missing := what_is_missing(name, header, options):
        raise missing
    columns = find_columns(header, options)
    needed = max(columns.get(role, 0) for role in ("label", "text", "raw")) + 1
    for line in chain(sample, lines):
        if isinstance(line, Skipped):
            yield line
            continue
        place, cells = line
        if len(cells) < needed or (len(cells) > len(header) and width(cells) > len(header)):
            yield Skipped(
                place, f"it has {len(cells)} of {len(header)} cells; check its separators and quotes"
            )
        elif cells != header:  # exports that were joined repeat it
            yield Record(
                place, {role: cells[at] if at < len(cells) else None for role, at in columns.items()}
            )


def _refuse_unknown_header(name: str, pairs: list[Cells]) -> None:
    first, *rest = pairs
    labels = [cells[0] for cells in rest]
    one_word = [len(str(cells[1]).split()) == 1 for cells in pairs]
    if one_word[0] and not any(one_word[1:]) and first[0] not in labels and len(set(labels)) < len(labels):
        raise UserError(
            f"{name} starts with {first[0]!r} and {first[1]!r}, which look like the names of its columns. "
            "Say which is which with --label-column and --text-column."
        )
