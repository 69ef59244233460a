"""The options of JSON Lines."""

from typing import Literal

from loadbay.options.formats.base import TextFormat
from loadbay.options.formats.tree import TreeFormat


class Jsonl(TreeFormat, TextFormat):
    """A JSON value on each line. Paths start at that value."""

    kind: Literal["jsonl"] = "jsonl"
