"""Typed values as a file's notation spells them. A value that would not read back the same is refused."""

from dataclasses import dataclass

import polars as pl

from loadbay.options.errors import DataError
from loadbay.options.notation import Notation
from loadbay.options.schema import Field
from loadbay.records.convert import convert_values, type_of
from loadbay.records.render import as_text, defused
from loadbay.records.zoned import is_coded


class Misfit(DataError):
    """A value in this row of a batch cannot be written."""

    def __init__(self, row: int, column: str | None, message: str) -> None:
        super().__init__(message)
        self.row, self.column = row, column


def refuse(mask: pl.Series, column: str | None, message: str) -> None:
    if mask.any():
        raise Misfit(mask.arg_true()[0], column, message)


def is_number(field: Field) -> bool:
    return field.declared_type is not None and field.declared_type.kind in ("integer", "decimal", "float")


@dataclass
class Spelling:
    notation: Notation
    for_spreadsheets: bool

    def __call__(self, values: pl.Series, field: Field) -> pl.Series:
        """Null stays null, unless `null_values` has a word for it."""
        text, nulls = self._text(values, field), self.notation.null_values
        if not nulls or is_coded(field):
            return text
        refuse(text.is_in(nulls), field.name, "the value is among null_values, so it would be read as null")
        return text.fill_null(nulls[0])

    def of_text(self, text: pl.Series) -> pl.Series:
        return defused(text) if self.for_spreadsheets else text

    def _text(self, values: pl.Series, field: Field) -> pl.Series:
        notation = self.notation
        if values.dtype == pl.Boolean:
            return values.replace_strict({True: notation.true_values[0], False: notation.false_values[0]})
        if values.dtype == pl.Binary and field.format == "base64":
            return values.bin.encode("base64")
        if format_ := self._format(values, field):
            return self._formatted(values, field, format_)
        text = as_text(values)
        if is_number(field) and notation.decimal_mark != "." and not is_coded(field):
            return text.str.replace(".", notation.decimal_mark, literal=True)
        return text if is_number(field) or values.dtype != pl.String else self.of_text(text)

    def _format(self, values: pl.Series, field: Field) -> str | None:
        notation, dtype = self.notation, values.dtype
        if isinstance(dtype, pl.Datetime):
            by_date = notation.date_format and f"{notation.date_format} %H:%M:%S%.f{'%:z' if dtype.time_zone else ''}"
            return field.format or notation.timestamp_format or by_date
        return field.format or (notation.date_format if dtype == pl.Date else None) if dtype.is_temporal() else None

    def _formatted(self, values: pl.Series, field: Field, format_: str) -> pl.Series:
        is_zoned = isinstance(values.dtype, pl.Datetime) and values.dtype.time_zone
        local = values.dt.convert_time_zone(self.notation.timezone or "UTC") if is_zoned else values
        text = local.dt.to_string(format_.replace("%f", "%6f"))
        again = convert_values(text, type_of(values.dtype), self.notation, field.format)
        message = f"the format {format_!r} would lose part of the value, such as its century, fraction or zone"
        refuse(again.ne_missing(values), field.name, message)
        return text
