import json
import zipfile
from datetime import datetime

import pytest

from loadbay import OptionError
from tests.support.column_values import check_values
from tests.support.loading import counts, reasons_in

pytestmark = pytest.mark.parametrize("db", ["duckdb"], indirect=True)
VALUES = [
    ("UTINYINT", "255", 255, ["256", "1.5"]),
    ("UBIGINT", str(2**64 - 1), 2**64 - 1, ["1.5", "-1"]),
    ("HUGEINT", "9" * 38, int("9" * 38), ["1.5"]),
    ("ENUM('a''b')", "a'b", "a'b", ["c"]),
    ("TIMESTAMP_S", "2024-01-01 00:00:01", datetime(2024, 1, 1, 0, 0, 1), ["2024-01-01 00:00:00.6"]),
    ("TIMESTAMP_NS", "2024-01-01 00:00:01", datetime(2024, 1, 1, 0, 0, 1), ["9999-01-01 00:00:00"]),
    ("INTEGER[]", '"[1, 2]"', [1, 2], ["[1.5]", "x"]),
    ("STRUCT(a INTEGER)", '"{""a"": 1}"', {"a": 1}, ['"{""a"": 1, ""b"": 2}"']),
    ("FLOAT[]", '"[0.1, 1]"', [pytest.approx(0.1), 1], ["[16777217]", "[0.1000000001]"]),
    ("DOUBLE[]", '"[1, ""Infinity""]"', [1, float("inf")], ["[9007199254740993]", "[true]"]),
    ("STRUCT(a DOUBLE)", '"{""a"": 1}"', {"a": 1}, ['"{""b"": 1}"']),
    ("VARCHAR", "a\0b", "a\0b", []),
    ("FLOAT", "0.5", 0.5, ["16777217"]),
]


@pytest.mark.parametrize("mode", ["append", "upsert"])
def test_a_value_arrives_exactly_or_not_at_all(bay, mode):
    check_values(bay, mode, VALUES)


def test_a_refusal_does_not_undo_the_members_before_it(bay):
    bay.db.sql("CREATE TABLE t (id integer, least integer DEFAULT 0, CHECK (id > least))")
    with zipfile.ZipFile(bay.inbox / "a.zip", "w") as archive:
        archive.writestr("a.csv", "id\n1\n2\n")
        archive.writestr("b.csv", "id\n3\n-4\n5\n")

    assert counts(bay.load()) == (5, 4, 1)
    assert bay.rows("id") == [(1,), (2,), (3,), (5,)]
    assert bay.rows("records_loaded", "loadbay_ledger") == [(2,), (2,)]


@pytest.mark.parametrize("url", ["duckdb://", "duckdb:///:memory:"])
def test_a_database_in_memory_is_refused(bay, url):
    with pytest.raises(OptionError, match="names a file"):
        bay.load(destination_conn_id=url)


def test_a_schema_may_have_the_name_of_the_file(bay):
    bay.db.sql("CREATE SCHEMA test")
    bay.put("a.csv", "id\n1\n")
    bay.load(destination_table="test.t")

    assert bay.rows(table="test.test.t") == [(1,)]


def test_a_connection_of_the_duckdb_provider(bay, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_DUCK", json.dumps({"conn_type": "duckdb", "host": str(bay.db.path)}))
    bay.put("a.csv", "id\n1\n")
    bay.load(destination_conn_id="duck")

    assert bay.rows() == [(1,)]


def test_a_list_that_would_change_is_rejected_with_its_value(bay):
    bay.db.sql("CREATE TABLE t (v INTEGER[])")
    bay.put("a.csv", "v\n[1]\n[1.5]\n")
    bay.load()

    assert [(row["column"], row["value"]) for row in reasons_in(bay.rejects)] == [("v", "[1.5]")]
