"""The options of JSON."""

from typing import Literal

from loadbay.options.formats.base import Encoding
from loadbay.options.formats.tree import TreeFormat


class Json(TreeFormat):
    """One JSON document, with a record for each item of a list."""

    kind: Literal["json"] = "json"
    encoding: Encoding = "utf-8"
    """A Python codec name. A byte order mark is allowed."""
