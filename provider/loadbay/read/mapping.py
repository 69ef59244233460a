"""Matches a source's columns, a schema's fields and a table's columns by name."""

from dataclasses import dataclass, field

import polars as pl

from loadbay.destinations.table import Column
from loadbay.options.errors import DataError, OptionError
from loadbay.options.schema import Field
from loadbay.options.types import TEXT, Type
from loadbay.records.convert import Mapping, type_of
from loadbay.records.names import Names, folded, listed


@dataclass
class Target:
    """What one table's rows must become."""

    columns: list[Column] | None = None
    """The destination's columns. Without them, the source's or the schema's are taken."""
    name: str = ""
    required: list[str] = field(default_factory=list)
    """Columns that must be sent and filled, whatever the table says: keys and versions."""
    expected: list[str] = field(default_factory=list)
    """With no schema, the columns that the feed's last file had."""
    types: dict[str, Type] = field(default_factory=dict)
    """Inferred types, by source column."""
    inserts_only: bool = True
    """Every row is a new one, so it needs each column that has no default."""

    def __post_init__(self) -> None:
        self._by_name = {column.name: column for column in self.columns or ()}
        self._names = Names(self._by_name)

    def find(self, name: str) -> Column | None:
        return self._by_name.get(self._names.find(name) or "")

    def mapping(self, field: Field, source: str | None, dtype: pl.DataType | None) -> Mapping:
        if self.columns is None:
            inferred = self.types.get(source or "") or (type_of(dtype) if dtype else TEXT)
            return Mapping(field, field.name, field.declared_type or inferred, source, required=field.required)
        column = self.find(field.name)
        if column is None or column.is_computed:
            writable = listed(column.name for column in self.columns if not column.is_computed)
            raise OptionError(f"{self.name} has no column {field.name!r} that can be written. It has {writable}.")
        required = field.required or not column.nullable or column.name in self.required
        return Mapping(field, column.name, column.type, source, required=required)


def map_columns(
    present: dict[str, pl.DataType], fields: list[Field] | None, target: Target, *, vary: bool, case_sensitive: bool
) -> list[Mapping]:
    if fields is None:
        return _map_all(present, target, case_sensitive)
    names = Names(present, case_sensitive)
    sources = [names.find(field.source_name) for field in fields]
    missing = [field.source_name for field, source in zip(fields, sources, strict=True) if source is None]
    if missing and not vary:
        raise DataError(
            f"The source has no column {listed(missing)}. {_has(present, len(missing) < len(fields))} "
            "Fix the file, or set the field's source."
        )
    return [target.mapping(f, source, present.get(source or "")) for f, source in zip(fields, sources, strict=True)]


def check_complete(mappings: list[Mapping], present: list[str], target: Target, has_schema: bool) -> None:
    """Refuse, before any row, columns that could not give a right table."""
    sent = [mapping.name for mapping in mappings]
    if len(set(sent)) < len(sent):
        twice = [mapping.field.name for mapping in mappings if sent.count(mapping.name) > 1]
        raise OptionError(f"{listed(twice)} would fill the same column. Keep one, in the schema or extra_columns.")
    if target.columns is None:
        return
    is_recognised = any(mapping.source for mapping in mappings)
    if not is_recognised and not has_schema:
        raise DataError(
            f"None of the source's {len(present)} column(s) is named like a column of {target.name} "
            f"({listed(column.name for column in target.columns)}). Check the header and the delimiter, "
            "or map the columns in a schema."
        )
    needed = [c.name for c in target.columns if c.is_mandatory and target.inserts_only] + target.required
    if missing := [name for name in dict.fromkeys(needed) if name not in sent]:
        error = OptionError if has_schema else DataError
        raise error(f"{target.name} needs {listed(missing)}, which is not sent. Add it to the file or extra_columns.")
    if not has_schema and (gone := [name for name in target.expected if name not in sent and target.find(name)]):
        raise DataError(
            f"The feed's last file had the column {listed(gone)}, and this one does not. {_has(present, True)} "
            "If that is intended, give a schema or set allow_missing_columns."
        )


def _map_all(present: dict[str, pl.DataType], target: Target, case_sensitive: bool) -> list[Mapping]:
    taken: dict[str, Mapping] = {}
    for source, dtype in present.items():
        column = target.find(source)
        is_match = column and not column.is_computed and not (case_sensitive and column.name != source)
        if target.columns is not None and not is_match:
            continue
        if "\0" in source:
            raise DataError(f"The column name {source!r} holds a NUL character. Give it another name in a schema.")
        mapping = target.mapping(Field.named(source), source, dtype)
        if other := taken.get(mapping.name):
            raise DataError(
                f"Both {other.source!r} and {source!r} match the column {folded(source)!r}. Choose one in a schema."
            )
        taken[mapping.name] = mapping
    return list(taken.values())


def _has(present: dict[str, pl.DataType] | list[str], is_header: bool) -> str:
    # A first line with no known name in it may be a record, whose values must not be shown.
    return f"It has {listed(present)}." if is_header else f"None of its {len(present)} column(s) has a wanted name."
