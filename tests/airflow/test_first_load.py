"""The first examples, through real Airflow."""

import json
import subprocess
import sys
from decimal import Decimal

import pytest

from benchmarks import orders
from tests.support.airflow import EXAMPLES
from tests.support.loading import reasons_in

ROWS = 50_000


def test_the_demo_prints_its_summary_and_no_noise(tmp_path):
    shown = subprocess.run(
        [sys.executable, EXAMPLES / "demo/run.py", tmp_path], capture_output=True, text=True, check=True
    )

    assert "orders changed: 10 read, 6 loaded, 4 rejected." in shown.stdout
    assert f"rejected records: file://{tmp_path}/rejects/orders.csv." in shown.stdout
    assert "(1002, 'NA', '10005', 1, '250.00', '2026-01-05', 'gift, wrap it')" in shown.stdout
    assert len((shown.stdout + shown.stderr).splitlines()) < 30


@pytest.fixture
def bay(postgres_bay, airflow):
    airflow.connect("dwh", postgres_bay.db.url.replace("postgresql", "postgres", 1))
    return postgres_bay


def test_a_dirty_file_loads_once_and_its_corrections_after_it(bay, airflow):
    frame = orders.orders(ROWS, seed=3)
    orders.write_dirty(frame, bay.inbox / "orders_dirty.csv")
    airflow.add("first_load.py")
    conf = ["--conf", json.dumps({"folder": str(bay.folder)})]
    totals = "count(*), sum(amount), count(*) FILTER (WHERE country = 'NA'), count(*) FILTER (WHERE zip LIKE '0%')"

    def expected(rows):
        known = orders.totals(rows, 0)
        return [(known["rows"], Decimal(known["sum_amount"]), known["country_na"], known["zip_leading_zero"])]

    assert airflow.test("first_load", *conf).xcom["load"]["rejected"] == ROWS // 1000
    assert bay.rows(totals, "orders") == expected(frame.filter(frame["order_id"] % 1000 != 0))
    assert airflow.test("first_load", *conf).states == {"load": "skipped"}

    header, *right = orders.as_text(frame).write_csv().splitlines(keepends=True)
    bay.put("orders_fixed.csv", header + "".join(right[int(reason["line"]) - 2] for reason in reasons_in(bay.rejects)))
    assert airflow.test("first_load", *conf).succeeded
    assert bay.rows(totals, "orders") == expected(frame)


def test_a_schema_and_records_pass_through_xcom(bay, airflow):
    bay.put("a.csv", "order_id,zip,amount\n1,00420,2.50\n")
    airflow.add("read_then_load.py")

    assert airflow.test("read_then_load", "--conf", json.dumps({"folder": str(bay.folder)})).succeeded
    assert bay.rows(table="orders") == [(1, "00420", Decimal("2.50"))]
