"""The `loadbay` command. Exit status: 0 done, 1 the data or a service failed, 2 wrong call."""

import gc
import os
import signal
import sys

import typer

from loadbay.cli import infer, ledger, load, read
from loadbay.options.errors import LoadbayError, OptionError

app = typer.Typer(
    help="Read partner files, and load them into a database exactly once.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (read.read, infer.infer, load.load, ledger.history, load.replay, ledger.dismiss):
    app.command()(command)


def main() -> None:
    # Unwinding rolls back and removes the private folder.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    # Airflow, where a connection id brings it in, would log to standard output.
    os.environ.setdefault("AIRFLOW__LOGGING__LOGGING_LEVEL", "ERROR")
    # Imports make many objects and little garbage.
    gc.set_threshold(100_000)
    try:
        app()
    except (LoadbayError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, OptionError) else 1)
    finally:
        gc.freeze()  # The last collection would only delay the exit.
