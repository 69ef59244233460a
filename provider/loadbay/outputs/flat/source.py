"""One table of a reader's output, as the fields of the file to write."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import polars as pl

from loadbay.formats.reading import Reading
from loadbay.options.base import choices
from loadbay.options.errors import DataError, OptionError
from loadbay.options.flat_file import FlatFileOutput
from loadbay.options.notation import Notation
from loadbay.options.policies import OnError
from loadbay.options.schema import Field
from loadbay.options.types import TEXT
from loadbay.outputs.flat.spelling import Misfit
from loadbay.read.intake import Intake
from loadbay.read.schemas import resolve_schemas
from loadbay.read.stored import Stored
from loadbay.records.convert import Converter, Mapping
from loadbay.records.names import Names, listed
from loadbay.records.zoned import is_coded


class Place(NamedTuple):
    """Where a frame's rows come from."""

    label: str
    lines: pl.Series


def explain(misfit: Misfit, place: Place | None) -> DataError:
    column = f", field {misfit.column!r}" if misfit.column else ""
    if place is None:
        return DataError(f"The header cannot be written{column}: {misfit}.")
    return DataError(f"{place.label}, line {place.lines[misfit.row]}{column}: {misfit}. Nothing was written.")


@contextmanager
def explained(place: Place | None) -> Iterator[None]:
    try:
        yield
    except Misfit as misfit:
        raise explain(misfit, place) from None


class Source:
    def __init__(self, options: FlatFileOutput, intake: Intake) -> None:
        self.stored = Stored(options.records, intake)
        self.table = self._table(options.table)
        schema = self.stored.schema
        self.types = {f["name"]: f["type"] for f in (schema[self.table] if isinstance(schema, dict) else schema)}
        schemas = resolve_schemas(intake.options, intake.locations, intake.folder)
        if schemas and self.table not in schemas and "" not in schemas:
            raise OptionError(f"The schema has no table {self.table!r}. {choices(self.table, schemas)}")
        wanted = schemas.get(self.table) or schemas.get("") or [Field(name=name) for name in self.types]
        self.fields = [self.field(field) for field in wanted]

    @property
    def origin(self) -> str:
        """The same for the same records."""
        return repr((self.table, [(part.name, part.member, part.sha256) for part in self.stored.parts]))

    def field(self, wanted: Field) -> Field:
        """With its column as `source`, and a type. A schema that read the records also fits them by its names."""
        names = Names(self.types)
        column = names.find(wanted.source_name) or names.find(wanted.name)
        if column is None and self.types:
            raise OptionError(f"The records have no field {wanted.name!r}. {choices(wanted.name, self.types)}")
        type_ = wanted.type or ("decimal" if is_coded(wanted) or wanted.sign else self.types.get(column or "", "text"))
        return wanted.model_copy(update={"source": column, "type": type_})

    def frames(self, fields: list[Field]) -> Iterator[tuple[Place, list[pl.Series]]]:
        """A typed column for each field."""
        for document in self.stored.documents():
            convert = _converter(fields, document.notation)
            for batch in document.batches(Reading()):
                if batch.table == self.table and len(batch.numbers):
                    place = Place(document.label, batch.numbers if batch.lines is None else batch.lines)
                    typed = convert(batch)
                    for number, column, message in typed.rejects.select("number", "column", "message")[:1].rows():
                        raise explain(Misfit(batch.numbers.index_of(number) or 0, column, message), place)
                    yield place, typed.frame.get_columns()

    def _table(self, wanted: str | None) -> str:
        tables = list(dict.fromkeys(table for part in self.stored.parts for table in part.files))
        if wanted is None and len(tables) > 1:
            raise OptionError(f"The records have several tables ({listed(tables)}). Set table to one of them.")
        if wanted is not None and tables and wanted not in tables:
            raise OptionError(f"The records have no table {wanted!r}. {choices(wanted, tables)}")
        return wanted or next(iter(tables), "")


def _converter(fields: list[Field], notation: Notation) -> Converter:
    if notation.date_format or notation.timestamp_format:
        # They say how the source spelled its dates, and a field's own format how to write them.
        fields = [f.model_copy(update={"format": None}) if "%" in (f.format or "") else f for f in fields]
    mappings = [
        Mapping(f, str(at), f.declared_type or TEXT, f.source, required=f.required) for at, f in enumerate(fields)
    ]
    return Converter(mappings, notation, OnError.model_construct())
