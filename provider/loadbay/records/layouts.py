"""Layout files: schemas kept outside the feed. docs/layouts.md describes each notation."""

import csv
import io
import json
import re
from typing import Any

import yaml

from loadbay.options.errors import OptionError
from loadbay.options.input import Input
from loadbay.options.notation import Notation
from loadbay.options.schema import Field
from loadbay.records import table_schema

VERSION = 1
"""Of the JSON, YAML and XML layouts. The others are plain lists that only ever gain optional columns."""
Tables = dict[str, list[Field]]
"""By table; a file's only table has the empty name."""

ENDINGS = (".tableschema.json", ".json", ".yaml", ".yml", ".xml", ".csv", ".txt", ".layout")

_ENTRY = r"[^;|\r\n]+; *[0-9]+ *(?:;[^;|\r\n]*)?"
_LISTS = ("allowed", "fields")
_HEADINGS = {
    "field": "name", "field name": "name", "column": "name", "attribute": "name", "attribute name": "name",
    "width": "length", "size": "length", "start position": "start", "position": "start", "data type": "type",
}  # fmt: skip
_TYPES = {"string": "text", "number": "decimal", "datetime": "timestamp", "int": "integer"}
"""Other tools' words."""


def is_inline(text: str) -> bool:
    """It is a layout such as `ID;10|NAME;50`, not the name of one."""
    return re.fullmatch(rf"{_ENTRY}(?:\s*[|\r\n]\s*{_ENTRY})*\|?", text.strip()) is not None


def parse_layout(content: bytes, name: str, notation: Notation | None = None) -> Tables:
    """The content says what kind of layout it is. `notation` is that of the file to be read."""
    try:
        text = content.decode("utf-8-sig").strip()
        schema = Input.parse({"schema": _parse(text, notation)}).schema
    except (OptionError, ValueError, SyntaxError, RecursionError, yaml.YAMLError, csv.Error) as error:
        # A data file given by mistake must not be quoted.
        why = "it is not UTF-8 text" if isinstance(error, UnicodeError) else str(error).partition("\n")[0]
        raise OptionError(f"Cannot read the layout {name}: {why}") from None
    if not schema or isinstance(schema, str):
        raise OptionError(f"The layout {name} holds no list of fields.")
    return schema if isinstance(schema, dict) else {"": schema}


def _parse(text: str, notation: Notation | None) -> Any:
    if text.startswith("<"):
        return _from_xml(text)
    if is_inline(text):
        return _from_entries(text)
    return _from_csv(text) if re.match(r'"?[\w ]+"?[,;\t]|name\r?\n', text) else _from_yaml(text, notation)


def _from_entries(text: str) -> list[dict[str, Any]]:
    entries = (entry.split(";") for entry in re.split(r"[|\r\n]", text) if entry.strip())
    return [_field(dict(zip(("name", "length", "type"), entry, strict=False))) for entry in entries]


def _from_csv(text: str) -> dict[str, list[dict[str, Any]]] | list[dict[str, Any]]:
    delimiter = next(iter(re.findall(r"[,;\t]", text.partition("\n")[0])), ",")
    heading, *rows = csv.reader(io.StringIO(text), delimiter=delimiter)
    names = [_HEADINGS.get(name, name) for name in (cell.strip().lower() for cell in heading)]
    if "name" not in names:
        raise ValueError("its first line must name the columns, such as name,type,start,length")
    tables: dict[str, list[dict[str, Any]]] = {}
    for number, row in enumerate(rows, 2):
        if any(row[len(names) :]):
            raise ValueError(f"line {number} has too many values; put quotes around a type such as decimal(12,2)")
        if values := _field({name: cell.removeprefix("'") for name, cell in zip(names, row, strict=False)}):
            tables.setdefault(values.pop("table", ""), []).append(values)
    return tables


def _from_xml(text: str) -> dict[str, list[dict[str, Any]]]:
    from lxml import etree

    root = etree.fromstring(text.encode(), etree.XMLParser(encoding="utf-8"))
    _check_version(root.get("version", VERSION))
    tables = {table.get("name", ""): table for table in root.findall("{*}table")} or {"": root}
    return {name: [_field(dict(f.attrib)) for f in table.findall("{*}field")] for name, table in tables.items()}


def _from_yaml(text: str, notation: Notation | None) -> Any:
    # YAML reads nearly all JSON, but not JSON that is indented with tabs.
    content = json.loads(text) if re.match(r'[\s\[{]+"', text) else yaml.safe_load(text)
    if isinstance(content, dict) and "schema" in content:
        _check_version(content.get("version", VERSION))
        content = content["schema"]
    if not table_schema.is_table_schema(content):
        return content
    try:
        return table_schema.to_fields(content, notation)
    except (TypeError, AttributeError, KeyError):
        raise ValueError("it is not a valid Table Schema; check its types, constraints and primaryKey") from None


def _field(cells: dict[Any, Any]) -> dict[str, Any]:
    """A field from notations in which every value is text."""
    values: dict[str, Any] = {key: text.strip() for key, text in cells.items() if text.strip()}
    if "type" in values:
        values["type"] = _TYPES.get(values["type"].lower(), values["type"])
    return values | {key: json.loads(values[key]) for key in _LISTS if key in values}


def _check_version(version: Any) -> None:
    if int(str(version)) > VERSION:
        raise ValueError("a newer Loadbay wrote it. Upgrade this worker.")
