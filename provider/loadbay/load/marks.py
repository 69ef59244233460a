"""Where an incremental read stands, by the ledger of the table that it feeds."""

from contextlib import closing
from typing import Any

from loadbay.load.history import History
from loadbay.load.ledger import Ledger
from loadbay.load.plan import fingerprint
from loadbay.load.run import open_destination
from loadbay.options.errors import OptionError
from loadbay.options.sources import Incremental, SqlQuery
from loadbay.read.connections import Connections
from loadbay.records.names import listed


def committed_mark(query: SqlQuery, options: Incremental, connections: Connections) -> tuple[str, Any]:
    """The mark's name, and what the last load committed under it."""
    source = query.table or fingerprint(" ".join((query.sql or "").split()), sorted(query.parameters.items()))[:8]
    name = options.cursor_name or f"{query.conn_id}/{source}/{options.cursor_column}"
    with closing(open_destination(options.destination_conn_id, connections)) as db:
        target = db.describe(options.destination_table or "").name
        history = History(Ledger(db, options.ledger_table).entries(target), "")
    mark = history.cursor(name)
    if mark is None and not options.cursor_name:
        cursors = (entry.details.get("cursor") for entry in history.live if entry.status == "loaded")
        if others := dict.fromkeys(cursor["name"] for cursor in cursors if cursor and cursor["after"]):
            raise OptionError(
                f"{target} has no mark for this query, but one named {listed(others)}, so reading from the start "
                "could double rows. Set cursor_name: to that name to go on from it, or to a new one for a new source."
            )
    return name, mark
