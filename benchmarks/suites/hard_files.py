"""Files that make careless parsers quadratic. Each is timed whole and at a quarter of its size."""

import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import polars as pl

from benchmarks.harness import LOADBAY, Bench, Job

PART, SLACK = 4, 1.25
RECORDS, COLUMNS, WIDE_ROWS = 2_000_000, 2000, 1000


def run(bench: Bench) -> None:
    folder = Path(bench.stack.enter_context(tempfile.TemporaryDirectory()))
    records, rows = bench.rows(RECORDS), max(int(WIDE_ROWS * bench.scale), 10)
    jobs: dict[str, tuple[int, Callable[[int], Job]]] = {
        f"Read {records:,} rows, all bad": (records, lambda size: all_bad(folder, size)),
        f"Read {records:,} rows, an open quote on line 2": (records, lambda size: open_quote(folder, size)),
        f"Read {COLUMNS:,} columns of {rows:,} rows": (COLUMNS, lambda size: read_wide(folder, size, rows)),
        f"Load {COLUMNS:,} columns of {rows:,} rows into SQLite": (COLUMNS, lambda size: load_wide(folder, size, rows)),
    }
    for name, (size, job) in jobs.items():
        small, large = bench.time(job(size // PART)), bench.time(job(size))
        assert small.peak_mb and large.peak_mb
        time, memory = large.seconds / small.seconds, large.peak_mb / small.peak_mb
        bench.add(
            name, f"{large.seconds:.2f}", f"{large.peak_mb:.0f}", "a quarter of it", f"{small.seconds:.2f}",
            f"{time:.2f}x its time, {memory:.2f}x its memory", f"within {PART * SLACK:g}x",
            max(time, memory) <= PART * SLACK,
        )  # fmt: skip


def all_bad(folder: Path, count: int) -> Job:
    """Wrong values, short rows and long rows in turn. The file fails, and still writes every reject."""
    lines = (f"{n}," + ("Ayr,x", "Ayr", "Ayr,5,6")[n % 3] for n in range(count))
    return _read(folder, "\n".join(lines), good=0, bad=count)


def open_quote(folder: Path, count: int) -> Job:
    return _read(folder, '0,"Rye,5\n' + "\n".join(f"{n},Ayr,5" for n in range(1, count)), good=count - 1, bad=1)


def _read(folder: Path, lines: str, good: int, bad: int) -> Job:
    work = Path(tempfile.mkdtemp(dir=folder))
    (path := work / "a.csv").write_text(f"id,town,qty\n{lines}\n")
    (schema := work / "schema.csv").write_text("name,type\nid,integer\ntown,text\nqty,integer\n")
    output, rejects = work / "out.parquet", work / "rejects"

    def check() -> None:
        assert pl.read_csv(next(rejects.glob("*.reasons.csv")))["line"].drop_nulls().n_unique() == bad
        assert (pl.read_parquet(output)["qty"].sum() if output.exists() else 0) == 5 * good

    command = [*LOADBAY, "read", path, "--schema", schema, "--rejects", rejects, "--output", output]
    return Job(["sh", "-c", f'"$@"; [ $? = {0 if good else 1} ]', "sh", *command], check)


def read_wide(folder: Path, columns: int, rows: int) -> Job:
    path, last = _wide(folder, columns, rows)
    output = path.with_suffix(".parquet")

    def check() -> None:
        frame = pl.read_parquet(output)
        assert (frame.shape, frame.row(-1)) == ((rows, columns), last)

    return Job([*LOADBAY, "read", path, "--schema", "infer", "--output", output], check)


def load_wide(folder: Path, columns: int, rows: int) -> Job:
    path, last = _wide(folder, columns, rows)
    database = path.with_suffix(".db")

    def check() -> None:
        with closing(sqlite3.connect(database)) as connection:
            loaded = connection.execute("SELECT * FROM t ORDER BY c0").fetchall()
        assert (len(loaded), loaded[-1]) == (rows, last)

    command = [*LOADBAY, "load", path, "--to", f"sqlite:///{database}", "--table", "t", "--mode", "append"]
    return Job(command, check, before=lambda: database.unlink(missing_ok=True))


def _wide(folder: Path, columns: int, rows: int) -> tuple[Path, tuple[object, ...]]:
    """Integers and text in turn, and the last row."""
    numbers = pl.int_range(rows, eager=True)
    frame = pl.DataFrame({f"c{n}": "v" + numbers.cast(pl.String) if n % 2 else numbers + n for n in range(columns)})
    frame.write_csv(path := folder / f"wide-{columns}.csv")
    return path, frame.row(-1)
