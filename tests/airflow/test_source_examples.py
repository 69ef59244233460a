"""The examples of databases and other sources, through real Airflow and against real servers."""

import csv
import json
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from bson import Decimal128, ObjectId

from loadbay import to_arrow
from tests.servers.mariadb import mariadb_connection
from tests.servers.mongo import mongo_connection


@pytest.fixture
def bay(postgres_bay, airflow):
    airflow.connect("dwh", postgres_bay.db.url.replace("postgresql", "postgres", 1))
    return postgres_bay


@pytest.fixture
def shop(mariadb_url, airflow):
    airflow.connect("shop", mariadb_url)
    with closing(mariadb_connection(mariadb_url)) as connection:
        yield connection.query


def run(airflow, name, **conf):
    airflow.add(f"{name}.py")
    outcome = airflow.test(name, "--conf", json.dumps(conf))
    assert outcome.succeeded, outcome.log
    return outcome


def test_sql_to_sql(airflow, shop, bay):
    shop("CREATE TABLE orders (id integer, zip text, amount decimal(9,2), placed_at datetime)")
    shop("INSERT INTO orders VALUES (1, '12345', 0.10, '2026-01-05 10:00')")
    run(airflow, "sql_to_sql")
    shop("INSERT INTO orders VALUES (2, '00420', 2, '2026-01-05 10:00'), (3, '', NULL, '2026-01-06')")

    assert run(airflow, "sql_to_sql").xcom["load"]["loaded"] == 2
    assert bay.rows("id, zip, amount", "orders") == [(1, "12345", Decimal("0.1")), (2, "00420", 2), (3, "", None)]


def test_lookup_join(airflow, shop, bay):
    shop("CREATE TABLE customers (id integer PRIMARY KEY, name text, country char(2))")
    shop("INSERT INTO customers VALUES (7, 'Chloé', 'NA')")
    bay.put("orders.csv", "order_id,customer_id\n1,7\n2,8\n3,7\n")

    run(airflow, "lookup_join", folder=str(bay.folder))
    assert bay.rows(table="named_orders") == [(1, 7, "Chloé", "NA"), (2, 8, None, None), (3, 7, "Chloé", "NA")]


def test_mongo_to_sql(airflow, mongo, bay):
    key, placed = ObjectId(), datetime(2026, 1, 5, 10, 0, 0, 123_000, UTC)
    paid = {"_id": key, "status": "paid", "total": Decimal128("4210.75"), "placed_at": placed}
    mongo.orders.insert_many([paid | {"address": {"city": "Ayr"}, "tags": ["gift"]}, {"status": "new"}])
    airflow.connect("mongo", mongo_connection(mongo))

    run(airflow, "mongo_to_sql")
    assert bay.rows(table="paid_orders") == [(str(key), Decimal("4210.75"), placed, "Ayr", [{"item": "gift"}])]


def test_a_decorated_source_is_mapped_and_templated(airflow):
    airflow.add("""
        from airflow.sdk import DAG, task

        @task.loadbay_source(extra_columns={"note": "{{ params.note }}"})
        def numbers(count, run_id):
            import polars

            return polars.DataFrame({"n": range(count)})

        with DAG("mapped", params={"note": "x"}):
            numbers.expand(count=[1, 2])
        """)
    outcome = airflow.test("mapped")
    assert outcome.succeeded, outcome.log
    assert to_arrow(outcome.xcom["numbers", 1]).to_pydict() == {"n": [0, 1], "note": ["x", "x"]}


def test_script_and_random_data_to_flat_files(airflow, tmp_path):
    outcome = run(airflow, "script_to_file", folder=str(tmp_path))

    orders, totals = ([*csv.DictReader((tmp_path / f"{n}.csv").read_text().splitlines())] for n in ("orders", "totals"))
    sums = Counter()
    for order in orders:
        sums[order["country"]] += Decimal(order["amount"])
    assert [int(order["order_id"]) for order in orders] == list(range(1, 1001))
    assert {row["country"]: Decimal(row["total"]) for row in totals} == sums
    assert outcome.xcom["totals"]["rows"] == 3
