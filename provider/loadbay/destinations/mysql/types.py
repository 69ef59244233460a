"""MySQL's column types, and the values that each would change."""

import re
from dataclasses import replace

from loadbay.destinations.table import Column
from loadbay.options.types import Type

NOT_FINITE = "NaN|inf"
_NAMES = {
    "text": "longtext", "integer": "bigint", "decimal": "decimal(65,30)", "float": "double", "boolean": "tinyint(1)",
    "date": "date", "time": "time(6)", "timestamp": "datetime(6)", "timestamptz": "datetime(6)", "uuid": "char(36)",
    "binary": "longblob", "json": "longtext", "record": "longtext", "list": "longtext",
}  # fmt: skip
_COMMENTS = {"timestamptz": "loadbay: UTC", "uuid": "loadbay: UUID", "json": "loadbay: JSON"}
"""For the kinds that share a column type with another."""
_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}
_PLAIN = {
    "date": Type("date"),
    "uuid": Type("uuid"),
    "year": Type("integer", bounds=(1901, 2155)),
    # MySQL's own JSON type holds a number as a double.
    "json": Type(
        "json",
        unique_keys=True,
        altered=r"[:,\[]\s*-?(?:[0-9]{19}|[0-9]\.?(?:[0-9]\.?){15,}[0-9]*\.[0-9]|[0-9]+\.[0-9]{15})",
    ),
}
_FOREIGN_CHARACTERS = {
    "ascii": r"[^\x00-\x7f]",
    "latin1": r"[^\x00-\x7f\x81\x8d\x8f\x90\x9d\xa0-\xff€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]",
    "utf8mb3": r"[^\x00-\uffff]",
    "utf8": r"[^\x00-\uffff]",
}
_MOST_IN_A_ROW = 1000
"""The longest varchar to create, since all of a row's share 65,535 bytes."""


def type_name(type_: Type) -> str:
    if type_.precision and type_.precision <= 65 and (type_.scale or 0) <= 30:
        return f"decimal({type_.precision},{type_.scale})"
    is_short = type_.kind == "text" and type_.length and type_.length <= _MOST_IN_A_ROW
    return f"varchar({type_.length})" if is_short else _NAMES[type_.kind]


def comment(type_: Type) -> str:
    words = _COMMENTS.get("json" if type_.kind in ("record", "list") else type_.kind)
    return f" COMMENT '{words}'" if words else ""


def read_type(declared: str, collation: str, remark: str) -> Type:
    base = re.split(r"\W", declared)[0]
    sizes = [int(size) for size in re.findall("[0-9]+", declared.partition("(")[2])]
    if kind := next((kind for kind, words in _COMMENTS.items() if words == remark), None):
        return Type.parse(kind)
    if base in _PLAIN:
        return _PLAIN[base]
    if declared in ("tinyint(1)", "bit(1)"):
        return Type("boolean")
    if base in _BITS or base == "bit":
        return _integer(_BITS.get(base) or sizes[0], "unsigned" in declared or base == "bit")
    if base == "decimal" or (base in ("float", "double") and len(sizes) == 2):
        return _decimal(base, *sizes)
    if base in ("float", "double"):
        return Type("float", bits=32 if base == "float" else 64, altered=NOT_FINITE)
    if base in ("time", "datetime", "timestamp"):
        kind = {"datetime": "timestamp", "timestamp": "timestamptz"}.get(base, base)
        return replace(Type.parse(kind), fraction=sizes[0] if sizes else 0)
    if base == "enum":
        return Type("text", labels=labels(declared))
    if base == "binary":  # It pads with zeros.
        return Type("binary", length=sizes[0], altered=rf"\A.{{0,{sizes[0] * 2 - 1}}}\z")
    if base == "varbinary" or base.endswith("blob"):
        return Type("binary", length=sizes[0] if sizes else None)
    changed = [_FOREIGN_CHARACTERS.get(collation.partition("_")[0]), r" \z" if base == "char" else None]
    return Type("text", length=sizes[0] if "char" in base else None, altered="|".join(filter(None, changed)) or None)


def labels(declared: str) -> tuple[str, ...]:
    """Those of an enum or a set."""
    return tuple(label.replace("''", "'").replace("\\\\", "\\") for label in re.findall("'((?:[^']|'')*)'", declared))


def _integer(bits: int, is_unsigned: bool) -> Type:
    if bits == 64 and is_unsigned:
        return Type("decimal", precision=20, scale=0)
    if bits >= 32 and not is_unsigned:
        return Type("integer", bits=bits)
    return Type("integer", bounds=(0, 2**bits - 1) if is_unsigned else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1))


def _decimal(base: str, precision: int, scale: int) -> Type:
    digits = {"float": 6, "double": 15}.get(base)
    altered = rf"[1-9](?:\.?[0-9]){{{digits - 1},}}\.?[1-9]" if digits else None
    return Type("decimal", precision=precision, scale=scale, altered=altered)


def staged_type(column: Column) -> str:
    """The column's own type: from a longer text type MariaDB would cut a value, without even a warning."""
    if column.native.startswith("bit"):  # LOAD DATA cannot fill it.
        return "bigint unsigned"
    return f"{column.native or type_name(column.type)} NULL"
