"""Counts and adds up records, and compares the result with the figures that the file states."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Context, Decimal, localcontext

import polars as pl

from loadbay.formats.reading import Reading
from loadbay.options.errors import DataError, OptionError
from loadbay.options.formats.totals import ControlTotal
from loadbay.options.notation import Notation
from loadbay.options.schema import Field
from loadbay.options.types import MAX_PRECISION, Type
from loadbay.records.batch import Batch
from loadbay.records.convert import convert_values
from loadbay.records.convert.constraints import search
from loadbay.records.convert.patch import failed, whole
from loadbay.records.convert.values import PLAIN
from loadbay.records.names import Names
from loadbay.records.render import only

WAIVER = "# Loadbay rejects: keep this last line. The control totals are those of the whole file."
"""Ends a reject file, which holds only some of the records. Being last, it is lost whenever the file is cut."""
WAIVER_REACH = 4096
"""How many bytes from the end of a file the waiver can begin."""

Locate = Callable[[ControlTotal, str], str | None]
"""Gives the text of a total in one line."""
_EXACT = Context(prec=10_000)


@dataclass
class _Figure:
    total: ControlTotal
    value: Decimal
    implied_decimals: int
    unreadable: int | None = None
    """The first line whose value is no number."""


class Tally:
    def __init__(self, totals: list[ControlTotal], notation: Notation, reading: Reading) -> None:
        self.notation, self.reading = notation, reading
        self._figures = [_Figure(total, Decimal(total.plus), total.implied_decimals or 0) for total in totals]

    def add(self, batch: Batch, fields: list[Field] | None, *, is_data: bool = True) -> None:
        """Take the batch's rows. Records that are not data count only in the totals that name their type."""
        for figure in self._figures:
            if batch.table in figure.total.of or (is_data and not figure.total.of):
                with localcontext(_EXACT):
                    self._add(figure, batch, fields or [])

    def check(self, header: list[str], footer: list[str], locate: Locate) -> None:
        for figure in self._figures:
            total = figure.total
            with localcontext(_EXACT):
                stated = self._stated(figure, footer[::-1] if total.record == "footer" else header, locate)
                found = figure.value % 10**total.digits if total.digits else figure.value
            if stated != found:
                raise DataError(f"A control total does not hold: {_difference(figure, stated, found)}")
        self.reading.checks.append("control totals")

    def waive(self) -> None:
        self.reading.notes.append("it is a reject file, so its control totals were not checked")

    def _add(self, figure: _Figure, batch: Batch, fields: list[Field]) -> None:
        total = figure.total
        for name, pattern in total.where.items():
            batch = batch.filter(search(batch.frame[_column(name, batch, fields)].fill_null(""), whole(pattern)))
        if total.sum is None:
            figure.value += len(batch.numbers)
            return
        column = _column(total.sum, batch, fields)
        if total.implied_decimals is None:
            figure.implied_decimals = next((f.implied_decimals or 0 for f in fields if f.source_name == column), 0)
        text = batch.frame[column]
        text = only(text, ~text.is_in(self.notation.null_values).fill_null(False))
        numbers = convert_values(text, Type("decimal"), PLAIN if batch.plain.get(column) else self.notation)
        figure.value += _exact_sum(numbers.drop_nulls())
        bad = [*batch.numbers.filter(failed(text, numbers))[:1], *batch.faults.filter(column=column)["number"][:1]]
        figure.unreadable = figure.unreadable or min(bad, default=None)

    def _stated(self, figure: _Figure, lines: list[str], locate: Locate) -> Decimal:
        total = figure.total
        if total.pattern:
            text = next((match[1] for line in lines if (match := re.search(total.pattern, line))), None)
        else:
            text = locate(total, lines[0]) if lines else None
        number = convert_values(pl.Series([text], dtype=pl.String), Type("decimal"), self.notation)[0]
        if number is None:
            raise DataError(
                f"The {total.record} does not state {_name(total)} where control_totals says. "
                "If the file was cut short, ask for it again."
            )
        return Decimal(number) if "." in number else Decimal(number).scaleb(-figure.implied_decimals)


def _column(name: str, batch: Batch, fields: list[Field]) -> str:
    source = next((field.source_name for field in fields if field.name == name), name)
    if (column := Names(batch.frame.columns).find(source)) is None:
        where = f"the record type {batch.table!r} has no such field; set `of`" if batch.table else "the file lacks it"
        raise (OptionError if batch.table else DataError)(f"control_totals names {name!r}, but {where}.")
    return column


def _exact_sum(numbers: pl.Series) -> Decimal:
    sizes = numbers.str.len_bytes()
    scale = (sizes - numbers.str.find(".", literal=True) - 1).max() or 0
    longest = sizes.max() or 0
    assert isinstance(scale, int) and isinstance(longest, int)
    if longest + scale + len(str(len(numbers))) > MAX_PRECISION:
        return sum(map(Decimal, numbers), Decimal())
    return Decimal(numbers.cast(pl.Decimal(MAX_PRECISION, scale)).sum())


def _name(total: ControlTotal) -> str:
    what = f"the sum of {total.sum!r}" if total.sum else "the record count"
    conditions = " and ".join(f"{name} matches {pattern}" for name, pattern in total.where.items())
    return what + (f" of {', '.join(total.of)}" if total.of else "") + (f" where {conditions}" if conditions else "")


def _difference(figure: _Figure, stated: Decimal, found: Decimal) -> str:
    """A sum can be one row's value, and so can a figure in a cut file's last line: neither is shown."""
    total = figure.total
    if figure.unreadable:
        return f"{_name(total)} cannot be made, as line {figure.unreadable} has no number there. Fix that line."
    counted = "" if total.sum else f" {found:,},"
    return (
        f"{_name(total)} is{counted} {'less' if found < stated else 'more'} than the {total.record} states. "
        "Ask for the file again."
    )
