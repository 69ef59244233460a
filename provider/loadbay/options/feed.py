"""A feed: everything about one recurring load. The operator, the command line and feed files all build it."""

import hashlib
import json
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ByteSize, PositiveInt, model_validator

from loadbay.options.base import OneOrMore, Options
from loadbay.options.errors import OptionError
from loadbay.options.input import Input

Mode = Literal["append", "upsert", "replace", "procedure"]


class Backup(Options):
    """Copies of loaded files, as they were received."""

    path: str
    """The folder. Each feed gets a subfolder."""
    conn_id: str | None = None
    """The folder's connection. Default: the source's. `local` is the worker's own disk."""
    keep: PositiveInt = 10
    """How many files to keep."""
    quota: ByteSize | None = None
    """The most bytes to keep. It wins over `keep`, but the newest file always stays."""


class Archive(Options):
    """What happens to source files. By default they stay where they are."""

    processing: str | None = None
    """A folder on the source, in which a file lies while it is loaded."""
    completed: str | None = None
    """The folder for loaded files."""
    failed: str | None = None
    """The folder for failed files."""
    conn_id: str | None = None
    """The connection of `completed` and `failed`. Default: the source's. `local` is the worker's own disk."""
    delete: bool = False
    """Delete loaded files."""
    backup: Backup | None = None
    """Keep copies of loaded files."""

    @model_validator(mode="after")
    def _one_fate(self) -> Self:
        if self.delete and self.completed:
            raise ValueError("set either completed or delete")
        if self.processing and not (self.completed or self.delete):
            raise ValueError("processing needs completed or delete, so that files leave it again")
        return self


class Staging(Options):
    """The table that procedure mode fills, and the code that merges it."""

    table: str
    """The staging table. Loadbay creates it."""
    procedure: str | None = None
    """A stored procedure or function with no arguments."""
    sql: OneOrMore[str] = []
    """Statements to run in place of a procedure."""
    batch_size: PositiveInt | None = None
    """Call the procedure for every this many rows, all in the file's transaction."""
    user_id_column: bool | str = False
    """Add an empty integer column for the procedure's use: `MAID`, or the name given."""
    keep: bool = False
    """Leave the table filled after the load. With no procedure it is always kept."""
    reserved_prefixes: OneOrMore[str] = ["SURVEY_", "INTERFACE_"]
    """Beginnings that the table's name must not have."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.procedure and self.sql:
            raise ValueError("set either procedure or sql")
        if self.batch_size and not (self.procedure or self.sql):
            raise ValueError("batch_size needs a procedure or sql")
        name = self.table.rpartition(".")[2].strip('"').upper()
        if prefix := next((p for p in self.reserved_prefixes if name.startswith(p.upper())), None):
            raise ValueError(f"the name {self.table!r} starts with the reserved prefix {prefix}; choose another")
        return self


class Feed(Input):
    """Where records come from, where they go, and what happens to their files."""

    feed: str | None = None
    """The feed's name in the ledger. Default: the destination table. Name it when two feeds share one."""
    records: dict[str, Any] | str | None = None
    """A reader operator's output, in place of `path`."""
    destination_conn_id: str | None = None
    """A common.sql connection, or a URL such as `sqlite:///orders.db`."""
    destination_table: str | dict[str, str] | None = None
    """`table` or `schema.table`; for a file with several tables, one for each, parents first."""
    mode: Mode
    """`append` adds rows, `upsert` adds or updates them, `replace` swaps all, `procedure` calls your code."""
    conflict_fields: OneOrMore[str] | dict[str, OneOrMore[str]] = []
    """The key of an upsert, or one for each table. Default: the primary key."""
    version_field: str | None = None
    """In an upsert, a row is not updated from a record with a lower value in this column."""
    on_duplicate_key: Literal["reject", "first", "last"] = "reject"
    """What an upsert does with differing records that share a key."""
    replace_with: Literal["all", "newest"] | None = None
    """Which files replace the table, when there are several and their names have no `{date}`."""
    allow_shrink: bool = False
    """Let a replace leave less than half of the rows."""
    allow_same_name: bool = False
    """Let an append take new content under a name that it has loaded before."""
    allow_overlap: bool = False
    """Let an append take a file that opens with the same records as an earlier one that had rejects."""
    allow_missing_columns: bool = False
    """With no schema, take a file that lacks a column which the feed's last file had."""
    staging: Staging | None = None
    """The staging table and procedure, for procedure mode."""
    archive: Archive = Archive.model_construct()
    """What happens to source files."""
    ledger_table: str = "loadbay_ledger"
    """The table in the destination that records each file."""
    dry_run: bool = False
    """Do everything, then roll back. Nothing is moved or recorded."""
    replay: OneOrMore[str] = []
    """Load these files again, by name, or `all`. They are looked for in the source, the archive and the backups."""
    allow_duplicates: bool = False
    """Let a replay in append mode add rows that the table already holds."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        rules = {
            "set either path or records": (self.path is None) == (self.records is None),
            "destination_table is missing": not self.destination_table and self.mode != "procedure",
            "mode='procedure' and staging go together": (self.mode == "procedure") != bool(self.staging),
            "procedure mode loads one table": bool(self.staging) and isinstance(self.destination_table, dict),
            "version_field needs mode='upsert'": bool(self.version_field) and self.mode != "upsert",
            "a load never records a partly read file, so limit needs dry_run": bool(self.limit) and not self.dry_run,
        }
        if broken := [message for message, is_broken in rules.items() if is_broken]:
            raise ValueError("; ".join(broken))
        return self

    @classmethod
    def from_file(cls, path: Path, **overrides: Any) -> Self:
        """Read a YAML or JSON feed file."""
        return cls.parse(feed_options(path) | overrides)

    @property
    def tables(self) -> dict[str, str]:
        """The destination of each of the file's tables. A file's only table has the empty name."""
        if isinstance(self.destination_table, dict):
            return self.destination_table
        return {"": self.destination_table or (self.staging.table if self.staging else "")}

    @property
    def name(self) -> str:
        return self.feed or ",".join(self.tables.values())

    @property
    def definition(self) -> str:
        """A digest of the options that decide whether a file loads. A failed file is tried again when it changes."""
        deciding = {name: value for name, value in self.given().items() if name not in _CHANGE_BY_RUN}
        deciding["rejects"] = self.rejects and (self.rejects.max_count, self.rejects.max_ratio)
        deciding["extra_columns"] = sorted(self.extra_columns)
        return hashlib.sha256(json.dumps(deciding, sort_keys=True, default=str).encode()).hexdigest()[:16]


_CHANGE_BY_RUN = {"path", "records", "file_pattern", "archive", "dry_run", "replay", "destination_conn_id"}


def feed_options(path: Path) -> dict[str, Any]:
    """A feed file's options, without those under `dag`, which schedule it."""
    return {name: value for name, value in read_definition(path).items() if name != "dag"}


def read_definition(path: Path) -> dict[str, Any]:
    """The options in a YAML or JSON file."""
    import yaml

    try:
        content = path.read_bytes()
        values = json.loads(content) if path.suffix == ".json" else yaml.load(content, Loader=yaml.CSafeLoader)
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise OptionError(f"Cannot read the feed file {path}: {error}") from None
    if not isinstance(values, dict):
        raise OptionError(f"The feed file {path} must hold options by name, such as 'mode: append'.")
    return values
