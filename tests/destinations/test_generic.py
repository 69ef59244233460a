import threading
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from loadbay import OptionError
from loadbay.destinations.base import Refused
from loadbay.destinations.generic.errors import translate
from loadbay.destinations.generic.types import read_type
from loadbay.options.errors import ServiceError, TransientError
from loadbay.options.types import Type
from tests.support.column_values import check_values
from tests.support.loading import counts

both = pytest.mark.parametrize("db", ["odbc", "alchemy"], indirect=True)
VALUES = [
    ("numeric", "0." + "1" * 30, Decimal("0." + "1" * 30), ["x"]),
    ("varchar", "a" * 9000, "a" * 9000, ["a\0"]),
    ("timestamp(0)", "2024-01-01 00:00:01", datetime(2024, 1, 1, 0, 0, 1), ["2024-01-01 00:00:00.6"]),
    ("timestamptz", "2024-01-01T02:00:00+02:00", datetime(2024, 1, 1, tzinfo=UTC), ["2024-01-01 00:00:00"]),
    ("real", "0.1", 0.1, ["16777217"]),
    ("integer[]", "{1}", [1], ["{x}"]),
    ("boolean", "no", False, ["2"]),
]


@both
def test_a_value_arrives_exactly_or_not_at_all(bay):
    check_values(bay, "upsert", VALUES)


@both
def test_rows_are_split_at_the_limit_of_parameters(bay):
    bay.put("a.csv", "a,b\n" + "1,é\n" * 1501)

    assert counts(bay.load()) == (1501, 1501, 0)
    assert bay.rows("count(b)") == [(1501,)]


@pytest.mark.parametrize("db", ["alchemy"], indirect=True)
def test_runs_take_turns_through_the_lock_table_and_leave_no_stage(bay):
    bay.put("a.csv", "id\n" + "".join(f"{n}\n" for n in range(500)))
    results = []
    threads = [threading.Thread(target=lambda: results.append(bay.load("upsert", conflict_fields="id"))) for _ in "abc"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert sorted(result.total("loaded") for result in results) == [0, 0, 500]
    tables = bay.rows("tablename", "pg_tables WHERE schemaname = 'public'")
    assert tables == [("loadbay_ledger",), ("loadbay_locks",), ("t",)]


def test_an_unknown_url_names_the_known_ones(sqlite_bay):
    with pytest.raises(OptionError, match="postgresql, mysql"):
        sqlite_bay.load(destination_conn_id="nosuch://user:secret@127.0.0.1/x")


@pytest.mark.parametrize(
    ("engine", "native", "expected"),
    [
        ("mssql", "datetime", Type("timestamp", fraction=2)),
        ("mssql", "datetimeoffset(7)", Type("timestamptz")),
        ("mssql", 'NVARCHAR(20) COLLATE "Latin1_General_100_CI_AS"', Type("text", length=20, altered=r"\x00")),
        ("mssql", 'NVARCHAR(max) COLLATE "Latin1_General_100_CI_AS"', Type("text", altered=r"\x00")),
        ("oracle", "DATE", Type("timestamp", fraction=0)),
        ("oracle", "NUMBER(10, 2)", Type("decimal", precision=10, scale=2)),
        ("oracle", "TIMESTAMP(3) WITH LOCAL TIME ZONE", Type("timestamptz", fraction=3)),
    ],
)
def test_the_types_of_engines_that_the_tests_cannot_start(engine, native, expected):
    assert read_type(native, engine) == expected


@pytest.mark.parametrize(
    ("arguments", "kind"),
    [
        (("23000", "Violation of PRIMARY KEY constraint 'pk'. The duplicate key value is (secret). (2627)"), Refused),
        (("42000", "[SQL Server]secret is no customer (50000) (SQLExecDirectW)"), Refused),
        (("40001", "Transaction was deadlocked (1205)"), TransientError),
        (("42S02", "Invalid object name 't'. (208)"), ServiceError),
        (("ORA-20001: secret is no customer",), Refused),
        (("ORA-00060: deadlock detected",), TransientError),
        (("HY000", "something about secret"), ServiceError),
    ],
)
def test_their_errors_show_no_value(arguments, kind):
    error = translate(Exception(*arguments))

    assert type(error) is kind and "secret" not in str(error)
