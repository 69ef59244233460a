"""SQLite holds dates, UUIDs and long decimals as text, and so takes two spellings of one value for two values."""

from typing import NamedTuple

from loadbay.destinations.base import Destination
from loadbay.destinations.stage import NUMBER, several_rows
from loadbay.destinations.table import Column, Table
from loadbay.options.errors import DataError

_DAY, _CLOCK = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]", "[0-9][0-9]:[0-9][0-9]:[0-9][0-9]"
_OWN_SHAPES = {"date": _DAY, "time": _CLOCK, "timestamp": f"{_DAY} {_CLOCK}", "timestamptz": f"{_DAY} {_CLOCK}+00:00"}


class Spelling(NamedTuple):
    """SQL about one column's value."""

    value: str
    """Equal for equal values, and sorted as they are."""
    is_plain: str = "1"
    """A cheap test that only one spelling of each value passes."""
    is_readable: str = "1"


def spelling(column: Column, text: str) -> Spelling:
    kind = column.type.kind
    if kind in _OWN_SHAPES:
        return _moment(kind, text)
    if kind == "uuid":
        digits = f"lower(replace(trim({text}, '{{}}'), '-', ''))"
        is_plain = f"{text} GLOB '????????-????-????-????-????????????' AND {text} = lower({text}) COLLATE BINARY"
        return Spelling(digits, is_plain, f"typeof({text}) = 'text' AND length(unhex({digits})) IS 16")
    if is_decimal_text(column):
        return _decimal(text, column.type.scale)
    if kind == "text" and column.native.startswith("BLOB"):  # With no declared type, 1 and '1' differ.
        return Spelling(f"iif({text} < '', CAST({text} AS TEXT), {text})", f"{text} >= ''")
    return Spelling(text)


def is_decimal_text(column: Column) -> bool:
    """In other columns SQLite makes a number of a decimal."""
    return column.type.kind == "decimal" and not column.type.altered


def respell_keys(db: Destination, stage: Table, table: Table, keys: list[str]) -> None:
    """Give each staged key the spelling that the table has for it, or else its first one in the file."""
    spellings = [spelling(table.column(key), db.quote(key)) for key in keys]
    spelled = {key: each for key, each in zip(keys, spellings, strict=True) if each.is_plain != "1"}
    is_odd = " OR ".join(f"NOT ({each.is_plain})" for each in spelled.values())
    if not is_odd or not any(db.query(f"SELECT 1 FROM {rows.sql} WHERE {is_odd} LIMIT 1") for rows in (stage, table)):
        return
    for key, each in spelled.items():
        is_unreadable = f"{db.quote(key)} IS NOT NULL AND NOT ({each.is_plain}) AND ({each.is_readable}) IS NOT TRUE"
        if db.query(f"SELECT 1 FROM {table.sql} WHERE {is_unreadable} LIMIT 1"):
            raise DataError(
                f"The key {key!r} of {table.name} holds a value that cannot be read as a {table.column(key).type}, "
                "so an upsert could double its row. Rewrite such keys as plain text: dates and times in ISO, with an "
                "offset only in a TIMESTAMPTZ column."
            )
    names, values = db.quoted(keys), ", ".join(each.value for each in spellings)
    stored = f"SELECT NULL, {names} FROM {table.sql} WHERE ({values}) IN (SELECT {values} FROM {stage.sql})"
    firsts = ", ".join(f"first_value({db.quote(key)}) OVER same AS {db.quote(key)}" for key in spelled)
    db.execute(
        f"CREATE TEMPORARY TABLE loadbay_keys AS SELECT {NUMBER}, sum({NUMBER} IS NULL) OVER same AS loadbay_stored, "
        f"{firsts} FROM (SELECT {NUMBER}, {names} FROM {stage.sql} UNION ALL {stored}) "
        f"WINDOW same AS (PARTITION BY {values} ORDER BY {NUMBER})"
    )
    if db.query("SELECT 1 FROM loadbay_keys WHERE loadbay_stored > 1 LIMIT 1"):
        raise several_rows(table)
    db.execute(
        f"UPDATE {stage.sql} AS s SET ({db.quoted(spelled)}) = ({db.quoted(spelled, 'k.')}) "
        f"FROM loadbay_keys k WHERE k.{NUMBER} = s.{NUMBER}"
    )
    db.execute("DROP TABLE loadbay_keys")


def _moment(kind: str, text: str) -> Spelling:
    dated = f"'2000-01-01 ' || {text}" if kind == "time" else text
    # SQLite's own functions stop at milliseconds.
    value = f"datetime({dated}, 'auto') || printf('%.9f', substr({text}, instr({text} || '.', '.')))"
    is_readable = f"date(substr({dated}, 1, 10)) = substr({dated}, 1, 10) AND datetime({dated}) IS NOT NULL"
    if kind != "timestamptz":
        is_readable += f" AND substr({dated}, 11) NOT GLOB '*[-+Zz]*'"
    return Spelling(value, f"{text} GLOB '{_OWN_SHAPES[kind]}'", is_readable)


def _decimal(text: str, scale: int | None) -> Spelling:
    """The count of whole digits, then the digits; for a negative number, in letters that sort the other way."""
    plain = f"ltrim(iif({text} LIKE '%e%', printf('%.30f', {text}), {text}), '+-0')"
    digits = f"printf('%04d', instr({plain} || '.', '.')) || rtrim(replace({plain}, '.', ''), '0')"
    reversed_ = digits
    for digit, letter in enumerate("jihgfedcba"):
        reversed_ = f"replace({reversed_}, '{digit}', '{letter}')"
    value = f"iif({text} GLOB '-*[1-9]*', '-' || {reversed_} || '~', {digits})"
    unsigned = f"substr({text}, 1 + ({text} GLOB '-*[1-9]*'))"
    ending = f"GLOB '[0-9]*.{'[0-9]' * scale}'" if scale else "NOT GLOB '*.*'"
    is_plain = f"{unsigned} {ending} AND {unsigned} NOT GLOB '0[0-9]*' AND {unsigned} NOT GLOB '*[^0-9.]*'"
    is_readable = f"{text} GLOB '*[0-9]*' AND ltrim({text}, '+-') NOT GLOB '*[^0-9.]*' AND {text} NOT GLOB '*.*.*'"
    return Spelling(value, is_plain, is_readable)
