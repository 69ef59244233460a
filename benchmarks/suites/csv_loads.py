"""The main job: 2,000,000 orders from CSV into PostgreSQL and SQLite, each as a whole process."""

import sqlite3
import sys
from contextlib import closing
from decimal import Decimal
from pathlib import Path

from benchmarks.harness import FOLDER, LOADBAY, Bench, Job, Timing
from benchmarks.postgres import KEYED, Orders
from benchmarks.totals import COLUMNS, check_totals, totals_sql

ROWS = 2_000_000


def run(bench: Bench) -> None:
    db = Orders(bench)
    clean = append(bench, db)
    refusals(bench, db, clean)
    upsert(bench, db)
    sqlite(bench)
    memory(bench, db, clean)


def append(bench: Bench, db: Orders) -> Timing:
    path, expected = bench.orders("csv", ROWS)
    ours = bench.time(Job(db.loadbay(path), db.check(expected), db.empty()))
    job = "CSV to PostgreSQL, append"
    bench.report(job, ours, "dlt", bench.time(db.dlt(path, "append", expected, db.empty())), faster=3)
    bench.report(job, ours, r"`psql \copy`", bench.time(Job(db.copy(path), db.check(expected), db.empty())), within=1.3)
    return ours


def refusals(bench: Bench, db: Orders, clean: Timing) -> None:
    dirty, good = bench.orders("dirty", ROWS)
    ours = bench.time(Job(db.loadbay(dirty), db.check(good), db.empty()))
    bench.report("The same, 2,000 rows malformed", ours, "the clean file", clean, within=1.5)

    path, every = bench.orders("csv", ROWS)
    checked = db.empty(f"{COLUMNS}, CHECK (order_id % 1000 <> 0)")
    ours = bench.time(Job(db.loadbay(path), db.check(good), checked))
    bench.report("The same, 2,000 rows fail a CHECK", ours, "the clean file", clean, within=3)

    def with_parents(condition: str) -> Job:
        parents = f"SELECT n AS id FROM generate_series(1::bigint, {every['rows']}) n WHERE {condition}"
        sql = f"DROP TABLE IF EXISTS parent; CREATE TABLE parent AS {parents}; ALTER TABLE parent ADD PRIMARY KEY (id);"
        before = db.empty(
            COLUMNS, f"{sql} ALTER TABLE orders ADD FOREIGN KEY (order_id) REFERENCES parent; ANALYZE parent"
        )
        return Job(db.loadbay(path), db.check(every if condition == "true" else good), before)

    ours, passing = (bench.time(with_parents(condition)) for condition in ("n % 1000 <> 0", "true"))
    bench.report("The same, 2,000 rows fail a foreign key", ours, "none fails it", passing, within=3)


def upsert(bench: Bench, db: Orders) -> None:
    path, expected = bench.orders("csv", ROWS)
    check = db.check(expected)
    ours = bench.time(Job(db.loadbay(path, "upsert"), check, db.empty(KEYED)))
    again = bench.time(Job(db.loadbay(path, "upsert"), check, db.forget))
    by_hand = bench.time(Job(db.upsert(path), check, db.empty(KEYED)))
    bench.report("Upsert into an empty table", ours, "hand-written SQL", by_hand, within=1.15)
    db.dlt(path, "merge", expected, db.empty()).time()
    bench.report(
        "Upsert of the same rows again", again, "dlt", bench.time(db.dlt(path, "merge", expected, db.forget)), faster=2
    )


def sqlite(bench: Bench) -> None:
    path, expected = bench.orders("csv", ROWS)
    file = FOLDER / "orders.db"

    def before() -> None:
        file.unlink(missing_ok=True)
        with closing(sqlite3.connect(file)) as connection:
            connection.execute(f"CREATE TABLE orders ({COLUMNS})")

    def check() -> None:
        with closing(sqlite3.connect(file)) as connection:
            check_totals(connection.execute(totals_sql("orders")).fetchone(), expected)

    ours = Job(
        [*LOADBAY, "load", path, "--to", f"sqlite:///{file}", "--table", "orders", "--mode", "append"], check, before
    )
    theirs = Job([sys.executable, Path(__file__).parents[1] / "peers" / "pandas_sqlite.py", path, file], check, before)
    bench.report("CSV to SQLite, append", bench.time(ours), "pandas `to_sql`", bench.time(theirs), faster=2.5)
    file.unlink()


def memory(bench: Bench, db: Orders, small: Timing) -> None:
    path, expected = bench.orders("csv", ROWS)
    header, _, body = path.read_bytes().partition(b"\n")
    large = FOLDER / "orders-ten-times.csv"
    with large.open("wb") as file:
        file.writelines([header + b"\n", *[body] * 10])
    tenfold = {key: str(Decimal(value) * 10) for key, value in expected.items()}
    timing = Job(db.loadbay(large), db.check(tenfold), db.empty()).time()
    bench.report_memory("CSV to PostgreSQL, ten times the rows", small, timing, 400)
    large.unlink()
    db.empty()()
