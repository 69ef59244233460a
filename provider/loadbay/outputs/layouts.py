"""Writes layout files. `records/layouts.py` reads them."""

import csv
import io
import json
import re
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

import yaml

from loadbay.options.errors import OptionError
from loadbay.records import table_schema
from loadbay.records.layouts import VERSION, Tables, parse_layout

Given = dict[str, list[dict[str, Any]]]
_LOSSY = (".txt", ".layout")


def layout_text(tables: Tables, name: str) -> str:
    """A layout in the notation that the file's name calls for."""
    path = PurePosixPath(name.lower())
    ending = next((ending for ending in _WRITERS if f".{path.name}".endswith(ending)), None)
    if ending is None:
        raise OptionError(f"The name of a layout file must end in one of: {', '.join(_WRITERS)}.")
    given = {table: [field.given() for field in fields] for table, fields in tables.items()}
    text = _WRITERS[ending](json.loads(json.dumps(given, default=str)))
    if ending in _LOSSY and _meaning(parse_layout(text.encode(), name), ending) != _meaning(tables, ending):
        raise OptionError(f"A {ending} layout cannot hold this schema. Save it as .json, .yaml, .xml or .csv.")
    return text


def _meaning(tables: Tables, ending: str) -> list[tuple[Any, ...]]:
    """What a short notation must not lose: where each value stands, and how it is spelled."""
    found, position = [], 1
    for field in (field for fields in tables.values() for field in fields):
        start = field.start or position
        position = start + (field.length or 0)
        typed = field.format if ending != ".layout" else None
        found.append((field.name, start, field.length, field.implied_decimals or 0, field.sign, field.storage, typed))
    return found


def _cells(field: dict[str, Any]) -> dict[str, str]:
    return {key: v if isinstance(v, str) else json.dumps(v) for key, v in field.items() if v is not None}


def _versioned(tables: Given) -> dict[str, Any]:
    return {"version": VERSION, "schema": tables.get("", tables)}


def _only(tables: Given) -> list[dict[str, Any]]:
    if len(tables) > 1:
        raise OptionError("This kind of layout holds one table. Save it as .json, .yaml, .xml or .csv.")
    return next(iter(tables.values()))


def _to_entries(tables: Given, keys: tuple[str, ...], separator: str) -> str:
    if not all(field.get("length") for field in _only(tables)):
        raise OptionError("A text layout needs a length for every field. Save it as .json, .yaml, .xml or .csv.")
    return separator.join(";".join(str(f[key]) for key in keys if f.get(key)) for f in _only(tables)) + "\n"


def _to_csv(tables: Given) -> str:
    rows = [({"table": name} if name else {}) | _cells(field) for name, fields in tables.items() for field in fields]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)), lineterminator="\n")
    writer.writeheader()
    # An apostrophe keeps a spreadsheet from running a name as a formula.
    writer.writerows({key: re.sub(r"\A(?=[=+\-@'])", "'", cell) for key, cell in row.items()} for row in rows)
    return text.getvalue()


def _to_xml(tables: Given) -> str:
    from lxml import etree

    root = etree.Element("layout", version=str(VERSION))
    for name, fields in tables.items():
        parent = etree.SubElement(root, "table", name=name) if name else root
        parent.extend(etree.Element("field", _cells(field)) for field in fields)
    return str(etree.tostring(root, encoding="unicode", pretty_print=True))


def _to_json(content: Any) -> str:
    return json.dumps(content, indent=2, ensure_ascii=False) + "\n"


def _to_yaml(tables: Given) -> str:
    return yaml.safe_dump(_versioned(tables), sort_keys=False, allow_unicode=True)


_WRITERS: dict[str, Callable[[Given], str]] = {
    ".tableschema.json": lambda tables: _to_json(table_schema.from_fields(_only(tables))),
    ".json": lambda tables: _to_json(_versioned(tables)),
    ".yaml": _to_yaml,
    ".yml": _to_yaml,
    ".xml": _to_xml,
    ".csv": _to_csv,
    ".txt": lambda tables: _to_entries(tables, ("name", "length", "type"), "\n"),
    ".layout": lambda tables: _to_entries(tables, ("name", "length"), "|"),
}
