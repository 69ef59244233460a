"""CSV in shapes that nothing was tuned to, and the other ways into a load. All go to PostgreSQL."""

import json
import sys
import uuid
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import orders
from benchmarks.harness import FOLDER, LOADBAY, Bench, Job, Timing
from benchmarks.postgres import KEYED, Orders
from benchmarks.totals import COLUMNS

ROWS, SEED = 1_000_000, 2027
COPY = r"`psql \copy`"
FILE = FOLDER / "shape.csv"


def run(bench: Bench) -> None:
    db, frame = Orders(bench), orders.orders(bench.rows(ROWS), SEED)
    dialects(bench, db, frame)
    wide(bench, db)
    special_types(bench, db, frame)
    indexed(bench, db, frame)
    small_upsert(bench, db, frame)
    interfaces(bench, db)
    FILE.unlink()


def dialects(bench: Bench, db: Orders, frame: pl.DataFrame) -> None:
    text, expected = orders.as_text(frame), orders.totals(frame, 0)

    def per_size(expected: dict[str, int | str], **options: object) -> Timing:
        timing = bench.time(Job(db.loadbay(FILE, **options), db.check(expected), db.empty()))
        return Timing(timing.seconds * 1e8 / FILE.stat().st_size, timing.peak_mb)

    def report(name: str, expected: dict[str, int | str] = expected, **options: object) -> None:
        bench.report(f"{name}, per 100 MB", per_size(expected, **options), "the plain dialect", plain, within=1.5)

    text.write_csv(FILE)
    plain = per_size(expected)
    text.write_csv(FILE, quote_style="always", line_terminator="\r\n")
    report("Every field quoted, CRLF")
    text.with_columns(note=pl.col("note") + ':\n"Lorem ipsum", dolor sit amet,\nconsectetur elit' * 6).write_csv(FILE)
    report("Long quoted text of several lines")
    FILE.write_text(
        text.write_csv(separator="\x1f", quote_style="never").replace('"', "").replace(",", "").replace("\x1f", ", ")
    )
    report("A space after each separator")

    german = text.with_columns(
        pl.col("amount").str.replace(".", ",", literal=True).str.replace(r"(\d)(\d{3},)", "$1.$2"),
        order_date=frame["order_date"].dt.to_string("%d.%m.%Y"),
        updated_at=frame["updated_at"].dt.to_string("%d.%m.%Y %H:%M:%S"),
    )
    FILE.write_bytes(german.write_csv(separator=";").encode("cp1252"))
    report(
        "cp1252, `;`, `1.234,50`, `dd.mm.yyyy`", encoding="cp1252", decimal=",", thousands=".", date_format="%d.%m.%Y"
    )

    turn = pl.col("order_id").cast(pl.Int64) % 60
    spoiled = text.with_columns(
        quantity=pl.when(turn == 0).then(pl.lit("n") + pl.col("quantity")).otherwise("quantity"),
        order_date=pl.when(turn == 20).then(pl.col("order_date").str.replace(r"-\d\d$", "-32")).otherwise("order_date"),
        active=pl.when(turn == 40).then(pl.lit("\x1f")).otherwise("active"),
    )
    FILE.write_text(spoiled.write_csv().replace("\x1f,", ""))
    report("5% bad rows", orders.totals(frame.filter(pl.col("order_id") % 20 != 0), 0))


def beside_copy(bench: Bench, db: Orders, job: str, before: Callable[[], None], sql: str, expected: object) -> None:
    def check() -> None:
        assert db.sql(sql)[0] == expected, (db.sql(sql), expected)

    ours, theirs = (bench.time(Job(work, check, before)) for work in (db.loadbay(FILE), db.copy(FILE)))
    bench.report(job, ours, COPY, theirs, within=1.3)


def wide(bench: Bench, db: Orders) -> None:
    rng, rows = np.random.default_rng(SEED), bench.rows(100_000)
    numbers = pl.DataFrame({f"c{at}": rng.integers(0, 10**6, rows) for at in range(300)})
    as_decimal, as_text = (pl.col(numbers.columns[start::3]).cast(pl.String) for start in (1, 2))
    numbers.with_columns(as_decimal + ".25", as_text + "x").write_csv(FILE)
    columns = ", ".join(f"c{at} {('integer', 'numeric(12,2)', 'text')[at % 3]}" for at in range(300))
    expected = (rows, numbers["c297"].sum(), numbers["c298"].sum() + Decimal("0.25") * rows)
    beside_copy(
        bench, db, "300 columns", db.empty(columns), "SELECT count(*), sum(c297), sum(c298) FROM orders", expected
    )


def special_types(bench: Bench, db: Orders, frame: pl.DataFrame) -> None:
    rng = np.random.default_rng(SEED)
    frame.select(
        "country",
        id=pl.Series([str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(frame.height)]),
        data=pl.struct("order_id", "email", "quantity").struct.json_encode(),
    ).write_csv(FILE)
    db.sql("DROP TYPE IF EXISTS land CASCADE; CREATE TYPE land AS ENUM ('DE', 'FR', 'NA', 'NO', 'PL', 'US')")
    sql = "SELECT count(id), sum((data->>'quantity')::int), count(*) FILTER (WHERE country = 'NA') FROM orders"
    expected = (frame.height, frame["quantity"].sum(), (frame["country"] == "NA").sum())
    beside_copy(bench, db, "uuid, jsonb and enum columns", db.empty("country land, id uuid, data jsonb"), sql, expected)


def indexed(bench: Bench, db: Orders, frame: pl.DataFrame) -> None:
    orders.write_csv(frame, FILE)
    more = """
        DROP TABLE IF EXISTS countries; CREATE TABLE countries (code varchar(2) PRIMARY KEY);
        INSERT INTO countries VALUES ('DE'), ('FR'), ('NA'), ('NO'), ('PL'), ('US');
        ALTER TABLE orders ADD FOREIGN KEY (country) REFERENCES countries; CREATE INDEX ON orders (customer_id)
    """
    sql, expected = "SELECT count(*), sum(amount) FROM orders", (frame.height, frame["amount"].sum())
    beside_copy(bench, db, "Two indexes and a foreign key", db.empty(KEYED, more), sql, expected)


def small_upsert(bench: Bench, db: Orders, frame: pl.DataFrame) -> None:
    size = bench.rows(5_000_000)
    db.empty(COLUMNS, f"INSERT INTO orders (order_id, quantity) SELECT n, 0 FROM generate_series(1, {size}) n")()
    db.sql("ALTER TABLE orders ADD PRIMARY KEY (order_id)")
    changes = frame.head(1000).with_columns(pl.col("order_id") * (size // 500))
    orders.write_csv(changes, FILE)
    keys = ", ".join(map(str, changes["order_id"]))

    def before() -> None:
        db.sql(f"DELETE FROM orders WHERE order_id > {size}; UPDATE orders SET quantity = 0 WHERE order_id IN ({keys})")
        db.forget()

    def check() -> None:
        assert db.sql(f"SELECT sum(quantity) FROM orders WHERE order_id IN ({keys})") == [(changes["quantity"].sum(),)]

    ours = bench.time(Job(operator(db, FILE, "upsert"), check, before))
    theirs = bench.time(Job(db.upsert(FILE), check, before))
    bench.report(
        f"Upsert of 1,000 rows into {size:,}, `execute`", ours, "hand-written SQL in `psql`", theirs, within=1.3
    )


def operator(db: Orders, path: Path, mode: str) -> Callable[[], object]:
    from loadbay import DataLoadOperator
    from tests.support.airflow import execute

    options = {"path": str(path), "destination_conn_id": db.url, "destination_table": "orders", "settle_seconds": 0}
    return lambda: execute(DataLoadOperator(task_id="load", mode=mode, **options))


def interfaces(bench: Bench, db: Orders) -> None:
    small, few = bench.orders("csv", 1000, SEED)
    inside = Job(operator(db, small, "append"), db.check(few), db.empty())
    inside.time()
    bench.report(
        "1,000 rows, `DataLoadOperator.execute` after imports", bench.time(inside), "the goal", Timing(0.2), within=1
    )

    dlt = bench.time(db.dlt(small, "append", few, db.empty()))
    bench.report(
        "1,000 rows, command line", bench.time(Job(db.loadbay(small), db.check(few), db.empty())), "dlt", dlt, faster=2
    )

    large, every = bench.orders("csv", ROWS, SEED)
    feed = {"path": str(large), "destination_conn_id": db.url, "destination_table": "orders", "mode": "append"}
    (FOLDER / "feed.json").write_text(json.dumps(feed | {"settle_seconds": 0}))
    copy = bench.time(Job(db.copy(large), db.check(every), db.empty()))
    from_file = Job([*LOADBAY, "load", "--feed", FOLDER / "feed.json"], db.check(every), db.empty())
    bench.report(f"{every['rows']:,} rows, feed file", bench.time(from_file), COPY, copy, within=1.3)
    inside = Job(operator(db, large, "append"), db.check(every), db.empty())
    bench.report(
        f"{every['rows']:,} rows, `DataLoadOperator.execute` after imports", bench.time(inside), COPY, copy, within=1.3
    )
    in_a_dag(bench, db, feed, every)


def in_a_dag(bench: Bench, db: Orders, feed: dict[str, str], expected: dict[str, int | str]) -> None:
    home = FOLDER / "airflow"
    (home / "dags").mkdir(parents=True, exist_ok=True)
    (home / "dags" / "bench.py").write_text(_DAGS.format(feed=feed | {"settle_seconds": 0}))
    environment = {"AIRFLOW_HOME": str(home), "AIRFLOW__CORE__LOAD_EXAMPLES": "False", "AIRFLOW_CONN_DWH": db.url}
    airflow = [sys.executable, "-m", "airflow"]
    Job([*airflow, "db", "migrate"], lambda: None, environment=environment).time()
    ours, theirs = (
        bench.time(Job([*airflow, "dags", "test", dag], db.check(expected), db.empty(), environment))
        for dag in ("ours", "copy")
    )
    bench.report(
        f"{expected['rows']:,} rows, `airflow dags test`", ours, "a task with `copy_expert`", theirs, within=1.3
    )


_DAGS = """
from airflow.providers.postgres.hooks.postgres import PostgresHook
from airflow.sdk import DAG, task
from loadbay import DataLoadOperator

feed = {feed!r}
with DAG("ours"):
    DataLoadOperator(task_id="load", **feed)
with DAG("copy"):
    sql = "COPY orders FROM STDIN (FORMAT csv, HEADER)"
    task(lambda: PostgresHook("dwh").copy_expert(sql, feed["path"]), task_id="load")()
"""
