"""Fixed-width files read to Parquet, and flat files written, beside pandas inside one process."""

import json
import shutil
from decimal import Decimal
from pathlib import Path

import pandas as pd

from benchmarks.harness import FOLDER, LOADBAY, Bench, Job
from benchmarks.orders import WIDTHS
from benchmarks.reading import read_to
from benchmarks.totals import SCHEMA, check_parquet
from loadbay.hooks.connections import AirflowConnections
from loadbay.options.flat_file import FlatFileOutput
from loadbay.outputs.flat import write_flat_files
from loadbay.read.progress import Progress

ROWS = 400_000
FIXED = {"kind": "fixed", "encoding": "latin-1"}
LAYOUT = [field | {"length": WIDTHS[field["name"]]} for field in SCHEMA]
PARQUET, STORED = FOLDER / "flat.parquet", FOLDER / "flat-records"
Totals = dict[str, int | str]


def run(bench: Bench) -> None:
    path, expected = bench.orders("fixed", ROWS)
    read(bench, path, expected)
    memory(bench, path, expected)
    write(bench, path, expected)


def read(bench: Bench, path: Path, expected: Totals) -> None:
    def with_pandas() -> None:
        types = dict.fromkeys(("email", "name", "country", "zip", "note"), "str") | {"active": "bool"}
        frame = pd.read_fwf(
            path, widths=list(WIDTHS.values()), names=list(WIDTHS), encoding="latin-1", dtype=types,
            converters={"amount": Decimal}, parse_dates=["order_date", "updated_at"], date_format="ISO8601",
            keep_default_na=False, na_values=[""],
        )  # fmt: skip
        frame.to_parquet(PARQUET)

    ours, theirs = (
        bench.time(Job(work, lambda: check_parquet(PARQUET, expected), lambda: PARQUET.unlink(missing_ok=True)))
        for work in (lambda: to_parquet(path, FIXED), with_pandas)
    )
    bench.report("Fixed width to Parquet", ours, "pandas `read_fwf`", theirs, faster=6)


def memory(bench: Bench, path: Path, expected: Totals) -> None:
    def job(source: Path, times: int) -> Job:
        arguments = ["--format", json.dumps(FIXED), "--schema", json.dumps(LAYOUT), "--output", PARQUET]
        totals: Totals = {key: str(Decimal(value) * times) for key, value in expected.items()}
        return Job([*LOADBAY, "read", source, *arguments], lambda: check_parquet(PARQUET, totals))

    large = FOLDER / "orders-ten-times.dat"
    with large.open("wb") as file:
        file.writelines([path.read_bytes()] * 10)
    bench.report_memory("Fixed width to Parquet, ten times the rows", job(path, 1).time(), job(large, 10).time())
    large.unlink()


def write(bench: Bench, path: Path, expected: Totals) -> None:
    """Both sides start from the same Parquet, and what they write is read back."""
    read_to(STORED, path, FIXED, LAYOUT)
    target = FOLDER / "flat-output"

    def ours(file_format: dict[str, str]) -> None:
        options = FlatFileOutput(records=str(STORED), path=str(target), file_format=file_format, schema=LAYOUT)
        write_flat_files(options, AirflowConnections(), Progress(), str(FOLDER))

    def pandas_csv() -> None:
        pd.read_parquet(STORED / "part-00000.parquet").to_csv(target, index=False)

    def pandas_fixed() -> None:
        frame = pd.read_parquet(STORED / "part-00000.parquet")
        first, *others = (frame[name].astype("str").fillna("").str.ljust(width) for name, width in WIDTHS.items())
        target.write_text("\n".join(sum(others, first)) + "\n", encoding="latin-1")

    def check(file_format: dict[str, str]) -> None:
        to_parquet(target, file_format)
        check_parquet(PARQUET, expected)
        target.unlink()

    for job, file_format, peer, work in (
        ("Parquet to CSV", {"kind": "csv"}, "pandas `to_csv`", pandas_csv),
        ("Parquet to fixed width", FIXED, "pandas, padded by column", pandas_fixed),
    ):
        mine, theirs = (
            bench.time(Job(one, lambda f=file_format: check(f))) for one in (lambda f=file_format: ours(f), work)
        )
        bench.report(job, mine, peer, theirs, faster=2)
    shutil.rmtree(STORED)


def to_parquet(path: Path, file_format: dict[str, str]) -> None:
    read_to(PARQUET, path, file_format, LAYOUT)
