"""The `schema` option, resolved to a list of fields for each table."""

from pathlib import Path

from loadbay.files.location import Location
from loadbay.files.workspace import scratch
from loadbay.options.base import choices
from loadbay.options.errors import OptionError
from loadbay.options.input import Input
from loadbay.options.notation import Notation
from loadbay.options.schema import Field
from loadbay.read.connections import LOCAL, Locations
from loadbay.records.layouts import ENDINGS, is_inline, parse_layout

INFER = "infer"
Schemas = dict[str, list[Field]]


def resolve_schemas(options: Input, locations: Locations, folder: Path) -> Schemas:
    """By table; a file's only table has the empty name. Empty where there is no schema."""
    schema = options.schema
    if schema is None or schema == INFER:
        return {}
    if not isinstance(schema, str):
        return schema if isinstance(schema, dict) else {"": schema}
    if is_inline(schema):
        return parse_layout(schema.encode(), "in the schema option")
    location = locations.at(schema, options.schema_conn_id or LOCAL)
    path, notation = _find(location, schema), options.file_format or Notation.model_construct()
    with scratch(folder) as own:
        try:
            return parse_layout(location.download(path, own / "layout").read_bytes(), path, notation)
        except FileNotFoundError:
            raise OptionError(f"The layout file {path} does not exist.") from None


def _find(location: Location, name: str) -> str:
    """A name without an ending stands for the one layout file in its folder that has that name."""
    if name.lower().endswith(ENDINGS) or ((file := location.stat(name)) and not file.is_folder):
        return name
    found = [name + ending for ending in ENDINGS if location.stat(name + ending)]
    if len(found) > 1:
        raise OptionError(f"Both {found[0]} and {found[1]} are named {name!r}. Keep one, or give its ending.")
    if not found:
        raise OptionError(f"There is no layout file or schema named {name!r}. {_others(location, name)}")
    return found[0]


def _others(location: Location, name: str) -> str:
    folder, _, stem = name.rpartition("/")
    files = [file.name for file in location.list(folder or ".") if file.name.lower().endswith(ENDINGS)]
    names = sorted({file.partition(".")[0] for file in files})[:30]
    return choices(stem, names) if names else "Check the path and schema_conn_id."
