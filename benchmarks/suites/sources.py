"""Out of PostgreSQL and MongoDB, and lookups. The times leave out imports, on both sides."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path

import polars as pl
import pymongo
from bson import Decimal128

from benchmarks.harness import FOLDER, Bench, Job, Timing
from benchmarks.postgres import DLT_SETTINGS, Expected, Orders
from benchmarks.totals import COLUMNS, check_parquet
from tests.servers.mongo import running_mongo

ROWS = 2_000_000
HOME = FOLDER / "sources"
OUT = HOME / "out.parquet"


class OwnTime(Job):
    """A job of `peers/source_jobs.py`, which times itself."""

    def __init__(self, *arguments: object, check: Callable[[], object], before: Callable[[], object] = str) -> None:
        script = Path(__file__).parents[1] / "peers" / "source_jobs.py"
        settings = DLT_SETTINGS | {"AIRFLOW_HOME": str(HOME), "SECONDS_FILE": str(HOME / "seconds")}
        super().__init__([sys.executable, script, *arguments], check, before, settings)

    def time(self) -> Timing:
        shutil.rmtree(HOME, ignore_errors=True)
        HOME.mkdir()
        peak_mb = super().time().peak_mb
        return Timing(float((HOME / "seconds").read_text()), peak_mb)


def run(bench: Bench) -> None:
    db = Orders(bench)
    small = to_parquet(bench, db, "loadbay", fill(bench, db, ROWS // 10))
    expected = fill(bench, db, ROWS)
    ours, job = to_parquet(bench, db, "loadbay", expected), "PostgreSQL to Parquet"
    bench.report(job, ours, "pandas read_sql", to_parquet(bench, db, "pandas", expected), faster=4)
    bench.report(job, ours, "connectorx", to_parquet(bench, db, "connectorx", expected), faster=1)
    bench.report_memory(job, small, ours)
    transfers(bench, db, expected)
    lookups(bench, db)
    db.sql("DROP TABLE source_orders")
    mongo(bench)


def fill(bench: Bench, db: Orders, rows: int) -> Expected:
    path, expected = bench.orders("csv", rows)
    db.sql(f"DROP TABLE IF EXISTS source_orders; CREATE TABLE source_orders ({COLUMNS})")
    copy = db.psql(
        rf"\copy source_orders FROM '{path}' (FORMAT csv, HEADER)", "CREATE INDEX ON source_orders (order_id)"
    )
    subprocess.run(list(map(str, copy)), check=True, capture_output=True)
    db.sql("VACUUM ANALYZE source_orders")
    return expected


def to_parquet(bench: Bench, db: Orders, tool: str, expected: Expected) -> Timing:
    return bench.time(OwnTime(f"{tool}_parquet", db.url, OUT, check=lambda: check_parquet(OUT, expected)))


def transfers(bench: Bench, db: Orders, expected: Expected) -> None:
    def timed(*job: object, table: str = "orders") -> Timing:
        return bench.time(OwnTime(*job, check=db.check(expected, table), before=db.empty()))

    ours, job = timed("loadbay_transfer", db.url), "PostgreSQL to PostgreSQL"
    bench.report(job, ours, "GenericTransfer, executemany", timed("generic_transfer", db.url), faster=5)
    bench.report(job, ours, "dlt, connectorx", timed("dlt_transfer", db.url, HOME, table="dlt.orders"), faster=1)


def lookups(bench: Bench, db: Orders) -> None:
    """Each key comes five times."""
    keys, count = FOLDER / "keys.parquet", bench.rows(100_000)
    (pl.int_range(count, eager=True) % (count // 5) + 1).shuffle(seed=7).to_frame("key").write_parquet(keys)
    known = {
        key: tuple(row)
        for key, *row in db.sql(f"SELECT order_id, name, country FROM source_orders WHERE order_id <= {count}")
    }

    def check() -> None:
        assert pl.read_parquet(OUT).rows() == [(key, *known[key]) for key in pl.read_parquet(keys)["key"]]

    ours, theirs = (
        bench.time(OwnTime(f"{tool}_lookup", db.url, keys, OUT, check=check)) for tool in ("loadbay", "loop")
    )
    bench.report(
        f"Look up {count:,} records, each key 5 times", ours, "a prepared psycopg query for each", theirs, faster=2
    )


def mongo(bench: Bench) -> None:
    with running_mongo() as port, pymongo.MongoClient("127.0.0.1", port) as client:

        def timed(tool: str, rows: int) -> Timing:
            path, expected = bench.orders("csv", rows)
            if not (collection := client.bench[f"orders_{rows}"]).estimated_document_count():
                insert(collection, path)
            job = OwnTime(f"{tool}_mongo", port, collection.name, OUT, check=lambda: check_parquet(OUT, expected))
            return bench.time(job)

        ours = timed("loadbay", ROWS)
        bench.report("MongoDB to Parquet", ours, "pymongo with pandas", timed("pandas", ROWS), faster=2)
        bench.report_memory("MongoDB to Parquet", timed("loadbay", ROWS // 10), ours)


def insert(collection: pymongo.collection.Collection, path: Path) -> None:
    types = {"zip": pl.String, "amount": pl.String, "order_date": pl.Datetime, "updated_at": pl.Datetime}
    for part in pl.read_csv(path, schema_overrides=types).iter_slices(50_000):
        collection.insert_many(row | {"amount": Decimal128(Decimal(row["amount"]))} for row in part.to_dicts())
