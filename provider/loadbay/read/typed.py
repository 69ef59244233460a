"""One pass over a document: its good rows, typed, with everything else counted or sent to the reject log."""

from collections import Counter, defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace

import polars as pl

from loadbay.formats.reading import Reading, Wanted
from loadbay.options.errors import DataError, OptionError
from loadbay.options.input import Input
from loadbay.options.schema import Field
from loadbay.read.document import Document
from loadbay.read.extras import Extras
from loadbay.read.mapping import Target, check_complete, map_columns
from loadbay.read.progress import Progress
from loadbay.read.rejects import RejectLog
from loadbay.read.schemas import Schemas
from loadbay.records.ahead import ahead
from loadbay.records.batch import Batch, limited, reject_frame
from loadbay.records.convert import Converter, Mapping, type_of
from loadbay.records.names import listed


def new_reading(options: Input, schemas: Schemas, targets: dict[str, Target] | None = None) -> Reading:
    wanted = {table: Wanted(fields) for table, fields in schemas.items()}
    for table, target in (targets or {}).items():
        types = {column.name: column.type for column in target.columns or ()}
        wanted.setdefault(table, Wanted(columns=list(types))).types = types
    return Reading(wanted, options.on_error, options.limits, [table for table in targets or () if table])


class TypedRead:
    """With no `targets`, every table is read as it is. A target under the empty name takes the only table."""

    def __init__(
        self,
        extras: Extras,
        options: Input,
        schemas: Schemas,
        targets: dict[str, Target],
        rejects: RejectLog,
        progress: Progress,
    ) -> None:
        self.document: Document = extras.document
        self.extras, self.options, self.schemas, self.targets = extras, options, schemas, targets
        self.rejects, self.progress = rejects, progress
        self.reading = new_reading(options, schemas, targets)
        self.read = self.filtered = 0
        self.adjusted: Counter[str] = Counter()
        self.mappings: dict[str, list[Mapping]] = {}
        self._present: dict[str, dict[str, pl.DataType]] = {}
        self._surveyed: dict[str, dict[str, pl.DataType]] | None = None
        self._only_table: str | None = None

    def batches(self) -> Generator[Batch, None, None]:
        with closing(ahead(limited(self.document.batches(self.reading), self.options.limit))) as source:
            for batch in source:
                self.read += batch.read
                table = self.table_of(batch)
                if table is None:
                    self.filtered += batch.read
                    continue
                typed = Converter(self._mappings(table, batch), self.document.notation, self.options.on_error)(batch)
                typed.table = table
                self.filtered += typed.filtered
                self.adjusted += typed.adjusted
                self.rejects.add(table, typed.rejects)
                self.progress.records, self.progress.rejected = self.read, self.rejects.count
                self.progress.fraction = self.reading.fraction
                yield typed
        self._check_tables()

    def reject_late(self, rejects: dict[str, pl.DataFrame]) -> None:
        """By table, rejects whose batches have gone by. The document is read once more for their raw bytes."""
        late = {table: frame for table, frame in rejects.items() if frame.height}
        if not late:
            return
        found = defaultdict(list)
        for batch in self.document.batches(new_reading(self.options, self.schemas, self.targets)):
            if (table := self.table_of(batch)) is not None and table in late:
                places = batch.identify(batch.numbers.is_in(late[table]["number"].implode()).arg_true())
                # A copy, since a view of a few records would keep their whole block in memory.
                found[table].append(pl.DataFrame(places.to_dict(as_series=False), schema=places.schema))
        for table, frames in found.items():
            places = pl.concat(frames, how="diagonal")
            late[table] = reject_frame(late[table].drop(places.columns[1:]).join(places, on="number"))
        self.rejects.add_late(late)

    def table_of(self, batch: Batch) -> str | None:
        """The batch's name among the targets; None for a table that is not taken."""
        if not self.targets or (batch.table and batch.table in self.targets):
            return batch.table
        if "" not in self.targets:
            if not batch.table:
                raise OptionError("The source has one table with no name, so destination_table must be one name.")
            if (note := f"the table {batch.table!r} was left out") not in self.reading.notes:
                self.reading.notes.append(note)
            return None
        if self._only_table not in (None, batch.table):
            both = listed([self._only_table or "", batch.table])
            raise OptionError(f"The source has several tables ({both}). Give destination_table as a dict of them.")
        self._only_table = batch.table
        return ""

    @property
    def left_out(self) -> list[str]:
        """The source's columns that no field or table column took."""
        return [
            f"{table}.{name}" if table else name
            for table, present in self._present.items()
            for taken in [{mapping.source for mapping in self.mappings[table]}]
            for name in present
            if name not in taken
        ]

    def _mappings(self, table: str, batch: Batch) -> list[Mapping]:
        known = self._present.get(table)
        if known is not None and all(name in known for name in batch.frame.columns):
            return self.mappings[table]
        present = (known or {}) | dict(batch.frame.schema)
        fields = self.schemas.get(batch.table) or self.schemas.get(table) or self.schemas.get("")
        target = self.targets.get(table) or Target()
        vary = self.reading.columns_vary
        if vary and not fields and not _is_covered(target, present):
            present = self._all_columns().get(batch.table, {}) | present
        if len(present) > self.options.limits.columns:
            raise DataError(f"The source has {len(present):,} columns. Check the format, or raise limits.columns.")
        mappings = map_columns(present, fields, target, vary=vary, case_sensitive=self.reading.case_sensitive)
        mappings += self._extra_mappings(target, batch)
        if not vary or present:
            check_complete(mappings, list(present), target, bool(fields))
        self._present[table], self.mappings[table] = present, mappings
        return mappings

    def _extra_mappings(self, target: Target, batch: Batch) -> Iterator[Mapping]:
        for name, value in self.options.extra_columns.items():
            column = target.find(name)
            # With several tables, a column goes to those that have it.
            if target.columns is not None and column is None and any(t.find(name) for t in self.targets.values()):
                continue
            make = self.extras.maker(value, self.reading.values, column.type if column else None)
            mapping = target.mapping(Field.named(name), None, None)
            yield replace(mapping, extra=make, type=column.type if column else type_of(make(batch).dtype))

    def _all_columns(self) -> dict[str, dict[str, pl.DataType]]:
        """A column can first appear in the last record, and the first row already needs a place for it."""
        if self._surveyed is None:
            self._surveyed = {}
            for batch in self.document.batches(new_reading(self.options, self.schemas, self.targets)):
                self._surveyed.setdefault(batch.table, {}).update(batch.frame.schema)
        return self._surveyed

    def _check_tables(self) -> None:
        if not self.mappings and not self.reading.columns_vary and not self.read:
            raise DataError("The file holds no header and no records. Ask for it again.")
        if self.options.limit:
            return
        absent = [table for table in self.targets if table and table not in self.mappings]
        if absent and not self.reading.columns_vary:
            raise DataError(f"The source has no table {listed(absent)}. Check the names in destination_table.")
        for mappings in self.mappings.values():
            if unseen := [m.field.source_name for m in mappings if m.source is None and m.extra is None]:
                self.reading.notes.append(f"no record has {listed(unseen)}")


def _is_covered(target: Target, present: dict[str, pl.DataType]) -> bool:
    if target.columns is None:
        return False
    found = {column.name for name in present if (column := target.find(name))}
    return all(column.name in found or column.is_computed for column in target.columns)
