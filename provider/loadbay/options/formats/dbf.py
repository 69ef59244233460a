"""The options of dBase and FoxPro tables, and the names of their memo files."""

import re
from typing import Literal

from loadbay.options.formats.base import Encoding, FileFormat

MEMO_ENDINGS = (".fpt", ".dbt", ".FPT", ".DBT")


class Dbf(FileFormat):
    """A dBase III or IV, Clipper, FoxPro or Visual FoxPro table."""

    kind: Literal["dbf"] = "dbf"
    encoding: Encoding | None = None
    """A Python codec name. Default: the code page that the header names, else UTF-8."""


def memo_paths(path: str) -> list[str]:
    """Where a table's memo file can lie: `a.fpt.gz` for `a.dbf.gz`. Empty for other files."""
    match = re.fullmatch(r"(?is)(.*)\.dbf((?:\.[a-z0-9]+)*)", path)
    return [match[1] + ending + match[2] for ending in MEMO_ENDINGS] if match else []
