"""The options of XML."""

from typing import Literal

from loadbay.options.formats.base import Encoding
from loadbay.options.formats.tree import TreeFormat


class Xml(TreeFormat):
    """XML, with a record for each element at a path."""

    kind: Literal["xml"] = "xml"
    namespaces: dict[str, str] = {}
    """The URI of each prefix that paths and sources use. A name with no prefix matches in any namespace."""
    encoding: Encoding | None = None
    """A Python codec name. Default: what the file declares, else UTF-8."""
    trim: Literal["both", "left", "right", "none"] = "both"
    """The side on which space around an element's text is dropped."""
