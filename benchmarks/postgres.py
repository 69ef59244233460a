"""Jobs that load the orders into a PostgreSQL table."""

import json
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import psycopg

from benchmarks.harness import FOLDER, LOADBAY, Bench, Job
from benchmarks.totals import COLUMNS, TYPES, check_totals, totals_sql

KEYED = f"{COLUMNS}, PRIMARY KEY (order_id)"
# dlt would otherwise spend seconds on importing Airflow, which happens to be installed beside it.
DLT_SETTINGS = {"RUNTIME__DLTHUB_TELEMETRY": "false", "PROVIDERS__ENABLE_AIRFLOW_SECRETS": "false"}
Expected = dict[str, int | str]


class Orders:
    def __init__(self, bench: Bench) -> None:
        self.url = bench.postgres

    def sql(self, statements: str) -> list[tuple[object, ...]]:
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statements)
            return cursor.fetchall() if cursor.description else []

    def empty(self, columns: str = COLUMNS, more: str = "") -> Callable[[], None]:
        def before() -> None:
            self.sql(f"DROP TABLE IF EXISTS orders, loadbay_ledger; CREATE TABLE orders ({columns}); {more}")
            self.sql("DROP SCHEMA IF EXISTS dlt, dlt_staging CASCADE")
            shutil.rmtree(FOLDER / "dlt", ignore_errors=True)
            self.sql("CHECKPOINT")

        return before

    def forget(self) -> None:
        """Keep the rows, and make the same file new again."""
        self.sql("DROP TABLE IF EXISTS loadbay_ledger")
        self.sql("VACUUM ANALYZE")
        self.sql("CHECKPOINT")

    def check(self, expected: Expected, table: str = "orders") -> Callable[[], None]:
        return lambda: check_totals(self.sql(totals_sql(table))[0], expected)

    def loadbay(self, path: Path, mode: str = "append", **file_format: object) -> list[object]:
        options = [
            "--mode",
            mode,
            "--rejects",
            FOLDER / "rejects",
            "--format",
            json.dumps({"kind": "csv"} | file_format),
        ]
        return [*LOADBAY, "load", path, "--to", self.url, "--table", "orders", *options]

    def psql(self, *statements: str) -> list[object]:
        return ["psql", self.url, "-1", "-v", "ON_ERROR_STOP=1", *(f"--command={sql}" for sql in statements)]

    def copy(self, path: Path, options: str = "") -> list[object]:
        return self.psql(rf"\copy orders FROM '{path}' (FORMAT csv, HEADER{options})")

    def upsert(self, path: Path) -> list[object]:
        assignments = ", ".join(f"{name} = excluded.{name}" for name in list(TYPES)[1:])
        return self.psql(
            "CREATE TEMPORARY TABLE stage (LIKE orders)",
            rf"\copy stage FROM '{path}' (FORMAT csv, HEADER)",
            f"INSERT INTO orders SELECT * FROM stage ON CONFLICT (order_id) DO UPDATE SET {assignments}",
        )

    def dlt(self, path: Path, disposition: str, expected: Expected, before: Callable[[], None]) -> Job:
        script = Path(__file__).with_name("peers") / "dlt_csv.py"
        url = self.url.replace("@", ":unused@")
        command: list[object] = [sys.executable, script, path, url, disposition, FOLDER / "dlt"]
        return Job(command, self.check(expected, "dlt.orders"), before, DLT_SETTINGS)
