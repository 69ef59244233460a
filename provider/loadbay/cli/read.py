"""`loadbay read`."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from loadbay.cli import arguments as shared
from loadbay.cli.display import escaped, print_table, showing_progress
from loadbay.options.errors import DataError, OptionError
from loadbay.options.feed import Feed
from loadbay.options.input import Input

if TYPE_CHECKING:
    from loadbay.outputs.reader import Reader
    from loadbay.read.pick import Listing
    from loadbay.records.batch import Batch

_SHOWN = 20


def read(
    path: shared.PathArgument = None,
    file_format: shared.Format = None,
    schema: shared.Schema = None,
    limit: shared.Limit = None,
    rejects: shared.RejectsFolder = None,
    output: Annotated[Path | None, Option(metavar="FILE", help="Write a .parquet, .csv or .jsonl file.")] = None,
    feed: shared.FeedFile = None,
) -> None:
    """Show a file's records: a table on a terminal, JSON Lines in a pipe."""
    from loadbay.outputs.export import export, write_json_lines

    as_table = sys.stdout.isatty() and not output
    options = shared.definition(
        feed, path, file_format, rejects, schema=schema, limit=limit or (_SHOWN if as_table else None)
    )
    with opened(options, bar=bool(output)) as (reader, listing):
        if reader.infers:
            reader.infer(reader.documents(listing))
        batches = (batch for document in reader.documents(listing) for batch in reader.batches(document))
        if output:
            export(batches, output)
        elif as_table:
            _show(batches)
        else:
            write_json_lines(batches, sys.stdout.buffer)
    for report in reader.reports:
        if report.details() or output:
            print(escaped(report.read_summary()), file=sys.stderr)
    if as_table and not limit and sum(report.read for report in reader.reports) >= _SHOWN:
        print(f"These are the first {_SHOWN} records. Give --limit for more.", file=sys.stderr)


@contextmanager
def opened(options: dict[str, Any], *, bar: bool) -> Iterator[tuple["Reader", "Listing"]]:
    from loadbay.hooks.connections import AirflowConnections
    from loadbay.outputs.reader import Reader
    from loadbay.read.intake import Intake

    if "path" not in options:
        raise OptionError("Give a PATH, or a feed file with --feed.")
    parsed = Input.parse(
        {name: value for name, value in options.items() if name in Input.model_fields or name not in Feed.model_fields}
    )
    with showing_progress(bar=bar) as progress, closing(Intake(parsed, AirflowConnections(), progress)) as intake:
        reader = Reader(intake)
        listing = reader.pick()
        if not listing.ready:
            raise DataError(f"Nothing to read: found {listing.describe()}.")
        yield reader, listing


def _show(batches: Iterator["Batch"]) -> None:
    from loadbay.records.render import as_text

    tables: dict[str, tuple[list[str], list[Any]]] = {}
    for batch in batches:
        names, rows = tables.setdefault(batch.table, (batch.frame.columns, []))
        rows += zip(*(as_text(batch.frame[name]) for name in names), strict=True)
    for table, (names, rows) in tables.items():
        print_table(names, rows, table)
