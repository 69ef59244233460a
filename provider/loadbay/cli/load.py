"""`loadbay load` and `loadbay replay`."""

import json
from typing import Annotated, Any

from typer import Argument, Exit, Option

from loadbay.cli import arguments as shared
from loadbay.cli.display import escaped, showing_progress
from loadbay.options.errors import OptionError
from loadbay.options.feed import Feed

Mode = Annotated[str | None, Option(help="append, upsert or replace.")]
Keys = Annotated[list[str] | None, Option("--key", help="A column of an upsert's key. Default: the primary key.")]
DryRun = Annotated[bool, Option("--dry-run", help="Do everything, then roll back.")]


def load(
    path: shared.PathArgument = None,
    to: shared.To = None,
    table: shared.Table = None,
    mode: Mode = None,
    key: Keys = None,
    file_format: shared.Format = None,
    schema: shared.Schema = None,
    rejects: shared.RejectsFolder = None,
    feed: shared.FeedFile = None,
    limit: shared.Limit = None,
    dry_run: DryRun = False,
    as_json: shared.Json = False,
) -> None:
    """Load files into a table. A file that is already loaded is skipped."""
    if path is None and feed is None:
        raise OptionError("Give a PATH, or a feed file with --feed.")
    options = shared.definition(
        feed, path, file_format, rejects, schema=schema, destination_conn_id=to, destination_table=table, mode=mode,
        conflict_fields=key, limit=limit, dry_run=dry_run,
    )  # fmt: skip
    _run(options, as_json)


def replay(
    names: Annotated[list[str] | None, Argument(help="Names as `loadbay history` lists them.")] = None,
    every: Annotated[bool, Option("--all", help="Every file that the feed has loaded.")] = False,
    to: shared.To = None,
    table: shared.Table = None,
    mode: Mode = None,
    key: Keys = None,
    file_format: shared.Format = None,
    schema: shared.Schema = None,
    rejects: shared.RejectsFolder = None,
    feed: shared.FeedFile = None,
    allow_duplicates: Annotated[bool, Option("--allow-duplicates", help="Append rows that are there already.")] = False,
    dry_run: DryRun = False,
    as_json: shared.Json = False,
) -> None:
    """Load files again on purpose, from the source, the archive or the backups."""
    if bool(names) == every:
        raise OptionError("Name the files to replay, or give --all.")
    options = shared.definition(
        feed, None, file_format, rejects, schema=schema, destination_conn_id=to, destination_table=table, mode=mode,
        conflict_fields=key, dry_run=dry_run, replay=names or "all", allow_duplicates=allow_duplicates,
    )  # fmt: skip
    _run({"path": []} | options, as_json)


def _run(options: dict[str, Any], as_json: bool) -> None:
    flags = {"destination_conn_id": "--to", "mode": "--mode"} | (
        {} if "staging" in options else {"destination_table": "--table"}
    )
    if missing := [flag for name, flag in flags.items() if name not in options]:
        raise OptionError(f"Give {' and '.join(missing)}, or a feed file that has {'them' if missing[1:] else 'it'}.")
    feed = Feed.parse(options)

    from loadbay.hooks.connections import AirflowConnections
    from loadbay.load import run

    with showing_progress() as progress:
        result = run.load(feed, AirflowConnections(), progress=progress)
    print(json.dumps(result.as_dict(), indent=2) if as_json else escaped(result.summary()))
    if result.failed or (feed.on_no_files == "fail" and result.found_nothing):
        raise Exit(1)
