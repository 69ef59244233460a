"""Workbooks, DBF and Parquet: a typed read to Parquet, inside this process."""

from collections.abc import Callable
from decimal import Decimal
from functools import partial
from pathlib import Path

import dbfread
import pandas
import polars as pl

from benchmarks import orders
from benchmarks.harness import FOLDER, Bench, Job, Timing
from benchmarks.reading import read_to
from benchmarks.totals import SCHEMA, check_parquet
from tests.support.workbooks import dbf

OUTPUT = FOLDER / "workbooks.parquet"
TEXT = dict.fromkeys(("email", "name", "country", "zip", "note"), "str")
Expected = dict[str, int | str]


def run(bench: Bench) -> None:
    for rows in (200_000, 2_000):
        workbook(bench, rows)
    table(bench)
    parquet(bench)


def workbook(bench: Bench, rows: int) -> None:
    path, expected = bench.orders("xlsx", rows)
    ours = loadbay(bench, path, SCHEMA, expected)
    for engine, goal in (("openpyxl", 6), ("calamine", 1)):
        theirs = peer(bench, partial(read_excel, path, engine), expected)
        job = f"xlsx to Parquet, {expected['rows']:,} rows"
        bench.report(job, ours, f"pandas with {engine}", theirs, faster=goal if rows > 10_000 else None)


def read_excel(path: Path, engine: str) -> pandas.DataFrame:
    """With the same types as ours."""
    converters = {"amount": lambda number: Decimal(str(number))}
    read = pandas.read_excel(
        path, engine=engine, dtype=TEXT, converters=converters, keep_default_na=False, na_values=[""]
    )
    return read.astype({"order_date": "date32[pyarrow]"})


def table(bench: Bench) -> None:
    frame, path = orders.orders(bench.rows(200_000), 7), FOLDER / "orders.dbf"
    path.write_bytes(as_dbf(frame))
    expected = orders.totals(frame, 0)
    ours = loadbay(bench, path, [field | {"source": field["name"][:10]} for field in SCHEMA], expected)

    def by_dbfread() -> pandas.DataFrame:
        read = pandas.DataFrame(iter(dbfread.DBF(path, recfactory=dict))).replace({"note": {"": None}})
        return read.assign(updated_at=pandas.to_datetime(read["updated_at"]))

    bench.report("DBF to Parquet", ours, "dbfread", peer(bench, by_dbfread, expected), faster=2)


def as_dbf(frame: pl.DataFrame) -> bytes:
    kinds = dict.fromkeys(("order_id", "customer_id", "quantity", "amount"), "N") | {"order_date": "D", "active": "L"}
    widths = orders.WIDTHS | {"order_date": 8, "active": 1}
    text = orders.as_text(frame).with_columns(
        pl.col("order_date").str.replace_all("-", ""), pl.col("active").str.head(1)
    )
    padded = [pl.col(name).fill_null("").str.pad_end(width) for name, width in widths.items()]
    lines = text.select(pl.concat_str(pl.lit(" "), *padded)).to_series()
    fields = [(name[:10], kinds.get(name, "C"), width, 2 * (name == "amount")) for name, width in widths.items()]
    return dbf(fields, [line.encode("cp1252") for line in lines])


def parquet(bench: Bench) -> None:
    path, expected = bench.orders("parquet", 2_000_000)
    theirs = peer(bench, lambda: pandas.read_parquet(path), expected)
    bench.report("Parquet to Parquet", loadbay(bench, path, SCHEMA, expected), "pandas", theirs, faster=1)


def loadbay(bench: Bench, path: Path, schema: list[dict[str, str]], expected: Expected) -> Timing:
    return checked(bench, lambda: read_to(OUTPUT, path, None, schema), expected)


def peer(bench: Bench, read: Callable[[], pandas.DataFrame], expected: Expected) -> Timing:
    return checked(bench, lambda: read().to_parquet(OUTPUT), expected)


def checked(bench: Bench, work: Callable[[], object], expected: Expected) -> Timing:
    return bench.time(Job(work, lambda: check_parquet(OUTPUT, expected), lambda: OUTPUT.unlink(missing_ok=True)))
