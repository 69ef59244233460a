"""The options of RSS and Atom."""

from typing import Literal

from loadbay.options.formats.base import Encoding, FileFormat


class Rss(FileFormat):
    """An RSS or Atom feed, with a record for each item."""

    kind: Literal["rss"] = "rss"
    root: str | None = None
    """Instead of the standard columns, take every child of this node: `item`, `entry`, `channel` or a whole path."""
    encoding: Encoding | None = None
    """A Python codec name. Default: what the file declares, else UTF-8."""
