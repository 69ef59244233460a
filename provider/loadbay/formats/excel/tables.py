"""Decides which sheet, rows and columns make up each table."""

from dataclasses import dataclass, replace

import polars as pl

from loadbay.formats.excel import header
from loadbay.formats.excel.header import Match
from loadbay.formats.excel.sheet import Sheet
from loadbay.formats.excel.workbook import Workbook, readable
from loadbay.formats.reading import Reading
from loadbay.options.errors import DataError
from loadbay.options.formats.excel import Area, Box, Excel, column_letters
from loadbay.records.infer import refuse_record
from loadbay.records.names import Names, listed


@dataclass
class Table:
    name: str
    area: Area
    sheet: Sheet
    span: range
    """Its columns in the sheet."""
    top: int
    """The row of its header, or of its first record."""
    bottom: int | None
    """The row after a fixed end."""
    totals_rows: int = 0
    own_names: list[str] | None = None
    match: Match | None = None

    @property
    def first_record(self) -> int:
        return self.top + (self.area.header_rows if self.area.header and not self.own_names else 0)

    def filled_rows(self, start: int, stop: int | None) -> pl.Series:
        rows = (self.sheet.filled(self.span) > 0).arg_true().cast(pl.Int64)
        return rows.filter(rows.is_between(start, self.sheet.height if stop is None else stop, closed="left"))

    def lies_above(self, other: "Table") -> bool:
        return other.sheet is self.sheet and other.top > self.top and bool(set(self.span) & set(other.span))


class Finder:
    def __init__(self, book: Workbook, options: Excel, reading: Reading) -> None:
        self.book, self.reading = book, reading
        self.tables: list[Table] = []
        names = dict.fromkeys([*options.tables, *filter(None, reading.wanted)]) or [""]
        for name in names:
            self.tables.append(self._find(name, options.area(name)))
        for table in self.tables:
            self._note_strays(table)

    def records(self, table: Table) -> pl.Series:
        """The rows that hold its records."""
        below = [other.top for other in self.tables if table.lies_above(other)]
        if table.bottom is None:
            rows = table.filled_rows(table.first_record, _end_above(table, min(below)) if below else None)
        else:
            rows = table.filled_rows(table.first_record, table.bottom - table.totals_rows)
        if table.area.stop_at_blank_row and len(gaps := (rows.diff() > 1).arg_true()):
            self.reading.notes.append(
                f"{len(rows) - gaps[0]:,} row(s) from {table.sheet.place(rows[gaps[0]])} on were left out"
            )
            rows = rows.head(gaps[0])
        elif table.bottom is not None and table.bottom not in below:
            _refuse_growth(table, table.bottom)
        return rows.head(max(len(rows) - table.area.skip_footer, 0))

    def _note_strays(self, table: Table) -> None:
        """A table that was found by its header ends at an empty column, behind which more of it could stand."""
        taken = {at for other in self.tables if other.sheet is table.sheet for at in other.span}
        beside = [at for at in table.sheet.columns if at not in taken and any(table.sheet.row(table.top, [at]))]
        if beside and table.match and not table.area.range:
            letters = ", ".join(map(column_letters, beside))
            self.reading.notes.append(
                f"columns left out beside the header in {table.sheet.place(table.top)}: {letters}"
            )

    def _find(self, name: str, area: Area) -> Table:
        is_placed = area.sheet or area.range or area.header_row or area.header_has
        if area.table or (name and not is_placed):
            with readable():
                tables = self.book.container.named_tables()
            if found := Names(tables).find(area.table or name):
                sheet, box, totals_rows, own_names = tables[found]
                span = range(box.left, box.right or box.left + 1)
                top = box.top + area.skip_rows
                return Table(name, area, self.book.sheet(sheet), span, top, box.bottom, totals_rows, own_names)
            if area.table:
                known = f"It has {listed(tables)}." if tables else "Only xlsx and xlsm are searched; set range instead."
                raise DataError(f"The workbook has no table or named range {area.table!r}. {known}")
        wanted = area.sheet or Names(self.book.names).find(name)
        table = self._place(name, area, self.book.sheet(wanted)) if wanted else self._search(name, area)
        return self._checked(table, is_sheet_known=bool(wanted))

    def _search(self, name: str, area: Area) -> Table:
        sheets = [sheet for sheet in map(self.book.sheet, self.book.visible) if sheet.columns]
        if not sheets:
            raise DataError("No visible sheet of the workbook has any values. Ask for it again, or set sheet.")
        tables = [self._place(name, area, sheet) for sheet in sheets]
        most = max(table.match.names if table.match else 0 for table in tables)
        first, *others = [table for table in tables if (table.match.names if table.match else 0) == most]
        are_notes = not most and len(first.sheet.columns) > 1 and all(len(t.sheet.columns) == 1 for t in others)
        if others and not are_notes and (most or not area.header_has):
            names = listed(table.sheet.name for table in (first, *others))
            suggestion = {"sheet": max(sheets, key=lambda sheet: sheet.height * len(sheet.columns)).name}
            raise DataError(f"The table could be on any of the sheets {names}. Set sheet.", suggestion=suggestion)
        if not name and len(sheets) > 1:
            self.reading.notes.append(f"sheets left out: {listed(s.name for s in sheets if s is not first.sheet)}")
        return first

    def _place(self, name: str, area: Area, sheet: Sheet) -> Table:
        box = Box.parse(area.range) if area.range else Box()
        span = range(box.left, box.right or max(sheet.width, box.left))
        top = area.header_row - 1 if area.header_row else box.top + area.skip_rows
        table = Table(name, area, sheet, span, top, box.bottom)
        if not area.header:
            return table
        rows = table.filled_rows(top, top + 1 if area.header_row else box.bottom)
        taken = [other.match for other in self.tables if other.match and other.sheet is sheet]
        has_neighbours = bool(name or area.header_has) and not area.range
        names = area.header_has or self.reading.table(name).names
        match = header.find_header(sheet, rows, span, names, taken, has_neighbours=has_neighbours)
        if match is None:
            return replace(table, top=rows[0] if len(rows) else top)
        return replace(table, top=match.row, match=match, span=match.columns if has_neighbours else span)

    def _checked(self, table: Table, is_sheet_known: bool) -> Table:
        area, sheet = table.area, table.sheet
        if area.header_has and (table.match is None or table.match.names < len(set(area.header_has))):
            where = f"sheet {sheet.name!r}" if is_sheet_known else "a visible sheet"
            raise DataError(f"No row of {where} holds {listed(area.header_has)}. Check the file and header_has.")
        if area.header and not any(sheet.row(table.top, table.span)):
            raise DataError(
                f"There is no header: {sheet.place(table.top)} is empty. Check sheet, range and header_row."
            )
        if table.match is None and table.name and not (is_sheet_known or area.range or area.header_row):
            raise DataError(f"No Excel table, sheet or header matches the table {table.name!r}. Place it in tables.")
        if area.header and table.match is None:
            if not {"range", "header_row", "skip_rows", "header_rows"} & area.model_fields_set:
                header.refuse_title(sheet, table.filled_rows(table.top, None), table.span)
            rows = table.filled_rows(table.top, table.bottom)
            if len(rows) > 1 and not {"header", "header_row", "header_rows"} & area.model_fields_set:
                refuse_record(sheet.row(rows[0], table.span), sheet.row(rows[1], table.span), sheet.place(rows[0]))
        return table


def _end_above(table: Table, next_top: int) -> int:
    """The next table's title is set off by a blank row, and has one cell to a row."""
    counts, end = table.sheet.filled(table.span), next_top
    for row in range(min(next_top, table.sheet.height) - 1, table.first_record - 1, -1):
        if counts[row] > 1 or (end < next_top and counts[row] == len(table.span)):
            break
        if counts[row] == 0:
            end = row
    return end


def _refuse_growth(table: Table, bottom: int) -> None:
    if not table.area.allow_rows_below and any(table.sheet.row(bottom, table.span)):
        what = f"range {table.area.range}" if table.area.range else f"table {table.area.table or table.name!r}"
        raise DataError(
            f"The {what} ends before {table.sheet.place(bottom)}, which has values too. If the table has grown, "
            "extend it or give a range with no last row, like B2:G. If not, set allow_rows_below."
        )
