"""Cuts one or several tables from a tree. A table whose path lies inside another's belongs to that one's family."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from loadbay.formats.reading import Reading, Wanted
from loadbay.formats.sizes import rows_for
from loadbay.formats.trees.shapes import Shapes
from loadbay.formats.trees.tree import Block, Level, Steps, Tree
from loadbay.formats.trees.unread import Ways
from loadbay.options.errors import DataError, OptionError
from loadbay.options.formats.tree import TreeFormat
from loadbay.options.schema import Field
from loadbay.options.types import Type
from loadbay.records.batch import Batch, numbered, reject_frame
from loadbay.records.codes import Code
from loadbay.records.names import Names, listed
from loadbay.records.trees.columns import NESTED, Column, Taker, fill

_MOST_NESTED = 100
"""Keys further down can be data, such as ids. Only so many are named, and they never make a file too wide."""


def read_tables(tree: Tree, options: TreeFormat, reading: Reading) -> Iterator[Batch]:
    # Names are matched here, record by record, so the columns already have the spelling that is asked for.
    reading.columns_vary = reading.case_sensitive = True
    paths: Mapping[str, str | None] = options.tables if options.tables else {"": options.record}
    tables = sorted((_Table(name, tree.steps(path), tree) for name, path in paths.items()), key=lambda t: len(t.steps))
    families = _families(tables, {name for name, wanted in reading.wanted.items() if wanted.types})
    for table in tables:
        table.ask_for(reading.table(table.name), tables)
    for family in families:
        _discover(tree, [table for table in family if table.fields is None], family[0].steps)
    reading.columns_vary = not all(table.is_discovered and table.fields for table in tables)
    count = 0
    for top, *members in families:
        most = rows_for(max(len(table.fields or ()) for table in (top, *members)))
        for block in (run for whole in tree.blocks(top.steps) for run in whole.split(most)):
            batch = top.top_batch(block, count, bool(members))
            if top is families[0][0]:  # Each family is a pass of its own over the same lines.
                batch.filtered, batch.adjusted = block.filtered + block.lacking * (len(families) == 1), block.adjusted
            count += len(block.level.nodes) + len(block.broken)
            yield top.without_strays(batch, block.level)
            yield from (member.child_batch(block.level, batch.numbers) for member in members)
    _check_found(tree, tables, paths, reading)


def _families(tables: "list[_Table]", loaded: set[str]) -> "list[list[_Table]]":
    """A table that a load leaves out heads no family, since its rejects would have to carry its children."""
    families: list[list[_Table]] = []
    for table in tables:
        homes = (family for family in families if not loaded or family[0].name in loaded)
        home = next((family for family in homes if table.steps[: len(family[0].steps)] == family[0].steps), None)
        if home:
            home.append(table)
        else:
            families.append([table])
    return families


def _discover(tree: Tree, tables: "list[_Table]", top: Steps) -> None:
    shapes = [Shapes(tree.reading.limits) for _ in tables]
    for block in tree.blocks(top) if tables else ():
        for table, shape in zip(tables, shapes, strict=True):
            shape.see(block.level.down(*table.steps[len(top) :]).nodes)
    for table, shape in zip(tables, shapes, strict=True):
        table.fields, table.is_discovered = shape.fields(tree.kind, table.own_name, table.inner), True
        table.has_own_column = shape.has_plain_records


def _check_found(tree: Tree, tables: "list[_Table]", paths: Mapping[str, str | None], reading: Reading) -> None:
    absent = [paths[table.name] or "" for table in tables if not table.count and table.steps not in tree.reached]
    if len(absent) == len(tables) and tree.has_content:
        raise tree.no_records(f"It has nothing at {listed(absent)}.")
    if absent and tree.has_content:
        reading.notes.append(f"no record is at {listed(absent)}")
    for table in tables:
        if table.others and not table.is_recognised and reading.table(table.name).fields:
            raise DataError(
                f"No record has any field of the schema. They have {listed(table.others)}. "
                "Check record, or set each field's source."
            )


@dataclass
class _Table:
    name: str
    steps: Steps
    tree: Tree
    fields: list[Field] | None = None
    is_discovered: bool = False
    is_recognised: bool = False
    has_own_column: bool = False
    inner: set[Steps] = field(default_factory=set)
    """The paths from its records to those of its children."""
    others: dict[str, None] = field(default_factory=dict)
    """The names in its records that no field takes."""
    count: int = 0

    @property
    def own_name(self) -> str:
        """Beside other fields, JSON's `value` is a key like any other."""
        own = [each for each in self.fields or () if not _steps_up(each.source_name)[0]]
        return self.tree.own_name(self.steps) if self.tree.kind.repeats or len(own) < 2 or self.has_own_column else "."

    def ask_for(self, wanted: Wanted, tables: "list[_Table]") -> None:
        size, kind = len(self.steps), self.tree.kind
        self.inner = {tuple(map(kind.bare, t.steps[size:])) for t in tables if t.steps[:size] == self.steps} - {()}
        fields = wanted.fields or [Field.model_construct(name=name) for name in wanted.columns]
        names, nested = Names(wanted.types), "list" if kind.repeats else "json"
        for at, each in enumerate(fields := list(fields)):
            column = wanted.types.get(names.find(each.name) or "")
            if not each.type and column and column.kind in NESTED:
                fields[at] = each.model_copy(update={"type": nested})
            ups, path = _steps_up(each.source_name)
            if ups > size - self.tree.top:
                raise OptionError(f"The source {each.source_name!r} climbs above the top of the document.")
            if ups:
                self.tree.context.setdefault(self.steps[: size - ups], set()).add(path)
        self.fields = fields or None

    def top_batch(self, block: Block, before: int, has_children: bool) -> Batch:
        size, ahead = len(block.level.nodes), np.array([reject.number for reject in block.broken], np.int64)
        numbers = numbered(before + 1, size) + pl.Series(ahead.searchsorted(np.arange(size), "right"))
        batch = self._batch(block.level, numbers)
        broken = (r._replace(number=before + r.number + at) for at, r in enumerate(block.broken, 1))
        batch.rejects = reject_frame(r if self.tree.has_lines else r._replace(line=None) for r in broken)
        batch.raw, batch.roots = lambda rows: self.tree.raw(block, rows), numbers if has_children else None
        self.count += len(block.broken)
        return batch

    def child_batch(self, top: Level, roots: pl.Series) -> Batch:
        steps = self.steps[len(top.steps) :]
        level = top.down(*steps)
        batch = self._batch(level, numbered(self.count + 1, len(level.nodes)))
        batch.roots = roots.gather(level.up(len(steps), np.arange(len(level.nodes)))[1])
        batch.raw = lambda rows: pl.Series(dtype=pl.Binary).clear(len(rows))
        return self.without_strays(batch, level)

    def without_strays(self, batch: Batch, level: Level) -> Batch:
        """A plain value or a list in the place of an object would silently become a row of nulls."""
        is_stray = pl.Series(~level.nodes.is_structured())
        if not is_stray.any() or not self.fields:
            return batch
        for column in batch.frame:
            if not _steps_up(column.name)[0]:
                is_stray &= column.is_null() & (column.name not in (self.own_name, "."))
        is_stray &= ~batch.numbers.is_in(batch.faults["number"].implode())
        message = pl.lit("the record is not an object")
        strays = batch.identify(is_stray.arg_true()).with_columns(code=pl.lit(Code.MALFORMED.value), message=message)
        return replace(batch.filter(~is_stray), rejects=pl.concat([batch.rejects, reject_frame(strays)]))

    def _batch(self, level: Level, numbers: pl.Series) -> Batch:
        nodes, fields = level.nodes, self.fields or []
        self.count += len(nodes)
        lines = pl.Series(nodes.lines()) if self.tree.has_lines else None
        taker, empty = (
            Taker(fields, self.tree.kind, self.own_name),
            Column(pl.Series(dtype=pl.String).clear(len(nodes))),
        )
        columns: dict[str, Column] = {}
        for each in fields:
            column = _take(taker, level, each)
            self.is_recognised |= column is not None
            if column or self.is_discovered:
                columns[each.source_name] = column or empty
        if not self.is_discovered:
            columns |= {name: empty for name in self._others(level) if name not in columns}
        types = {f.source_name: Type.parse(f.type) for f in fields if f.type and self.is_discovered}
        return fill(Batch(pl.DataFrame(), numbers, table=self.name, lines=lines, types=types), columns)

    def _others(self, level: Level) -> dict[str, None]:
        """They are given as empty columns, so that the result names them as left out."""
        if not level.nodes.is_structured().all():
            level = Level(level.nodes.itself().where(level.nodes.is_structured()).nodes)
        most = self.tree.reading.limits.columns
        for steps in self._ways.unread(level.nodes):
            if len(steps) == 1 or len(self.others) < min(_MOST_NESTED, most - len(self.fields or ())):
                self.others[".".join(steps) or self.own_name] = None
            if len(self.others) > most:
                break
        return self.others

    @cached_property
    def _ways(self) -> Ways:
        sources = [(each.source_name, each.type in NESTED) for each in self.fields or ()]
        own = [("", takes_all and source == ".") for source, takes_all in sources if source in (".", self.own_name)]
        return Ways(sources + own + [("/".join(steps), True) for steps in self.inner])


def _take(taker: Taker, level: Level, wanted: Field) -> Column | None:
    ups, path = _steps_up(wanted.source_name)
    owner, rows = level.up(ups, np.arange(len(level.nodes)))
    column = taker.take(owner.nodes, wanted, path)
    return column.gather(rows) if column and ups else column


def _steps_up(source: str) -> tuple[int, str]:
    climb = re.match(r"(?:\.\.(?:/|\Z))*", source)
    assert climb
    return climb[0].count(".."), source[climb.end() :] or "."
