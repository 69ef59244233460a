"""Layout files: schemas kept outside the feed."""

from pathlib import Path

import yaml

from loadbay.options.errors import OptionError
from loadbay.options.input import Input
from loadbay.options.schema import Field


def read_layout(path: Path, name: str) -> list[Field] | dict[str, list[Field]]:
    """A JSON or YAML list of fields, or an object that holds one under `schema`."""
    try:
        content = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise OptionError(f"Cannot read the layout file {name}: {error}") from None
    if isinstance(content, dict):
        content = content.get("schema", content)
    schema = Input.parse({"schema": content}).schema
    if schema is None or isinstance(schema, str):
        raise OptionError(f"The layout file {name} holds no list of fields.")
    return schema
