"""What the options of all file formats share, and the one registry of formats."""

import codecs
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, NonNegativeInt, SerializeAsAny

from loadbay.options.base import Regex, choices
from loadbay.options.errors import DataError, OptionError
from loadbay.options.notation import Notation

FORMATS: dict[str, tuple[str, tuple[str, ...]]] = {
    "csv": ("Csv", (".csv", ".tsv", ".tab", ".psv", ".txt")),
    "fixed": ("Fixed", (".fwf", ".ach")),
    "excel": ("Excel", (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")),
    "xml": ("Xml", (".xml",)),
    "json": ("Json", (".json",)),
    "jsonl": ("Jsonl", (".jsonl", ".ndjson")),
    "rss": ("Rss", (".rss", ".atom")),
    "sdmx": ("Sdmx", (".sdmx",)),
    "keyvalue": ("KeyValue", ()),
    "regex": ("Regex", ()),
    "parquet": ("Parquet", (".parquet", ".arrow", ".arrows", ".feather", ".ipc")),
    "dbf": ("Dbf", (".dbf",)),
    "access": ("Access", (".mdb", ".accdb")),
}
"""Each kind's option model, in `options/formats/<kind>.py`, and its extensions. Its reader is `formats/<kind>`."""


def _known_encoding(name: str) -> str:
    try:
        "".encode(codecs.lookup(name).name)
    except LookupError:
        raise ValueError(f"{name!r} is not an encoding; write a name such as 'utf-8', 'cp1252' or 'cp037'") from None
    return name


Encoding = Annotated[str, AfterValidator(_known_encoding)]


class FileFormat(Notation):
    """The options of one file format."""

    kind: str

    @classmethod
    def model_for(cls, values: Mapping[str, Any]) -> "type[FileFormat] | None":
        if cls is not FileFormat:
            return cls
        kind = values.get("kind")
        return format_model(kind) if isinstance(kind, str) and "{" not in kind else None

    def given(self) -> dict[str, Any]:
        return {"kind": self.kind} | super().given()


class TextFormat(FileFormat):
    """The options of formats that are lines of text."""

    encoding: Encoding = "utf-8"
    """A Python codec name. A byte order mark is allowed."""
    skip_rows: NonNegativeInt = 0
    """Lines to leave out at the top."""
    skip_footer: NonNegativeInt = 0
    """Lines to leave out at the end, not counting blank ones."""
    keep: Regex | None = None
    """Read only the records in which this regular expression finds a match. The others count as filtered."""
    trim: Literal["both", "left", "right", "none"] = "both"
    """The side on which spaces around an unquoted value are dropped."""


def format_model(kind: str) -> type[FileFormat]:
    if kind not in FORMATS:
        raise OptionError(f"{kind!r} is not a file format. {choices(kind, FORMATS)}")
    model: type[FileFormat] = getattr(import_module(f"loadbay.options.formats.{kind}"), FORMATS[kind][0])
    return model


def parse_format(value: Any) -> FileFormat:
    """Build a format from its kind, or from a dict with a `kind`."""
    values = {"kind": value} if isinstance(value, str) else value
    if not isinstance(values, dict) or not isinstance(values.get("kind"), str):
        raise OptionError(f"A file format needs a kind. Choose from: {', '.join(FORMATS)}.")
    return format_model(values["kind"]).parse(values)


@cache
def _default_format(kind: str) -> FileFormat:
    return parse_format(kind)


def format_of(name: str) -> FileFormat:
    """The format that a file's extension names."""
    for suffix in reversed(PurePosixPath(name.lower()).suffixes):
        for kind, (_, extensions) in FORMATS.items():
            if suffix in extensions:
                return _default_format(kind)
    raise DataError(f"The extension of {name} names no format. Set file_format to one of: {', '.join(FORMATS)}.")


AnyFormat = Annotated[SerializeAsAny[FileFormat], BeforeValidator(parse_format)]
