"""Short ways to run a reader operator in this process, and to see its output."""

from loadbay import CsvReaderOperator, to_arrow
from tests.support.airflow import execute


def run(operator, run_id="run", **options):
    return execute(operator(task_id="read", **options), run_id=run_id)


def rows(output):
    return [tuple(row.values()) for row in to_arrow(output).to_pylist()]


def types(output):
    return {field["name"]: field["type"] for field in output["schema"]}


def orders(tmp_path, text="id,customer\n1,20\n2,10\n3,99\n4,20\n5,\n", **options):
    (tmp_path / "orders.csv").write_text(text)
    return run(CsvReaderOperator, path=str(tmp_path / "orders.csv"), settle_seconds=0, **options)
