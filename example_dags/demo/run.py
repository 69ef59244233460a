"""Runs the `first_load` DAG through real Airflow, on SQLite, in the folder `.demo`."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

HERE = Path(__file__).parent


def main(folder: Path) -> None:
    shutil.rmtree(folder / "airflow", ignore_errors=True)
    for old in (folder / "orders.db", *folder.glob("rejects/*"), *folder.glob("inbox/*")):
        old.unlink(missing_ok=True)
    for name in ("inbox", "airflow/dags"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    shutil.copy(HERE / "orders.csv", folder / "inbox")
    shutil.copy(HERE.parent / "first_load.py", folder / "airflow/dags")

    print("Setting up Airflow …", flush=True)
    airflow(folder, "db", "migrate")
    print("Running the DAG first_load …\n", flush=True)
    print(summary(airflow(folder, "dags", "test", "first_load", "--conf", json.dumps({"folder": str(folder)}))))

    print("\nThe table now holds:")
    with closing(sqlite3.connect(folder / "orders.db")) as connection:
        for row in connection.execute("SELECT * FROM orders"):
            print(f"  {row}")
    print(f"\nThe database is {folder / 'orders.db'}; Airflow's log is {folder / 'airflow.log'}.")


def airflow(folder: Path, *arguments: str) -> str:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")} | {
        "AIRFLOW_HOME": str(folder / "airflow"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__LOGGING__JSON_LOGS": "True",
        "AIRFLOW_CONN_DWH": json.dumps({"conn_type": "sqlite", "host": str(folder / "orders.db")}),
    }
    log = folder / "airflow.log"
    with log.open("wb") as file:
        command = [sys.executable, "-m", "airflow", *arguments]
        if subprocess.call(command, env=environment, stdout=file, stderr=file):
            sys.exit(f"airflow {' '.join(arguments[:2])} failed. Its log is {log}.")
    return log.read_text(encoding="utf-8")


def summary(log: str) -> str:
    """The task's own summary, without the lines that Airflow logs around it."""
    events = (json.loads(line)["event"] for line in log.splitlines() if line.startswith("{"))
    return next(event for event in events if event.startswith("orders changed"))


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else ".demo").absolute())
