"""`extra_columns`: values that come from the load, not from the records."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from loadbay.options.base import choices
from loadbay.options.errors import OptionError
from loadbay.options.types import Type
from loadbay.read.document import Document
from loadbay.records.batch import Batch

_PROVENANCE = ("file_name", "file_path", "file_uri", "file_date", "line", "load_time", "load_id")


def placeholder(value: Any) -> str | None:
    match = re.fullmatch(r"\{(\w+)\}", value) if isinstance(value, str) else None
    return match[1] if match else None


def is_provenance(value: Any) -> bool:
    """It says where a row came from, so an upsert does not count a difference in it as a change."""
    return placeholder(value) in _PROVENANCE


@dataclass
class Extras:
    document: Document
    load_id: str
    load_time: datetime

    def maker(self, value: Any, cells: dict[str, str | None], type_: Type | None) -> Callable[[Batch], pl.Series]:
        name = placeholder(value)
        if name == "line":
            return lambda batch: batch.numbers if batch.lines is None else batch.lines
        if name:
            value = self._lookup(name, cells, type_)
        elif isinstance(value, dict) and list(value) == ["value"]:
            value = value["value"]
        one = pl.Series([json.dumps(value, default=str) if isinstance(value, dict | list) else value])
        return lambda batch: one.new_from_index(0, len(batch.numbers))

    def _lookup(self, name: str, cells: dict[str, str | None], type_: Type | None) -> Any:
        document, now = self.document, self.load_time.astimezone(UTC)
        local = now.astimezone(ZoneInfo(document.notation.timezone or "UTC")).replace(tzinfo=None)
        kind, date = type_.kind if type_ else None, document.date
        moment = local if kind == "timestamp" else now
        values = {
            "file_name": document.label.rpartition("/")[2],
            "file_path": document.path,
            "file_uri": document.uri,
            "file_date": date.date() if date and date.time() == datetime.min.time() else date,
            "load_time": local.date() if kind == "date" else moment.replace(microsecond=0),
            "load_id": self.load_id,
        } | cells
        if name not in values:
            raise OptionError(f"extra_columns has {{{name}}}. {choices(name, [*values, 'line'])}")
        return values[name]
