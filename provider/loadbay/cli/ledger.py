"""`loadbay history` and `loadbay dismiss`."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from loadbay.cli import arguments as shared
from loadbay.cli.display import print_table
from loadbay.options.errors import OptionError
from loadbay.options.feed import Feed

if TYPE_CHECKING:
    from loadbay.load.ledger import Ledger


def history(
    to: shared.To = None,
    table: shared.Table = None,
    feed: shared.FeedFile = None,
    limit: Annotated[int, Option(min=1, help="Show this many of the latest entries.")] = 50,
    as_json: shared.Json = False,
) -> None:
    """List what the ledger has recorded, oldest first."""
    with _ledger(to, table, feed) as (ledger, target, name):
        entries = [entry for entry in ledger.entries(target) if name in (None, entry.feed)]
    entries = sorted(entries, key=lambda entry: entry.recorded_at)[-limit:]
    if as_json:
        print(json.dumps([asdict(entry) | {"detail": entry.details} for entry in entries], indent=2))
    elif not entries:
        print("The ledger has no entries.")
    else:
        counts = attrgetter("records_read", "records_loaded", "records_rejected")
        rows = [(e.recorded_at[:19].replace("T", " "), e.feed, e.label, e.status, *counts(e)) for e in entries]
        print_table(["time (UTC)", "feed", "file", "status", "read", "loaded", "rejected"], rows)


def dismiss(
    name: Annotated[str, Argument(help="The name as `loadbay history` lists it.")],
    to: shared.To = None,
    table: shared.Table = None,
    feed: shared.FeedFile = None,
) -> None:
    """Give up a failed file: it is not tried again, and holds nothing back."""
    from loadbay.load import dismiss as ledger_change

    with _ledger(to, table, feed) as (ledger, target, feed_name):
        entry = ledger_change.dismiss(ledger.db, ledger, name, target, feed_name)
    print(f"{entry.path} is dismissed from the feed {entry.feed}.")


@contextmanager
def _ledger(to: str | None, table: str | None, file: Path | None) -> Iterator[tuple["Ledger", str | None, str | None]]:
    """The ledger, and the target and feed that the arguments narrow it to."""
    from loadbay.hooks.connections import AirflowConnections
    from loadbay.load.ledger import Ledger
    from loadbay.load.run import open_destination

    feed = Feed.from_file(file) if file else None
    if not (to := to or (feed.destination_conn_id if feed else None)):
        raise OptionError("Give --to, or a feed file with --feed.")
    file_name = to.partition(":///")[2] if to.startswith(("sqlite:", "duckdb:")) else None
    if file_name and not Path(file_name).exists():
        raise OptionError(f"{file_name} does not exist.")
    with closing(open_destination(to, AirflowConnections())) as db:
        tables = [table] if table else feed.tables.values() if feed else []
        target = ",".join(db.describe(name).name for name in tables) or None
        yield (
            Ledger(db, feed.ledger_table if feed else Feed.model_fields["ledger_table"].default),
            target,
            feed.name if feed else None,
        )
