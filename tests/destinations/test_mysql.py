import json
from datetime import datetime, timedelta
from decimal import Decimal
from urllib.parse import urlsplit

import pytest

from loadbay import OptionError
from loadbay.options.errors import ServiceError
from tests.support.column_values import check_values
from tests.support.loading import counts

pytestmark = pytest.mark.parametrize("db", ["mariadb"], indirect=True)
COUNTER = "integer AUTO_INCREMENT PRIMARY KEY"
VALUES = [
    ("varchar(9)", "NULL", "NULL", []),
    ("varchar(9)", '"\\N\0\\"""', '\\N\0\\"', []),
    ("char(3)", "ab", "ab", ['"ab "']),
    ("tinytext", "é" * 127, "é" * 127, ["é" * 128, f'"{"a" * 255} "']),
    ("varchar(3) CHARACTER SET latin1", "é€", "é€", ["Ł"]),
    ("varchar(3) CHARACTER SET utf8mb3", "Ł", "Ł", ["😀"]),
    ("varchar(3) CHARACTER SET latin2", "Ł", "Ł", ["€"]),
    ("enum('a''b','2')", "a'b", "a'b", ["A'B", "1"]),
    ("set('a','b')", '"a,b"', "a,b", ["c", "3", "A", '"a,a"', '"a,"']),
    ("tinyint unsigned", "255", 255, ["256", "-1"]),
    ("bigint unsigned", str(2**64 - 1), 2**64 - 1, [str(2**64), "-1"]),
    ("decimal(5,2) unsigned", "1.25", Decimal("1.25"), ["-1", "1.255"]),
    ("float", "0.5", 0.5, ["16777217", "NaN"]),
    ("double", "0.30000000000000004", 0.30000000000000004, ["inf"]),
    ("float(7,2)", "1.25", 1.25, ["1.255"]),
    ("bit(3)", "5", b"\x05", ["8"]),
    ("binary(2)", "00ff", b"\0\xff", ["ff"]),
    ("year", "1901", 1901, ["69"]),
    ("time", "01:00:00", timedelta(hours=1), ["01:00:00.5"]),
    ("datetime(3)", "2025-03-30 02:30:00.001", datetime(2025, 3, 30, 2, 30, 0, 1000), ["2025-03-30 02:30:00.0001"]),
    ("timestamp NULL", "2024-01-01T02:00:00+02:00", datetime(2024, 1, 1), ["1969-01-01T00:00:00Z"]),
    ("json", "[1.5]", "[1.5]", ["["]),
]


@pytest.fixture
def no_load_data(db):
    db.sql("SET GLOBAL local_infile = 0")
    yield
    db.sql("SET GLOBAL local_infile = 1")


@pytest.mark.parametrize("mode", ["append", "upsert"])
def test_a_value_arrives_exactly_or_not_at_all(bay, mode):
    check_values(bay, mode, VALUES, COUNTER)


@pytest.mark.usefixtures("no_load_data")
def test_the_same_on_a_server_that_forbids_load_data(bay):
    check_values(bay, "append", VALUES, COUNTER)


def test_a_table_that_cannot_roll_back_is_refused(bay):
    bay.db.sql("CREATE TABLE t (id integer) ENGINE = MyISAM")
    bay.put("a.csv", "id\n1\n")

    with pytest.raises(OptionError, match="InnoDB"):
        bay.load()


def test_a_new_table_tells_keys_apart_exactly(bay):
    bay.put("a.csv", 'id,v\na,1\nA,2\n"a ",3\ná,4\n')

    assert bay.load("upsert", conflict_fields="id").total("inserted") == 4


def test_a_trigger_may_refuse_a_row(bay):
    bay.db.sql("CREATE TABLE t (v varchar(9))")
    bay.db.sql(
        "CREATE TRIGGER f BEFORE INSERT ON t FOR EACH ROW "
        "IF NEW.v = 'secret' THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = NEW.v; END IF"
    )
    bay.put("a.csv", "v\na\nsecret\n")

    assert "secret" not in bay.load().summary()
    assert (bay.rows(), bay.reasons()) == ([("a",)], [(3, "refused")])


def test_a_connection_needs_no_mysql_provider(bay, monkeypatch):
    url = urlsplit(bay.db.url)
    user, password = url.path[1:], "p@ss/wö%rd"
    bay.db.sql(f"CREATE USER {user}@localhost IDENTIFIED BY '{password}'; GRANT ALL ON {user}.* TO {user}@localhost")
    connection = {"conn_type": "mysql", "host": url.hostname, "port": url.port, "login": user, "schema": user}
    bay.put("a.csv", "id\n1\n")
    monkeypatch.setenv("AIRFLOW_CONN_RIGHT", json.dumps(connection | {"password": password}))
    monkeypatch.setenv("AIRFLOW_CONN_WRONG", json.dumps(connection | {"password": "secret"}))

    assert counts(bay.load(destination_conn_id="right")) == (1, 1, 0)
    with pytest.raises(ServiceError, match="Access denied") as refusal:
        bay.load(destination_conn_id="wrong")
    assert "secret" not in str(refusal.value)
