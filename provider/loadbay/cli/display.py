"""What a terminal shows."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from loadbay.read.progress import Progress


@contextmanager
def showing_progress(*, bar: bool = True) -> Iterator["Progress"]:
    """A bar on a terminal; elsewhere a line every 30 seconds."""
    from loadbay.read.progress import Progress

    progress = Progress()
    if not (bar and sys.stderr.isatty()):
        with progress.watched(30, lambda state: print(state, file=sys.stderr)):
            yield progress
        return
    from rich import progress as bars
    from rich.console import Console

    columns = bars.BarColumn(24), bars.TimeElapsedColumn(), bars.TextColumn("{task.description}", markup=False)
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as shown:
        task = shown.add_task("starting", total=1.001)
        with progress.watched(0.1, lambda p: shown.update(task, completed=p.fraction, description=escaped(str(p)))):
            yield progress


def print_table(names: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(title=Text(escaped(title)) if title else None)
    for name in names:
        table.add_column(Text(escaped(name)), overflow="fold")
    for row in rows:
        table.add_row(*(Text("null", "dim") if value is None else Text(escaped(str(value))) for value in row))
    console = Console()
    # A wide table runs past the edge rather than squeeze each value into a few characters.
    natural = console.measure(table, options=console.options.update_width(10_000)).maximum
    Console(width=max(console.width, min(natural, 16 * len(names))) if console.is_terminal else natural).print(table)


def escaped(text: str) -> str:
    """Control characters in a file must not steer the terminal."""
    return re.sub("[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)
