"""The `schema` option, resolved to a list of fields for each table."""

from pathlib import Path

from loadbay.options.errors import OptionError
from loadbay.options.input import Input
from loadbay.options.schema import Field
from loadbay.read.connections import LOCAL, Locations
from loadbay.records.layouts import read_layout

INFER = "infer"
Schemas = dict[str, list[Field]]


def resolve_schemas(options: Input, locations: Locations, folder: Path) -> Schemas:
    """By table; a file's only table has the empty name. Empty where there is no schema."""
    schema = options.schema
    if isinstance(schema, str) and schema != INFER:
        try:
            layout = locations.at(schema, options.schema_conn_id or LOCAL).download(schema, folder / "layout")
        except FileNotFoundError:
            raise OptionError(f"The layout file {schema} does not exist.") from None
        schema = read_layout(layout, schema)
    if schema is None or isinstance(schema, str):
        return {}
    return schema if isinstance(schema, dict) else {"": schema}
