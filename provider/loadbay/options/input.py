"""Which files to take, and how to read them."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, NonNegativeFloat, PlainValidator, PositiveInt, TypeAdapter

from loadbay.options.base import OneOrMore, Options
from loadbay.options.formats.base import AnyFormat
from loadbay.options.policies import Limits, OnError, Rejects
from loadbay.options.schema import Schema

_ONE_SCHEMA: TypeAdapter[Schema] = TypeAdapter(Schema, config={"defer_build": True})
_PER_TABLE: TypeAdapter[dict[str, Schema]] = TypeAdapter(dict[str, Schema], config={"defer_build": True})


def _parse_schema(value: Any) -> Any:
    # A plain union would report the faults of every alternative.
    if value is None or isinstance(value, str):
        return value
    return (_PER_TABLE if isinstance(value, dict) else _ONE_SCHEMA).validate_python(value)


_Schemas = Schema | dict[str, Schema] | str | None
Schemas = Annotated[_Schemas, PlainValidator(_parse_schema, json_schema_input_type=_Schemas)]


def _as_list(value: Any) -> Any:
    # Airflow hands over the results of a mapped task as a lazy sequence.
    return value if value is None or isinstance(value, str | dict) or not hasattr(value, "__iter__") else list(value)


class Pgp(Options):
    """How PGP messages are opened."""

    conn_id: str
    """A connection of type `pgp`."""
    recipient: str | None = None
    """The key, by address or fingerprint, that files must be encrypted to and that rejects are encrypted to."""
    signed_by: OneOrMore[str] = []
    """Addresses or fingerprints, of which one must have signed each file."""


class Pick(Options):
    """Which files are complete and wanted."""

    path: Annotated[str | list[str] | None, BeforeValidator(_as_list)] = None
    """A folder, a file, or a list of files."""
    source_conn_id: str | None = None
    """An SFTP, FTP, FTPS, HTTP or repository connection. Omit it for a local path or an object-storage URL."""
    file_pattern: str = "*"
    """A glob for names in the folder. `{date:%Y%m%d}` orders the files; `{md5}` and `{sha256}` are verified."""
    extensions: OneOrMore[str] = []
    """Take only names with one of these endings."""
    recursive: bool = False
    """Look in subfolders too."""
    trigger_file: str | None = None
    """The file that releases each data file: `{stem}` is the name up to its first dot, `{name}` all of it."""
    checksum_file: str | None = None
    """The file that holds each data file's MD5, SHA-1, SHA-256 or SHA-512, such as `{name}.md5`."""
    checksum_of: Literal["received", "plaintext"] = "received"
    """Whether checksums cover the file as it arrives, or its content once decrypted and unpacked."""
    settle_seconds: NonNegativeFloat = 2
    """With no trigger file, how long a file must have been unchanged."""


class Input(Pick):
    """How the picked files become typed records."""

    on_no_files: Literal["skip", "fail"] = "skip"
    """What the task does when there is nothing to take."""
    pgp: Pgp | None = None
    """The keys for encrypted or signed files."""
    members: OneOrMore[str] = ["*"]
    """Globs for the members to take from a zip or tar archive."""
    zip_conn_id: str | None = None
    """A connection whose password opens encrypted zip archives."""
    file_format: AnyFormat | None = None
    """A format's options, or just its kind. Default: what the extension says."""
    schema: Schemas = None  # type: ignore[assignment]
    """The fields to take: a list, a list for each table, a layout file, or `infer`."""
    schema_conn_id: str | None = None
    """The connection on which the layout file lies. Default: the worker's own disk."""
    extra_columns: dict[str, Any] = {}
    """Columns to add. A value is a constant, or one of `{file_name}`, `{file_path}`, `{file_uri}`, `{file_date}`,
    `{line}`, `{load_time}`, `{load_id}` and the format's named cells. `{"value": "{line}"}` is always a constant."""
    on_error: OnError = OnError.model_construct()
    """A policy for each kind of error."""
    rejects: Rejects | None = None
    """Where bad records go. Without it, one bad record fails its file."""
    limit: PositiveInt | None = None
    """Read only this many records. A load allows it only in a dry run."""
    limits: Limits = Limits.model_construct()
    """Sizes past which input is refused."""
