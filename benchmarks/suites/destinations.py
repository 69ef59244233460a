"""2,000,000 orders from CSV into MariaDB and DuckDB, and through a stored procedure, each as a whole process."""

import json
import sys
from contextlib import closing
from pathlib import Path

import duckdb

from benchmarks.harness import FOLDER, LOADBAY, Bench, Job
from benchmarks.postgres import Orders
from benchmarks.totals import COLUMNS, TYPES, check_totals, totals_sql
from tests.servers.mariadb import mariadb_connection, running_mariadb

ROWS = 2_000_000
PROCEDURE = f"""CREATE OR REPLACE PROCEDURE take_orders() LANGUAGE plpgsql AS $$BEGIN
    UPDATE stage SET OPTI_REJECTED = 1, OPTI_REJECTED_REASON = 'no quantity' WHERE quantity IS NULL;
    INSERT INTO orders SELECT {", ".join(TYPES)} FROM stage WHERE OPTI_REJECTED = 0;
END$$"""


def run(bench: Bench) -> None:
    mariadb(bench)
    duck(bench)
    procedure(bench)


def append(path: Path, url: str) -> list[object]:
    return [*LOADBAY, "load", path, "--to", url, "--table", "orders", "--mode", "append"]


def mariadb(bench: Bench) -> None:
    path, expected = bench.orders("csv", ROWS)
    settings = ("innodb-buffer-pool-size=1G", "innodb-log-file-size=1G")
    with running_mariadb(*settings) as server, closing(mariadb_connection(server)) as connection:
        cursor = connection.cursor()

        def empty() -> None:
            for sql in ("DROP DATABASE IF EXISTS bench", "CREATE DATABASE bench"):
                cursor.execute(sql)
            cursor.execute(f"CREATE TABLE bench.orders ({COLUMNS.replace('timestamp', 'datetime')})")

        def check() -> None:
            cursor.execute(totals_sql("bench.orders"))
            check_totals(cursor.fetchone(), expected)

        load_data = (
            f"LOAD DATA LOCAL INFILE '{path}' INTO TABLE orders CHARACTER SET utf8mb4 FIELDS TERMINATED BY ',' "
            f"OPTIONALLY ENCLOSED BY '\"' ESCAPED BY '' IGNORE 1 LINES ({', '.join(list(TYPES)[:-2])}, @active, @note) "
            "SET active = @active = 'true', note = NULLIF(@note, '')"
        )
        client = ["mariadb", "--no-defaults", "-h127.0.0.1", f"-P{connection.port}", "-uroot", "--local-infile"]
        ours = bench.time(Job(append(path, f"{server}/bench"), check, empty))
        theirs = bench.time(Job([*client, "bench", "-e", load_data], check, empty))
    bench.report("CSV to MariaDB, append", ours, "`LOAD DATA`", theirs, within=1.5)


def duck(bench: Bench) -> None:
    path, expected = bench.orders("csv", ROWS)
    database = FOLDER / "orders.duckdb"

    def empty() -> None:
        database.unlink(missing_ok=True)
        with duckdb.connect(database) as connection:
            connection.execute(f"CREATE TABLE orders ({COLUMNS})")

    def check() -> None:
        with duckdb.connect(database) as connection:
            check_totals(connection.execute(totals_sql("orders")).fetchall()[0], expected)

    script = "import duckdb, sys; duckdb.connect(sys.argv[1]).execute(sys.argv[2]).close()"
    own = [sys.executable, "-c", script, database, f"COPY orders FROM '{path}' (HEADER)"]
    ours = bench.time(Job(append(path, f"duckdb:///{database}"), check, empty))
    bench.report("CSV to DuckDB, append", ours, "DuckDB's `COPY`", bench.time(Job(own, check, empty)), within=1.3)


def procedure(bench: Bench) -> None:
    path, expected = bench.orders("csv", ROWS)
    db, feed = Orders(bench), FOLDER / "procedure.json"
    options = {"path": str(path), "destination_table": "orders", "mode": "procedure", "settle_seconds": 0}
    feed.write_text(json.dumps(options | {"staging": {"table": "stage", "procedure": "take_orders"}}))
    by_hand = db.psql(
        f"CREATE TABLE stage ({COLUMNS}, OPTI_REJECTED integer DEFAULT 0, OPTI_REJECTED_REASON text)",
        rf"\copy stage ({', '.join(TYPES)}) FROM '{path}' (FORMAT csv, HEADER)",
        "CALL take_orders()",
        "SELECT * FROM stage WHERE OPTI_REJECTED <> 0",
        "DROP TABLE stage",
    )
    check, empty = db.check(expected), db.empty(more=PROCEDURE)
    ours = bench.time(Job([*LOADBAY, "load", "--feed", feed, "--to", db.url], check, empty))
    theirs = bench.time(Job(by_hand, check, empty))
    bench.report("CSV to PostgreSQL through a procedure", ours, "hand-written SQL", theirs, within=1.3)
