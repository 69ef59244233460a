"""Parsing a DAG file that builds 200 feeds, beside one that only imports Airflow."""

import sys
import tempfile
from pathlib import Path

from benchmarks.harness import Bench, Job

FEEDS, MOST_SECONDS = 200, 2
EXAMPLE = Path(__file__).parents[2] / "example_dags/feeds/acme/orders.yaml"
AIRFLOW = "from airflow.sdk import DAG, BaseOperator"
BUILD = f"""{AIRFLOW}
import sys
from loadbay import build_dags
dags = build_dags(sys.argv[1], default_args={{"destination_conn_id": "dwh"}})
assert [dag.tasks[0].task_type for dag in dags] == ["DataLoadOperator"] * {FEEDS}
"""


def run(bench: Bench) -> None:
    folder = Path(bench.stack.enter_context(tempfile.TemporaryDirectory()))
    for number in range(FEEDS):
        (folder / f"feed_{number}.yaml").write_text(EXAMPLE.read_text().replace("acme", f"partner_{number}"))
    home = {"AIRFLOW_HOME": str(folder / "_home")}
    # The script checks its own result.
    bare, ours = (
        bench.time(Job([sys.executable, "-c", code, folder], lambda: None, environment=home))
        for code in (AIRFLOW, BUILD)
    )
    extra = ours.seconds - bare.seconds
    bench.add(
        f"Parse {FEEDS} feed files", f"{ours.seconds:.2f}", f"{ours.peak_mb:.0f}", "importing Airflow",
        f"{bare.seconds:.2f}", f"{extra:.2f} s more", f"under {MOST_SECONDS} s more", extra < MOST_SECONDS,
    )  # fmt: skip
