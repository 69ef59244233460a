"""Finds a table's header in a sheet, and gives its columns their names."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import polars as pl

from loadbay.formats.excel.sheet import Sheet
from loadbay.formats.reading import Wanted
from loadbay.options.errors import DataError
from loadbay.options.formats.excel import Area, column_letters
from loadbay.records.names import folded

_LOOK_AHEAD = 60


class Match(NamedTuple):
    names: int
    """How many of the known names the row holds."""
    row: int
    columns: range
    """The unbroken run of cells in which they stand."""


def find_header(
    sheet: Sheet, rows: pl.Series, columns: range, names: list[str], taken: Collection[Match], *, has_neighbours: bool
) -> Match | None:
    """The first of these rows that holds the most known names, and is not another table's header."""
    known, best = {folded(name) for name in names}, None
    for searched in (rows.head(_LOOK_AHEAD), rows.slice(_LOOK_AHEAD)) if known else ():
        for row, cells in _known_cells(sheet, searched, columns, known):
            cells = [(at, name) for at, name in cells if not any(row == t.row and at in t.columns for t in taken)]
            # One name further down may be a value, or a label in a title row.
            least = best.names + 1 if best else 1 if row == rows[0] else min(2, len(known))
            if (count := len({name for _, name in cells})) >= least:
                best = Match(count, row, _run(sheet, row, columns, cells))
        if best and (best.names == len(known) or not has_neighbours):
            break
    return best


def _known_cells(
    sheet: Sheet, rows: pl.Series, columns: range, known: set[str]
) -> list[tuple[int, list[tuple[int, str]]]]:
    found: dict[int, list[tuple[int, str]]] = {}
    numbers = rows.to_list()
    for at in filter(sheet.columns.__contains__, columns):
        texts = sheet.columns[at]["text"].gather(rows).to_list()
        spellings = {text for text in set(texts) if text and folded(text) in known}
        for row, text in zip(numbers, texts, strict=True):
            if text in spellings:
                found.setdefault(row, []).append((at, folded(text)))
    return sorted(found.items())


def _run(sheet: Sheet, row: int, columns: range, cells: list[tuple[int, str]]) -> range:
    """Tables that stand side by side have an empty column between them, and may share names."""
    gaps = [columns.start - 1, *(at for at, text in zip(columns, sheet.row(row, columns), strict=True) if not text)]
    runs = [range(left + 1, right) for left, right in zip(gaps, [*gaps[1:], columns.stop], strict=True)]
    best = max(runs, key=lambda run: len({name for at, name in cells if at in run}))
    inside = {name for at, name in cells if at in best}
    needed = [best.start, best.stop - 1, *(at for at, name in cells if name not in inside)]
    return range(min(needed), max(needed) + 1)


def refuse_title(sheet: Sheet, rows: pl.Series, columns: range) -> None:
    """With no names to go by, a first row that is much narrower than the table is more likely a title."""
    top = rows.head(_LOOK_AHEAD)
    counts = sheet.filled(columns).gather(top).to_list()
    first, widest = counts[0], max(counts)
    full = counts.index(widest)
    if first * 2 <= widest or (full and top[full] > top[full - 1] + 1):
        row = top[full] + 1
        raise DataError(
            f"{sheet.place(top[0])}: it names {first} column(s), but the rows after it have {widest}. If the header "
            f"is in row {row}, set header_row={row} or give a schema. If not, set header_row={top[0] + 1}.",
            suggestion={"header_row": row},
        )


def header_cells(sheet: Sheet, row: int, columns: range, area: Area) -> list[str]:
    """The header's text in each column, which may be empty."""
    if area.header_join is None:
        return [(text or "").strip() for text in sheet.row(row, columns)]
    rows = range(row, row + area.header_rows)
    whole = sheet.unmerged(rows)
    parts = zip(*(whole.row(at, columns) for at in rows), strict=True)
    return [area.header_join.join(dict.fromkeys(filter(None, texts))) for texts in parts]


def named_columns(cells: list[str], columns: range, place: str, wanted: Wanted) -> dict[str, int]:
    names = [text or f"column_{number}" for number, text in enumerate(cells, 1)]
    taken = {folded(name) for name in wanted.names}
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if clash := next((name for name in repeated if not wanted.fields or folded(name) in taken), None):
        first, second = [column_letters(at) for at, name in zip(columns, names, strict=True) if name == clash][:2]
        raise DataError(
            f"Columns {first} and {second} of the header in {place} have the same name. Rename one, narrow the "
            "range, or set header=False and skip_rows, and name the columns in a schema."
        )
    return dict(zip(names, columns, strict=True))


def positional_columns(columns: range, wanted: Wanted) -> dict[str, int]:
    names = wanted.names if wanted.fields else []
    if all(re.fullmatch("column_[0-9]+", name) for name in names):
        names = []
    numbered = [f"column_{number}" for number in range(len(names) + 1, len(columns) + 1)]
    return {name: at for at, name in enumerate([*dict.fromkeys(names), *numbered], columns.start)}
