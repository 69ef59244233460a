"""Finds the delimiter and the header among a file's first lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from loadbay.formats.csv.grammar import Grammar
from loadbay.formats.reading import Wanted
from loadbay.options.errors import DataError, OptionError
from loadbay.options.formats.csv import Csv
from loadbay.records.infer import refuse_record
from loadbay.records.names import folded, header_names, listed

CANDIDATES = (",", ";", "\t", "|")
_LOOK_AHEAD = 60


@dataclass
class Row:
    line: int
    """Counted from 0 in the block."""
    end: int
    """The characters up to the row's end."""
    values: list[str | None]

    @property
    def filled(self) -> int:
        return sum(value is not None for value in self.values)


@dataclass
class Header:
    grammar: Grammar
    names: list[str]
    text: str = ""
    """Everything before the first record."""
    values: list[str | None] | None = None
    title_lines: int = 0


def find_header(top: str, first_line: int, grammars: list[Grammar], options: Csv, wanted: Wanted) -> Header | None:
    """None for a file with only blank lines."""
    start = 0
    if hint := re.match(r'"?sep=(.)"?(?:\r\n?|\n)', top):  # Excel's way to name the delimiter.
        start = 1
        if options.delimiter is None and hint[1].isascii():
            grammars = [Grammar(hint[1], options.quote, grammars[0].escape, options.trim)]
    by_name, samples = None, {}
    # Most headers are on the first line, and then the lines after it need no look.
    for count in (options.header_rows, _LOOK_AHEAD):
        samples = {g: rows for g in grammars if (rows := list(islice(_rows(top, g, start), count)))}
        if not samples:
            return None
        if options.header in ("use", "check") and (by_name := _by_names(samples, wanted, options, count < _LOOK_AHEAD)):
            break
    grammar, at = by_name or (_by_shape(samples, first_line, options, wanted), 0)
    rows = samples[grammar][at:]
    place = f"line {first_line + rows[0].line}"
    if not rows[0].values:
        raise DataError(f"{place}: the first row is badly quoted. Fix it, or set quote, escape or skip_rows.")
    if options.header == "none":
        return Header(grammar, _positional(rows, wanted, options, place), top[: hint.end()] if hint else "")
    if rows[1:] and not by_name and "header" not in options.model_fields_set:
        refuse_record(rows[0].values, rows[1].values, place)
    rows = rows[: options.header_rows]
    if options.header == "use":
        names = header_names(_joined(rows, options), place)
    else:
        names = _positional(rows, wanted, options, place)
    return Header(grammar, names, top[: rows[-1].end], rows[0].values, at)


def _rows(top: str, grammar: Grammar, start: int) -> Iterator[Row]:
    """The rows that are not blank. A badly quoted one has no values."""
    line = 0
    for piece in grammar.piece.finditer(top):
        values = grammar.split(piece[0])
        if line >= start and (values is None or any(value and value.strip() for value in values)):
            yield Row(line, piece.end(), values or [])
        line += len(piece[0].encode().splitlines())


def _by_names(
    samples: dict[Grammar, list[Row]], wanted: Wanted, options: Csv, most: bool
) -> tuple[Grammar, int] | None:
    """The first row that holds the most known names; with `most`, more than half of them."""
    known = {folded(name) for name in wanted.names}
    best, found = (0, 0, 0), None
    for grammar, rows in samples.items() if known else ():
        for at, row in enumerate(rows):
            names = _joined(rows[at : at + options.header_rows], options)
            matches = len(known & {folded(name) for name in names if name})
            # One name further down may be a value, or a label in a title row.
            is_credible = matches >= (1 if at == 0 else min(2, len(known)))
            if (
                is_credible
                and (not most or matches * 2 > len(known))
                and (score := (matches, -row.line, len(row.values))) > best
            ):
                best, found = score, (grammar, at)
    return found


def _by_shape(samples: dict[Grammar, list[Row]], first_line: int, options: Csv, wanted: Wanted) -> Grammar:
    """The one delimiter that splits the first row, or else the rows after it too."""
    splitting = [grammar for grammar, rows in samples.items() if len(rows[0].values) > 1]
    if len(splitting) > 1:
        splitting = [g for g in splitting if _usual_width(samples[g]) == len(samples[g][0].values)] or splitting
    if len(splitting) > 1:
        raise DataError(
            f"line {first_line + samples[splitting[0]][0].line}: the delimiter could be any of "
            f"{listed(grammar.delimiter for grammar in splitting)}. Set delimiter."
        )
    chosen = splitting[0] if splitting else next(iter(samples))
    if options.header != "none" and "skip_rows" not in options.model_fields_set:
        _refuse_title(samples, chosen, first_line)
    return chosen


def _refuse_title(samples: dict[Grammar, list[Row]], chosen: Grammar, first_line: int) -> None:
    first = samples[chosen][0]
    for rows in sorted(samples.values(), key=_usual_width, reverse=True):
        width = _usual_width(rows[1:])
        full = next((row for row in rows[1:] if row.filled == len(row.values) == width), None)
        is_padded = len(first.values) == width and first.filled * 2 <= width and first.values[-1:] == [None]
        is_narrow = len(first.values) * 2 <= width or (len(first.values) < width - 1 and len(rows) > 3)
        if full and width > 1 and (is_padded or is_narrow):
            skip = first_line - 1 + full.line
            raise DataError(
                f"line {first_line + first.line} names {first.filled} column(s), but the rows after it have {width}. "
                f"If the header is on line {skip + 1}, set skip_rows={skip} or give a schema. "
                "If this line is the header, set skip_rows=0.",
                suggestion={"skip_rows": skip},
            )


def _usual_width(rows: list[Row]) -> int:
    """The width that most rows have; 0 if there is none."""
    widths = [len(row.values) for row in rows]
    usual = max(widths, key=widths.count, default=0)
    return usual if widths.count(usual) * 2 > len(widths) else 0


def _joined(rows: list[Row], options: Csv) -> list[str | None]:
    if options.header_join is None:
        return rows[0].values
    columns = ([row.values[at] for row in rows if at < len(row.values)] for at in range(len(rows[0].values)))
    return [options.header_join.join(filter(None, parts)) for parts in columns]


def _positional(rows: list[Row], wanted: Wanted, options: Csv, place: str) -> list[str]:
    width = (options.header == "none" and _usual_width(rows)) or len(rows[0].values)
    numbered = [f"column_{number}" for number in range(1, width + 1)]
    if not wanted.fields:
        if options.header == "check":
            raise OptionError("header='check' needs a schema to check the header against.")
        return numbered
    expected = wanted.names
    if options.header != "check":
        by_number = all(re.fullmatch("column_[0-9]+", name) for name in expected)
        return numbered if by_number else expected
    same = str.strip if options.case_sensitive else folded
    found = [same(name or "") for name in _joined(rows, options)]
    for at, name in enumerate(expected):
        if found[at : at + 1] != [same(name)]:
            raise DataError(f"{place}: column {at + 1} of the header is not {name!r}. Fix the file or the schema.")
    if len(found) > len(expected):
        raise DataError(f"{place}: the header has {len(found)} columns and the schema {len(expected)}.")
    return expected
