"""Documents to columns. A subdocument is a record, and an array a list of records with the one field `item`."""

from dataclasses import dataclass, field
from datetime import UTC
from typing import Any

import bson
import numpy as np
import polars as pl
from bson import Binary, CodecOptions, DatetimeConversion, DBRef, Decimal128, ObjectId, json_util
from bson.errors import BSONError

from loadbay.options.schema import Field
from loadbay.options.types import TEXT, Type
from loadbay.records.batch import Reject
from loadbay.records.codes import Code
from loadbay.records.convert import type_of
from loadbay.sources.mongo import scan
from loadbay.sources.mongo.scan import Block, Cells
from loadbay.sources.values import column, common, kind_type

CODEC: CodecOptions[dict[str, Any]] = CodecOptions(
    tz_aware=True, tzinfo=UTC, datetime_conversion=DatetimeConversion.DATETIME_AUTO
)
_AS_THEY_ARE = {str, int, float, bool, bytes}
_BAD = object()


@dataclass
class Shape:
    """What has been seen at one place in the documents."""

    classes: set[type] = field(default_factory=set)
    types: set[Type | None] = field(default_factory=set)
    fields: dict[str, "Shape"] = field(default_factory=dict)
    is_bare: bool = False
    """The schema names the fields of this array's documents directly, with no `item` between."""

    @property
    def type(self) -> Type | None:
        found = self.types | {kind_type(class_) for class_ in self.classes}
        return common(Type("timestamptz") if own == Type("timestamp") else own for own in found)

    def at(self, name: str) -> "Shape":
        return self.fields.get(name) or self.fields.setdefault(name, Shape())

    def expect(self, fields: list[Field]) -> None:
        for declared in fields:
            own, inner = self.at(declared.source_name), declared.fields or []
            own.is_bare = declared.type == "list" and any(f.source_name.partition(".")[0] != "item" for f in inner)
            (own.at("item") if own.is_bare else own).expect(inner)

    def schema(self) -> list[dict[str, Any]]:
        return [own._field(name) for name, own in self.fields.items()]

    def _field(self, name: str) -> dict[str, Any]:
        type_ = self.type or TEXT
        if type_.kind in ("record", "list"):
            return {"name": name, "type": str(type_)} | ({"fields": self.schema()} if self.fields else {})
        return {"name": name, "type": "json" if self.classes & {dict, list} else str(type_)}

    def see(self, value: Any) -> Any:
        """The value in Python's own types."""
        if type(value) not in _AS_THEY_ARE:
            value = _unwrapped(value)
            if isinstance(value, dict):
                value = {name: self.at(name).see(item) for name, item in value.items()}
            elif isinstance(value, list):
                items = self.at("item")
                value = [items.see(item) for item in value]
                value = value if self.is_bare else [{"item": item} for item in value]
        self.classes.add(type(value))
        return value


class Columns:
    """Reads the blocks of one answer."""

    def __init__(self, most: int) -> None:
        self.most, self.shape = most, Shape()
        self.paths: list[str] | None = None

    def take_only(self, fields: list[Field]) -> None:
        """Other fields get no values. A dot in a source leads into a subdocument."""
        self.paths = [field.source_name for field in fields]
        self.shape.expect(fields)

    def frame(self, block: Block) -> tuple[pl.DataFrame, list[Reject]]:
        """The rows, and the values that cannot be read, by row from 0."""
        fields, columns = block.fields(self.most), []
        faults: list[Reject] = []
        for name in dict.fromkeys([*fields, *(self.paths or ())]):
            top, *inner = [name] if name in fields else name.split(".")
            if top in fields and (self.paths is None or name in self.paths):
                columns.append(self._column(block, fields[top], name, inner, faults))
            elif name in fields and not any(path.startswith(f"{name}.") for path in self.paths or ()):
                columns.append(pl.Series(name, dtype=pl.Null).clear(len(block)))
        # A frame with no column has no rows.
        return pl.DataFrame(columns or [pl.Series("_id", dtype=pl.Null).clear(len(block))]), faults

    def _column(self, block: Block, cells: Cells, name: str, inner: list[str], faults: list[Reject]) -> pl.Series:
        shape = self.shape.at(name)
        if (is_repeat := np.diff(cells[0], prepend=-1) == 0).any():
            message = "the document has this field twice"
            faults += [Reject(row, Code.MALFORMED, message, column=name) for row in cells[0][is_repeat].tolist()]
        if (is_left_out := is_repeat | (cells[1] == scan.NULL)).any():
            cells = cells[:, ~is_left_out]
        if cells.size and not inner and (values := block.plain(cells)) is not None:
            shape.types.add(Type("decimal") if cells[1][0] == scan.DECIMAL else type_of(values.dtype))
        else:
            decoded = [_decoded(document) for document in block.alone(cells)]
            bad = [row for row, value in zip(cells[0].tolist(), decoded, strict=True) if value is _BAD]
            faults += [Reject(row, Code.ENCODING, "the value is not valid UTF-8 or BSON", column=name) for row in bad]
            values, _ = column(name, [None if value is _BAD else shape.see(_inside(value, inner)) for value in decoded])
        return _spread(values, cells[0], len(block)).alias(name)


def as_json_lines(block: Block, rows: pl.Series) -> pl.Series:
    """The documents in MongoDB's extended JSON, which `mongoimport` reads."""
    lenient = CODEC.with_options(unicode_decode_error_handler="backslashreplace")
    lines = (json_util.dumps(bson.decode(block.document(row), lenient)) for row in rows)
    return pl.Series([f"{line}\n".encode() for line in lines], dtype=pl.Binary)


def _decoded(document: bytes) -> Any:
    try:
        return bson.decode(document, CODEC)[""]
    except BSONError:
        return _BAD


def _inside(value: Any, path: list[str]) -> Any:
    if not path:
        return value
    if isinstance(value, list):
        return [_inside(item, path) for item in value]
    return _inside(value.get(path[0]), path[1:]) if isinstance(value, dict) else None


def _spread(values: pl.Series, rows: Any, count: int) -> pl.Series:
    if len(rows) == count or not len(rows):
        return values if len(rows) else values.clear(count)
    return values.gather(pl.Series(dtype=pl.UInt32).clear(count).scatter(rows, np.arange(len(rows), dtype="u4")))


def _unwrapped(value: Any) -> Any:
    match value:
        case ObjectId():
            return str(value)
        case Decimal128():
            return value.to_decimal()
        case Binary():
            return value.as_uuid() if value.subtype == bson.UUID_SUBTYPE and len(value) == 16 else bytes(value)
        case bson.Int64():
            return int(value)
        case DBRef():
            return dict(value.as_doc())
    if value is None or (kind_type(type(value)) and not isinstance(value, bson.Code)):
        return value
    return json_util.dumps(value)
