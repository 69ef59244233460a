"""Applies a table's mappings and the error policies to a batch."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from loadbay.options.notation import Notation
from loadbay.options.policies import OnError
from loadbay.options.schema import Field
from loadbay.options.types import NUL, TEXT, Type
from loadbay.records.batch import Batch, reject_frame
from loadbay.records.codes import Code
from loadbay.records.convert.constraints import violations
from loadbay.records.convert.explain import explain
from loadbay.records.convert.patch import each, failed, patch
from loadbay.records.convert.values import convert_values, plain_in
from loadbay.records.render import as_text, only

_FEW_ROWS = 10_000


@dataclass(frozen=True)
class Mapping:
    """How one column of the result is made."""

    field: Field
    name: str
    """The result's name for it."""
    type: Type
    """The result's type, which the field's own type must then fit."""
    source: str | None = None
    """The batch's column. Without it or `extra`, the values are null."""
    extra: Callable[[Batch], pl.Series] | None = None
    required: bool = False


@dataclass(frozen=True)
class Converter:
    mappings: list[Mapping]
    notation: Notation
    on_error: OnError

    def __call__(self, batch: Batch) -> Batch:
        """The good rows, typed, with the bad ones moved to `rejects`."""
        adjusted = Counter(batch.adjusted)
        columns = [_Column(batch, mapping, self, adjusted) for mapping in self.mappings]
        if batch.faults.is_empty() and len(batch.numbers) < _FEW_ROWS:
            self._convert_together(columns)
        frame = pl.DataFrame([column.convert() for column in columns])
        texts = [column for column in columns if column.final.kind == "text"]
        plain = {column.mapping.name: column.stays_plain for column in texts}
        types = {c.mapping.name: own for c in texts if (own := batch.types.get(c.mapping.source or ""))}
        typed = replace(batch, frame=frame, raw=batch.raw_at, plain=plain, types=types, adjusted=adjusted)
        found = [faults for column in columns for faults in column.found]
        if not found:
            return typed
        reasons = pl.concat(found)
        rejects = reject_frame(batch.identify(reasons["row"]).hstack(reasons.drop("row")))
        is_good = pl.repeat(True, len(batch.numbers), eager=True).scatter(reasons["row"].unique().sort(), False)
        return replace(typed.filter(is_good), rejects=pl.concat([batch.rejects, rejects]))

    def _convert_together(self, columns: list["_Column"]) -> None:
        """In a wide or short batch the calls cost more than the values, so columns of one type share them."""
        alike = defaultdict(list)
        for column in columns:
            if column.plain is False and column.source.dtype == pl.String:
                alike[column.own, column.mapping.field.format].append(column)
        for (type_, format_), group in alike.items():
            if len(group) > 1:
                stacked = pl.concat([column.source for column in group], rechunk=True)
                values, size = convert_values(stacked, type_, self.notation, format_), len(group[0].source)
                for at, column in enumerate(group):
                    column.converted = values.slice(at * size, size)

    def inner(self, batch: Batch, fields: list[Field]) -> Batch:
        """Convert the fields inside a record or list."""
        mappings = [Mapping(f, f.name, f.declared_type or TEXT, f.source_name, required=f.required) for f in fields]
        return replace(self, mappings=mappings)(batch)


class _Column:
    """The conversion of one column of one batch."""

    def __init__(self, batch: Batch, mapping: Mapping, converter: Converter, adjusted: Counter[str]) -> None:
        self.batch, self.mapping, self.adjusted = batch, mapping, adjusted
        self.converter, self.notation, self.on_error = converter, converter.notation, converter.on_error
        self.plain = bool(mapping.extra) or batch.plain.get(mapping.source or "", False)
        self.found: list[pl.DataFrame] = []
        self.source = self._source()
        self.converted: pl.Series | None = None
        """The source as its own type, where that was done along with other columns."""
        final, own = mapping.type, mapping.field.declared_type
        is_final = own == final or (own == Type(final.kind) and not final.precision and final.kind != "float")
        self.final = (
            replace(final, altered=None)
            if final.altered == NUL and not (batch.may_hold_nul or mapping.extra)
            else final
        )
        self.own = self.final if own is None or is_final else own

    @property
    def stays_plain(self) -> pl.Series | bool:
        """The rows that are in plain spelling once they have their own type. Text keeps the source's."""
        return self.plain if self.own.kind == "text" and self.source.dtype == pl.String else True

    def convert(self) -> pl.Series:
        field, own, final = self.mapping.field, self.own, self.final
        values = self._typed(self._without_faults(self.source), own, self.plain, field.format)
        if field.fields and field.type in ("record", "list"):
            from loadbay.records.convert.nested import convert_nested  # It brings in numpy and pyarrow.

            values, reasons, adjusted = convert_nested(values, field, self.converter.inner, plain=self.plain is True)
            self.adjusted.update(adjusted)
            self.found += [reasons] if reasons.height else []
        for broken, code, message in violations(field, own, self.source, values):
            self._reject((broken & values.is_not_null()).arg_true(), code, message)
        if own != final:
            values = self._typed(values, final, self.stays_plain, field.format if own.kind == "text" else None)
        if self.mapping.required and values.has_nulls():
            self._require(values)
        return values.alias(self.mapping.name)

    def _source(self) -> pl.Series:
        mapping, batch = self.mapping, self.batch
        if mapping.extra:
            return mapping.extra(batch)
        values = None if mapping.source is None else batch.frame.get_column(mapping.source, default=None)
        if values is None:
            return pl.Series(dtype=pl.String).clear(len(batch.numbers))
        values = values.alias("")  # Polars takes a name such as `^a$` for a pattern.
        if isinstance(values.dtype, pl.Categorical | pl.Enum):
            values = values.cast(pl.String)
        if self.notation.null_values and values.dtype == pl.String:
            values = only(values, ~values.is_in(self.notation.null_values))
        return values

    def _without_faults(self, values: pl.Series) -> pl.Series:
        if self.batch.faults.is_empty():
            return values
        faults = self.batch.faults.filter(
            pl.col("column") == pl.lit(self.mapping.source, pl.String),
            pl.col("number").is_in(self.batch.numbers.implode()),
        )
        rows = self.batch.numbers.search_sorted(faults["number"])
        self._report(faults.select("code", "message", "value").with_columns(row=rows))
        return patch(values, rows, values.clear(len(rows)))

    def _typed(self, source: pl.Series, type_: Type, plain: pl.Series | bool, format_: str | None) -> pl.Series:
        if isinstance(plain, pl.Series):
            own, typed = (
                self._typed(only(source, rows), type_, flag, format_) for rows, flag in ((~plain, False), (plain, True))
            )
            return typed.zip_with(plain, own)
        notation = plain_in(self.notation) if plain else self.notation
        values, self.converted = self.converted, None
        if values is None:
            values = convert_values(source, type_, notation, format_)
        if plain and format_ and values.null_count() > source.null_count():
            values = values.zip_with(values.is_not_null(), convert_values(source, type_, notation))
        if plain and self.batch.shown_digits and values.null_count() > source.null_count():
            values = self._as_shown(source, values, type_)
        if values.null_count() == source.null_count():
            return values
        rows = failed(source, values).arg_true()
        bad = source.gather(rows)
        reasons = explain(bad, type_, notation, format_).with_columns(value=as_text(bad), row=rows)
        self._report(reasons)
        if self.on_error.truncation == "warn" and type_.kind == "text":
            long = reasons.filter(pl.col("code") == Code.TRUNCATION.value)
            values = patch(values, long["row"], long["value"].str.head(type_.length or 0))
        return values

    def _as_shown(self, source: pl.Series, values: pl.Series, type_: Type) -> pl.Series:
        """A workbook stores =0.1+0.2 as 0.30000000000000004, and shows and means 0.3."""
        if type_.kind not in ("integer", "decimal") or source.dtype != pl.String:
            return values
        rows = (failed(source, values) & source.str.contains(r"\A-?[0-9]+\.[0-9]+\z")).arg_true()
        shown = each(source.gather(rows), lambda text: f"{float(text):.{self.batch.shown_digits}g}", pl.String())
        return patch(values, rows, convert_values(shown, type_))

    def _require(self, values: pl.Series) -> None:
        rows = values.is_null().arg_true()
        for reasons in self.found:
            rows = rows.filter(~rows.is_in(reasons["row"].implode()))
        self._reject(rows, Code.MISSING, "a required value is empty")

    def _reject(self, rows: pl.Series, code: Code, message: str) -> None:
        if len(rows):
            reasons = pl.DataFrame({"value": as_text(self.source.gather(rows)), "row": rows})
            self._report(reasons.with_columns(code=pl.lit(code.value), message=pl.lit(message)))

    def _report(self, reasons: pl.DataFrame) -> None:
        """Count the reasons that a policy forgives, and keep the others."""
        for (code,), group in reasons.partition_by("code", as_dict=True).items():
            if getattr(self.on_error, str(code), "reject") in ("warn", "null"):
                self.adjusted[str(code)] += group.height
                continue
            detail = pl.lit(None, pl.String)
            if letters := self.batch.cells.get(self.mapping.source or ""):
                places = self.batch.numbers if self.batch.lines is None else self.batch.lines
                detail = pl.lit(f"cell {letters}" + places.gather(group["row"]).cast(pl.String))
            column = pl.lit(self.mapping.field.name)
            self.found.append(group.select("row", "code", "message", "value", column=column, detail=detail))
