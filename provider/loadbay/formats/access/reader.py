"""Reads an Access table, and refuses what mdbtools would change."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl

from loadbay.formats.access import bits, tools
from loadbay.formats.access.tools import Column
from loadbay.formats.reading import Reading, Wanted
from loadbay.formats.typed_files import fault_frame
from loadbay.options.errors import DataError
from loadbay.options.formats.access import Access
from loadbay.options.types import TEXT, Type
from loadbay.records.batch import NO_REJECTS, Batch, numbered
from loadbay.records.codes import Code
from loadbay.records.convert import convert_values
from loadbay.records.convert.patch import failed
from loadbay.records.names import Names, folded, listed

_SIGNATURES = (b"\0\1\0\0Standard Jet DB", b"\0\1\0\0Standard ACE DB")
_LONGEST_MEMO = 199_000
"""mdb-export cuts text off at 200,000 bytes."""
_TYPES = {
    "Byte": "integer", "Integer": "integer", "Long Integer": "integer", "Currency": "decimal(19,4)",
    "Numeric": "decimal", "Boolean": "boolean", "Text": "text", "Memo/Hyperlink": "text", "Replication ID": "uuid",
    "OLE": "binary",
}  # fmt: skip
_FROM_BITS: dict[str, Callable[[pl.Series], pl.Series]] = {
    "Single": bits.to_singles,
    "Double": bits.to_doubles,
    "DateTime": bits.to_timestamps,
    "Unknown_0013": bits.to_integers,
}
_UNREADABLE = {"Unknown_0014": "an extended date", "Unknown_0012": "an attachment or a multi-valued field"}


def read(path: Path, options: Access, reading: Reading) -> Iterator[Batch]:
    with path.open("rb") as file:
        if not file.read(32).startswith(_SIGNATURES):
            raise DataError("The file is not an Access database, whatever its name says. Check it, and file_format.")
    pages = tools.table_pages(path)
    for name, table in _tables(list(pages), options, reading).items():
        columns = _readable(tools.columns_of(path, table), reading.table(name), reading)
        expected, done = tools.row_count(path, table), 0
        with bits.copy_with_bits(path, pages[table]) as copy:
            for text in tools.export(Path(f"/dev/fd/{copy}"), table, (copy,)):
                yield _batch(name, text, numbered(done + 1, text.height), columns, options)
                done += text.height
                reading.fraction = done / max(expected, done, 1)
        if done < expected:
            raise DataError(f"The table {table!r} counts {expected:,} rows, but {done:,} were found. {tools.DAMAGED}")


def _tables(present: list[str], options: Access, reading: Reading) -> dict[str, str]:
    """By the name of its batches, each table to read."""
    wanted = {"": options.table} if options.table else {name: name for name in reading.wanted if name}
    if not wanted and len(present) != 1:
        suggestion = {"table": present[0]} if present else None
        raise DataError(f"The database has {len(present)} tables: {listed(present)}. Set table.", suggestion=suggestion)
    found = {}
    for name, table in (wanted or {"": present[0]}).items():
        if (exact := Names(present).find(table)) is None:
            raise DataError(f"The database has no table {table!r}. It has {listed(present)}.")
        found[name] = exact
    return found


def _readable(columns: list[Column], wanted: Wanted, reading: Reading) -> list[Column]:
    taken = {folded(name) for name in wanted.names}
    unreadable = {column.name: what for column in columns if (what := _unreadable(column))}
    if refused := [f"{name!r} ({what})" for name, what in unreadable.items() if not taken or folded(name) in taken]:
        raise DataError(
            f"mdbtools cannot read these columns exactly: {', '.join(refused)}. Leave them out in a schema."
        )
    if unreadable:
        reading.notes.append(f"columns left out: {listed(unreadable)}")
    return [column for column in columns if column.name not in unreadable]


def _unreadable(column: Column) -> str | None:
    if re.search(r"(?m)^\tExpression: \S", column.properties):
        return "calculated"
    if "\tAllowMultipleValues: yes" in column.properties:
        return _UNREADABLE["Unknown_0012"]
    return None if column.kind in _TYPES | _FROM_BITS else _UNREADABLE.get(column.kind, column.kind.lower())


def _batch(table: str, text: pl.DataFrame, numbers: pl.Series, columns: list[Column], options: Access) -> Batch:
    values = {column.name: _typed(text[column.name], column) for column in columns}
    faults = [
        fault_frame(name, numbers, where, code, message, typed if typed.dtype == pl.String else None)
        for name, typed in values.items()
        for where, code, message in _doubts(text[name], typed, options)
    ]
    types = {column.name: TEXT for column in columns if _TYPES.get(column.kind) == "text"}
    return Batch(pl.DataFrame(values), numbers, table=table, faults=pl.concat([NO_REJECTS, *faults]), types=types)


def _typed(text: pl.Series, column: Column) -> pl.Series:
    if column.kind in _FROM_BITS:
        return _FROM_BITS[column.kind](text)
    if column.kind == "Numeric" and (sizes := re.search(r"([0-9]+), ([0-9]+)", column.type)):
        return convert_values(text, Type("decimal", precision=int(sizes[1]), scale=int(sizes[2])))
    return convert_values(text, Type.parse(_TYPES[column.kind]))


def _doubts(text: pl.Series, typed: pl.Series, options: Access) -> Iterator[tuple[pl.Series, Code, str]]:
    yield failed(text, typed), Code.CONVERSION, "the stored value is not of its column's type"
    if typed.dtype == pl.String:
        yield typed.str.len_bytes() > _LONGEST_MEMO, Code.MALFORMED, "the text is too long for mdbtools to read whole"
        if not options.allow_question_marks:
            message = (
                "mdbtools prints an emoji as ??; if the text really has two question marks, set allow_question_marks"
            )
            yield typed.str.contains("??", literal=True), Code.ENCODING, message
