"""Takes a schema's fields from nodes, as columns of text."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from loadbay.options.schema import Field
from loadbay.records.batch import Batch, reject_frame
from loadbay.records.codes import Code
from loadbay.records.trees.json_nodes import json_lists, json_objects, json_values
from loadbay.records.trees.nodes import Found, Indexes, Mask, Nodes, find, merged

NESTED = ("record", "list", "json")
_SEVERAL = "there are several values for one field; give it the type list, or read them as a table of their own"
_RECORD = "the value holds other values; name one of them in source, or give the field the type record"
_TWICE = "the key appears twice in one object; ask for a file that has it once"
HALF_A_PAIR = "the text holds half of a surrogate pair, as when a character was cut in two; ask for the whole text"


@dataclass
class Column:
    text: pl.Series
    is_plain: pl.Series | None = None
    faults: list[tuple[Indexes, Code, str]] = field(default_factory=list)

    def gather(self, rows: Indexes) -> "Column":
        """An ancestor's column, for each of its descendants."""
        faults = [(np.flatnonzero(np.isin(rows, bad)), code, message) for bad, code, message in self.faults]
        return Column(self.text.gather(rows), None if self.is_plain is None else self.is_plain.gather(rows), faults)


class Taker:
    """Takes the fields of one schema. `own_name` stands for a node's own value, where no child has that name."""

    def __init__(self, fields: list[Field], kind: type[Nodes], own_name: str) -> None:
        self.own_name, self._kind = own_name, kind
        names = Counter(map(self._loose, {each.source_name for each in fields}))
        self._ambiguous = {name for name, count in names.items() if count > 1}
        self._opened = {name[:at] for name in names for at, char in enumerate(name) if char == "."}

    def _loose(self, source: str) -> str:
        return self._kind.loose(source).replace("/", ".")

    def take(self, nodes: Nodes, wanted: Field, path: str) -> Column | None:
        """None where no node has the field. `path` is its source, less any steps up."""
        name, kind = self._loose(wanted.source_name), wanted.type
        exact = name in self._ambiguous
        found = merged(nodes.named(path, exact)) if path == "." else None
        found = found or find(nodes, path, exact)
        if path == self.own_name:
            found = _with_own_values(nodes, found, kind)
        if found is None:
            return None
        if kind in NESTED:
            return _nested(found, len(nodes), wanted)
        return _scalar(found, len(nodes), is_opened=name in self._opened or path == ".")


def fill(batch: Batch, columns: dict[str, Column]) -> Batch:
    batch.frame = pl.DataFrame({name: column.text for name, column in columns.items()})
    for name, column in columns.items():
        if column.is_plain is not None and column.is_plain.any():
            batch.plain[name] = True if (column.is_plain | column.text.is_null()).all() else column.is_plain
        for rows, code, message in column.faults:
            faults = batch.numbers.gather(rows).to_frame("number")
            faults = faults.with_columns(code=pl.lit(code.value), message=pl.lit(message), column=pl.lit(name))
            batch.faults = pl.concat([batch.faults, reject_frame(faults)])
    return batch


def placed(values: pl.Series, rows: Indexes, size: int) -> pl.Series:
    """A column with these values at these ascending rows, and null elsewhere."""
    if len(rows) == size and not (np.diff(rows) == 0).any():
        return values
    indexes = np.full(size, len(values))
    indexes[rows] = np.arange(len(rows))
    return pl.concat([values, values.clear(1)]).gather(indexes)


def _with_own_values(nodes: Nodes, found: Found | None, kind: str | None) -> Found | None:
    own = nodes.scalars()
    is_own = own.text.is_not_null().to_numpy() | ~nodes.is_structured()
    if kind in NESTED:
        is_own = own.is_record | own.is_list | (is_own & (kind == "json"))
    if found:
        is_own[found.rows] = False
    return merged(([found] if found else []) + ([nodes.itself().where(is_own)] if is_own.any() else []))


def _scalar(found: Found, size: int, is_opened: bool) -> Column:
    values = found.nodes.scalars()
    several = found.is_repeat | values.is_list
    if values.is_list.any():
        several &= found.is_repeat | ~_matches(found, r"\A\[\s*\]\z")
    is_record = values.is_record & (not is_opened)
    if is_record.any():
        is_record &= ~_matches(found, r"\A\{\s*\}\z")
    causes = [*_repeats(found, several), (is_record, Code.CONVERSION, _RECORD)]
    causes.append((values.is_broken, Code.ENCODING, HALF_A_PAIR))
    is_plain = None if values.is_plain is None else placed(values.is_plain, found.rows, size).fill_null(False)
    return Column(placed(values.text, found.rows, size), is_plain, _faults(found, causes))


def _repeats(found: Found, several: Mask) -> list[tuple[Mask, Code, str]]:
    """In JSON, a repeat that no list explains is a fault of the file, which no type mends."""
    if not several.any():
        return []
    is_twice = several & found.is_repeat & ~found.is_listed & (not found.nodes.repeats)
    return [(several & ~is_twice, Code.CONVERSION, _SEVERAL), (is_twice, Code.CONVERSION, _TWICE)]


def _faults(found: Found, causes: list[tuple[Mask, Code, str]]) -> list[tuple[Indexes, Code, str]]:
    return [(np.unique(found.rows[mask]), code, message) for mask, code, message in causes if mask.any()]


def _matches(found: Found, pattern: str) -> Mask:
    return found.nodes.as_json().str.contains(pattern).fill_null(False).to_numpy()


def _nested(found: Found, size: int, wanted: Field) -> Column:
    repeats, rows = found.nodes.repeats, found.rows
    text = _declared(found.nodes, wanted) if repeats and wanted.fields else found.nodes.as_json()
    is_listed = found.is_listed | (repeats and wanted.type == "list")
    if repeats and wanted.type == "json":
        is_listed = np.isin(rows, rows[found.is_repeat])
    column = Column(placed(text, rows, size))
    if is_listed.any():
        owners, lists = json_lists(text.filter(is_listed), rows[is_listed])
        column.text = _first(placed(lists, owners, size), column.text)
    column.faults = _faults(found, _repeats(found, found.is_repeat & ~is_listed))
    return column


def _declared(nodes: Nodes, wanted: Field) -> pl.Series:
    """XML does not show which elements are lists, so its JSON follows the declared fields, keyed by their sources."""
    fields = wanted.fields or []
    taker = Taker(fields, type(nodes), "item")
    members = {}
    for inner in fields:
        column = taker.take(nodes, inner, inner.source_name) or Column(pl.Series(dtype=pl.String).clear(len(nodes)))
        text = column.text if inner.type in NESTED else json_values(column.text)
        # What does not fit the field becomes what cannot fit it in JSON either, so the converter rejects it.
        for rows, _, message in column.faults:
            text = text.clone().scatter(rows, "[0,0]" if message == _SEVERAL else '{"":0}')
        members[inner.source_name] = text
    return json_objects(members)


def _first(values: pl.Series, fallback: pl.Series) -> pl.Series:
    return values.zip_with(values.is_not_null(), fallback)
