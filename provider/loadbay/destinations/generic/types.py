"""A column's type from the name and sizes that a catalog gives, and the name for a new column."""

import re
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Dialect

from loadbay.options.types import Type

_BY_NAME = {
    "bool|boolean|bit": Type("boolean"),
    "tinyint": Type("integer", bounds=(0, 255)),
    "int2|smallint|smallserial": Type("integer", bits=16),
    "int|int4|integer|serial": Type("integer", bits=32),
    "int8|bigint|bigserial": Type("integer"),
    "real|float4|binary_float": Type("float", bits=32),
    "float|float8|double|double precision|binary_double": Type("float"),
    "date": Type("date"),
    "uuid|uniqueidentifier": Type("uuid"),
    "json": Type("json"),
    "jsonb": Type("json", unique_keys=True),
    "bytea|blob|image|varbinary|raw|long raw": Type("binary"),
}
_BY_ENGINE = {
    "mssql": {
        # It counts in 300ths of a second.
        "datetime": Type("timestamp", fraction=2),
        "smalldatetime": Type("timestamp", fraction=0, altered=r":(?:0[1-9]|[1-5][0-9])\z"),
        "money": Type("decimal", precision=19, scale=4),
        "smallmoney": Type("decimal", precision=10, scale=4),
    },
    "oracle": {"date": Type("timestamp", fraction=0), "integer": Type("decimal", precision=38, scale=0)},
    "postgresql": {"money": Type("decimal", precision=19, scale=2)},
}
_NEW: dict[str, sa.types.TypeEngine[Any]] = {
    "integer": sa.BigInteger(), "decimal": sa.Numeric(38, 17), "float": sa.Double(), "boolean": sa.Boolean(),
    "date": sa.Date(), "time": sa.Time(), "timestamp": sa.DateTime(), "timestamptz": sa.TIMESTAMP(timezone=True),
    "binary": sa.LargeBinary(), "uuid": sa.String(36),
}  # fmt: skip


def read_type(native: str, engine: str) -> Type:
    """`native` is a type as CREATE TABLE writes it."""
    name = re.sub(r"\(.*?\)| collate .*", "", native.lower()).strip()
    sizes = [int(size) for size in re.findall("-?[0-9]+", native.partition("(")[2].partition(")")[0])]
    if name in _BY_ENGINE.get(engine, {}):
        return _BY_ENGINE[engine][name]
    if known := next((type_ for names, type_ in _BY_NAME.items() if re.fullmatch(names, name)), None):
        return known
    if name in ("numeric", "decimal", "number"):
        return _decimal(sizes, engine)
    if re.fullmatch(r"time( without time zone)?|(timestamp|datetime)[\w ]*", name):
        is_zoned = re.search("tz|offset|with (local )?time zone", name)
        kind = "time" if re.match(r"time\b", name) else "timestamptz" if is_zoned else "timestamp"
        return Type(Type.parse(kind).kind, fraction=min(sizes[0], 6) if sizes else 6)
    if name == "binary":  # It pads with zeros.
        return Type("binary", length=sizes[0], altered=rf"\A.{{0,{sizes[0] * 2 - 1}}}\z") if sizes else Type("binary")
    return Type("text", length=sizes[0] if sizes and is_text(native) else None, altered=r"\x00")


def _decimal(sizes: list[int], engine: str) -> Type:
    if not sizes:
        return Type("decimal", altered=None if engine == "postgresql" else r"(?:[0-9]\.?){39}")
    precision, scale = sizes[0], (sizes[1:] or [0])[0]
    if scale < 0:
        return Type("decimal", precision=precision - scale, scale=0, altered=rf"[1-9][0-9]{{0,{-scale - 1}}}\z")
    return Type("decimal", precision=max(precision, scale), scale=scale)


def is_text(native: str) -> bool:
    return bool(re.search("(?i)char|text|clob|string", native)) and not re.search(r"\A_|\[\]", native)


def new_type(type_: Type, dialect: Dialect) -> str:
    if type_.precision:
        return sa.Numeric(type_.precision, type_.scale).compile(dialect)
    if type_.kind == "text" and type_.length and type_.length <= 4000:
        return sa.Unicode(type_.length).compile(dialect)
    return _NEW.get(type_.kind, sa.UnicodeText()).compile(dialect)
