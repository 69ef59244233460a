"""Tells record types apart, and links each record to its parent."""

import polars as pl

from loadbay.formats.fixed.records import RecordFile
from loadbay.options.formats.fixed import Fixed, RecordType
from loadbay.records.convert.constraints import search

_TYPE, _ROW = pl.col("type"), pl.int_range(pl.len(), dtype=pl.Int64)
_CLOSED = -1


def fits(kind: RecordType, records: pl.Series, file: RecordFile) -> pl.Series:
    found = pl.repeat(not kind.code, len(records), eager=True)
    for code in kind.code:
        found |= records.str.slice(kind.start - 1, len(code)).str.pad_end(len(code)) == code
    return found & search(file.decoded(records), kind.match) if kind.match else found


def types_of(records: pl.Series, file: RecordFile) -> pl.Series:
    """Each record's type; null where none fits."""
    if not (kinds := file.options.record_types):
        return pl.repeat("", len(records), eager=True).alias("type")
    choices = [pl.when(fits(kind, records, file)).then(pl.lit(name)) for name, kind in kinds.items()]
    return pl.select(pl.coalesce(choices).alias("type")).to_series()


class Families:
    """A record stays open as a parent until one comes that is not its descendant.

    A record of unknown type closes all, since it may have been the parent of those that follow.
    """

    def __init__(self, options: Fixed, tables: list[str]) -> None:
        """`tables` are the types that are loaded. The others only lend their values."""
        self.options, self.tables = options, tables
        self._open: pl.DataFrame | None = None

    def link(self, records: pl.DataFrame) -> pl.DataFrame:
        """Add `up`, the parent's row, and `root`; and pass faults and `is_kept` down.

        The parents that the last run left open come first, marked `is_old`.
        """
        records = records.with_columns(is_old=False, root=pl.lit(None, pl.Int64))
        if self._open is not None:
            records = pl.concat([self._open.select(records.columns).with_columns(is_old=True), records])
        linked = records.with_columns(up=self._parent_rows())
        for name in sorted(self.options.record_types, key=lambda name: len(self.options.ancestors(name))):
            linked = linked.with_columns(**self._inherited(name))
        linked = self._adopt_strays(linked)
        self._open = linked[lineage(linked, linked.height - 1)[::-1]] if linked.height else self._open
        return linked

    def _parent_rows(self) -> pl.Expr:
        kinds, choices = self.options.record_types, []
        for name, kind in kinds.items():
            if kind.parent:
                below = [other for other in kinds if kind.parent in self.options.ancestors(other)]
                event = (
                    pl.when(_TYPE.eq(kind.parent)).then(_ROW).when(~_TYPE.is_in(below).fill_null(False)).then(_CLOSED)
                )
                choices.append(pl.when(_TYPE.eq(name)).then(event.forward_fill().replace(_CLOSED, None)))
        return pl.coalesce(choices)

    def _inherited(self, name: str) -> dict[str, pl.Expr]:
        up, code, root = pl.col("up"), pl.col("code"), pl.col("root")
        is_it, own = _TYPE.eq_missing(name) & ~pl.col("is_old"), pl.col("number") if name in self.tables else None
        if (parent := self.options.record_types[name].parent) is None:
            return {"root": pl.when(is_it).then(own).otherwise(root)}
        is_orphan, has_bad_parent = is_it & up.is_null(), is_it & code.is_null() & code.gather(up).is_not_null()
        message = f"it follows no {parent!r} record, or a record of unknown type stands between them"
        return {
            "root": pl.when(is_it & ~is_orphan).then(pl.coalesce(root.gather(up), own)).otherwise(root),
            "is_kept": pl.col("is_kept") & (~is_it | pl.col("is_kept").gather(up).fill_null(True)),
            "code": pl.when(is_orphan | has_bad_parent).then(pl.lit("family")).otherwise(code),
            "message": pl.when(is_orphan)
            .then(pl.lit(message))
            .when(has_bad_parent)
            .then(pl.lit(f"its {parent!r} record was rejected"))
            .otherwise("message"),
        }

    def _adopt_strays(self, linked: pl.DataFrame) -> pl.DataFrame:
        """A record of unknown type may be a child of the family before it, which then must not load without it."""
        parents = [name for name in self.tables if any(name in self.options.ancestors(n) for n in self.tables)]
        members = [name for name in self.tables if {name, *self.options.ancestors(name)} & set(parents)]
        family = pl.when(_TYPE.is_in(members)).then("root").when(_TYPE.is_not_null()).then(_CLOSED).forward_fill()
        return linked.with_columns(
            root=pl.when(_TYPE.is_null()).then(family.replace(_CLOSED, None)).otherwise("root"),
        )

    def context(self, linked: pl.DataFrame, row: int) -> str:
        """The records that a rejected one needs above it, and that the reject file would otherwise lack."""
        is_stray = linked["type"][row] is None
        if is_stray and (row == 0 or linked["root"][row] is not None or linked["code"][row - 1] is not None):
            return ""
        above = lineage(linked, row - 1) if is_stray else lineage(linked, row)[1:]
        lenders = [at for at in above if linked["type"][at] not in self.tables]
        if (lenders != above and not is_stray) or any(linked["code"][at] for at in above):
            return ""
        return "".join(linked["raw"][at] for at in reversed(lenders))


def lineage(linked: pl.DataFrame, row: int) -> list[int]:
    """A row, and those of its ancestors."""
    up = linked["up"][row]
    return [row] if up is None else [row, *lineage(linked, up)]
