"""Turns a run of records into a batch for each table."""

from collections import Counter
from collections.abc import Iterator

import polars as pl

from loadbay.formats.fixed.fields import cut
from loadbay.formats.fixed.frame import IS_BLANK
from loadbay.formats.fixed.layout import Layout
from loadbay.formats.fixed.records import RecordFile
from loadbay.formats.fixed.types import Families, types_of
from loadbay.formats.totals.tally import Tally
from loadbay.options.base import choices
from loadbay.options.errors import OptionError
from loadbay.options.schema import Field
from loadbay.records.batch import NO_REJECTS, Batch, reject_frame
from loadbay.records.codes import Code
from loadbay.records.convert.constraints import search
from loadbay.records.positions import PARENT, is_carried

_LINE = "{line}"
_TYPE, _CODE = pl.col("type"), pl.col("code")
_NOTHING = pl.lit(None, pl.String)


class Tables:
    def __init__(self, file: RecordFile, layouts: dict[str, Layout], tally: Tally, header: list[str]) -> None:
        """`header` holds the line of names, which paged reports repeat."""
        self.file, self.options, self.reading = file, file.options, file.reading
        self.layouts, self.tally, self.header = layouts, tally, header
        self.tables = [name for name in layouts if not name or self._schema(name)]
        self.taken = [name for name in self.tables if name in self.reading.taken] or self.tables
        self.carried = {name: list(self._carried(name)) for name in self.tables}
        has_parents = any(kind.parent for kind in self.options.record_types.values())
        self.families = Families(self.options, self.taken) if has_parents else None

    def empty(self) -> Iterator[Batch]:
        """They tell each table's columns."""
        return self.batches(pl.DataFrame(schema={"number": pl.Int64, "raw": pl.String, "text": pl.String}))

    def batches(self, records: pl.DataFrame) -> Iterator[Batch]:
        adjusted: Counter[str] = Counter()
        records, blanks = self._without_blanks(records, adjusted)
        records, filtered = self._classified(records)
        records = self._with_faults(records, adjusted)
        linked = self.families.link(records) if self.families else records.with_columns(is_old=False)
        rows = linked.with_row_index("row").remove("is_old")
        filtered += rows.height - int(rows["is_kept"].sum())
        rows = rows.filter("is_kept")
        batches = {name: self._batch(name, rows.filter(type=name), linked) for name in self.layouts}
        # What belongs to no table must travel with one that is loaded.
        others, first = rows.remove(_TYPE.is_in(self.tables)), batches[self.taken[0]]
        first.rejects = pl.concat([first.rejects, self._rejects(others, linked), blanks])
        first.filtered, first.adjusted = filtered + others["code"].null_count(), adjusted
        yield from (batches[name] for name in self.tables)

    def _schema(self, name: str) -> list[Field] | None:
        return self.reading.wanted[name].fields if name in self.reading.wanted else None

    def _carried(self, name: str) -> Iterator[tuple[int, Field]]:
        """For each field that comes from above: how many levels up, and where it stands in that record."""
        for field in filter(is_carried, self._schema(name) or ()):
            source, ancestors = field.source_name, self.options.ancestors(name)
            levels, wanted = source.count(PARENT), source.replace(PARENT, "")
            if levels > len(ancestors):
                raise OptionError(f"{field.name!r} has the source {source!r}, but its record type has no such parent.")
            above = {one.name: one for one in [*self.layouts[ancestors[levels - 1]].fields, Field(name=_LINE)]}
            if wanted not in above:
                raise OptionError(f"{ancestors[levels - 1]!r} has no field {wanted!r}. {choices(wanted, above)}")
            yield levels, above[wanted].model_copy(update={"source": source})

    def _without_blanks(self, records: pl.DataFrame, adjusted: Counter[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The other records, and the rejects for blank ones. Bytes that look blank can be binary numbers."""
        is_blank = pl.col("text") == "" if self.file.has_binary else IS_BLANK
        blanks, policy = records.filter(is_blank), self.reading.on_error.empty_line
        if blanks.is_empty():
            return records, NO_REJECTS
        rejected = blanks if policy in ("reject", "fail") else blanks.clear()
        adjusted += Counter({Code.EMPTY_LINE.value: blanks.height - rejected.height})
        rejects = self.file.reject(rejected["number"], rejected["raw"], Code.EMPTY_LINE, "the line is empty")
        if policy == "null" and not self.options.record_types:
            spaces = pl.lit(" " * (0 if self.layouts[""].is_recognised else self.layouts[""].width))
            return records.with_columns(text=pl.when(is_blank).then(spaces).otherwise("text")), rejects
        return records.remove(is_blank), rejects

    def _classified(self, records: pl.DataFrame) -> tuple[pl.DataFrame, int]:
        """Add `type` and `is_kept`. Unwanted records of no type are dropped at once, and counted."""
        text = records["text"]
        is_kept = text != self.header[0] if self.header else text.is_not_null()
        if self.options.keep:
            is_kept &= search(self.file.decoded(text), self.options.keep)
        typed = records.with_columns(types_of(text, self.file), is_kept=is_kept)
        typed = typed.filter(pl.col("is_kept") | _TYPE.is_not_null())
        return typed, records.height - typed.height

    def _with_faults(self, records: pl.DataFrame, adjusted: Counter[str]) -> pl.DataFrame:
        """Add the `code` and `message` of each record that cannot be cut."""
        kept = records.filter("is_kept")
        found = []
        if self.file.has_bad_bytes and not self.file.checks_fields:
            damaged = kept.filter(self.file.undecodable(kept["text"]))
            found.append(_fault(damaged, Code.ENCODING, self.file.encoding_advice))
        found.append(_fault(kept.filter(_TYPE.is_null()), Code.MALFORMED, "it is of none of the record_types"))
        found += [one.faults(self.file, kept.filter(type=name), adjusted) for name, one in self.layouts.items()]
        faults = pl.concat(found).unique("number", keep="first")
        if faults.is_empty():
            return records.with_columns(code=_NOTHING, message=_NOTHING)
        return records.join(faults, on="number", how="left", maintain_order="left")

    def _batch(self, name: str, rows: pl.DataFrame, linked: pl.DataFrame) -> Batch:
        batch = Batch(pl.DataFrame(), rows["number"], lambda at: self._raw(rows[at], linked), name)
        fields = self.layouts[name].fields
        cut(self.file, rows["text"], fields, batch)
        for levels, field in self.carried.get(name, ()):
            above = rows
            for _ in range(levels):
                above = linked.select(pl.col("number", "text", "up").gather(above["up"]))
            if field.name == _LINE:
                batch.frame = pl.DataFrame(batch.frame.to_dict() | {field.source_name: above["number"].cast(pl.String)})
            else:
                cut(self.file, above["text"], [field], batch)
        self.tally.add(batch, self._schema(name) or fields, is_data=name in self.tables)
        batch.roots = rows["root"] if self.families else None
        if name in self.tables and not rows["code"].is_null().all():
            batch = batch.filter(rows["code"].is_null())
            batch.rejects = self._rejects(rows, linked)
        return batch

    def _rejects(self, rows: pl.DataFrame, linked: pl.DataFrame) -> pl.DataFrame:
        bad = rows.filter(_CODE.is_not_null())
        return reject_frame(bad.with_columns(raw=self._raw(bad, linked))) if bad.height else NO_REJECTS

    def _raw(self, rows: pl.DataFrame, linked: pl.DataFrame) -> pl.Series:
        if self.families is None:
            return self.file.raw(rows["raw"])
        context = pl.Series([self.families.context(linked, row) for row in rows["row"]], dtype=pl.String)
        return self.file.raw(context + rows["raw"])


def _fault(records: pl.DataFrame, code: Code, message: str) -> pl.DataFrame:
    return records.select("number", code=pl.lit(code.value), message=pl.lit(message))
