import gc
import logging
import math
import os
import signal
import sqlite3
import threading
from contextlib import closing
from datetime import UTC, date, datetime, time
from decimal import Decimal

import duckdb
import psycopg
import pytest
from airflow.sdk.exceptions import AirflowFailException, AirflowTaskTimeout

from loadbay import SqlLookupOperator, SqlReaderOperator, TransientError
from loadbay.cli.infer_sql import describe
from loadbay.sources.sql import postgres
from tests.servers.mariadb import mariadb_connection
from tests.support.airflow import execute
from tests.support.loading import TOLERANT, reasons_in, statuses
from tests.support.processes import free_port, wait_until
from tests.support.sources import orders, rows, run, types


class Origin:
    """A database to read from, filled through its own driver."""

    def __init__(self, name, request):
        self.name, folder, fixture = name, request.getfixturevalue("tmp_path"), request.getfixturevalue
        if name in ("sqlite", "duckdb"):
            self.conn_id = f"{name}:///{folder / 'origin.db'}"
            path = str(folder / "origin.db")
            self.connect = lambda: (
                sqlite3.connect(path, isolation_level=None) if name == "sqlite" else duckdb.connect(path)
            )
        elif name == "mariadb":
            self.conn_id = fixture("mariadb_url")
            self.connect = lambda: mariadb_connection(self.conn_id)
        else:
            self.conn_id = fixture("odbc_conn_id" if name == "odbc" else "postgres_url")
            self.connect = lambda: psycopg.connect(fixture("postgres_url"), autocommit=True)

    def sql(self, *statements):
        with closing(self.connect()) as connection:
            for statement in statements:
                connection.cursor().execute(statement)

    def read(self, operator=SqlReaderOperator, **options):
        return run(operator, conn_id=self.conn_id, **options)


@pytest.fixture(params=["postgres", "sqlite", "mariadb", "duckdb", "odbc"])
def origin(request):
    return Origin(request.param, request)


def on(*names):
    return pytest.mark.parametrize("origin", names, indirect=True)


def test_a_table_and_a_query_with_parameters(origin):
    origin.sql(
        "CREATE TABLE s (id bigint, zip varchar(9), amount decimal(12,2), day date)",
        "INSERT INTO s VALUES (9007199254740993, '0071', 4210.75, '1887-06-09'), (2, '', NULL, NULL)",
        "INSERT INTO s VALUES (3, NULL, 1, NULL)",
    )
    table = origin.read(table="s")
    assert rows(table) == [
        (9007199254740993, "0071", Decimal("4210.75"), date(1887, 6, 9)),
        (2, "", None, None),
        (3, None, 1, None),
    ]
    assert describe(origin.conn_id, "s", None) == table["schema"]

    sql = "SELECT id, ':no%' AS t FROM s -- :comment\nWHERE id IN (:ids) OR zip = :zip ORDER BY id DESC; -- end"
    parameters = {"ids": [2, 3], "zip": "x' OR '1' = '1"}
    assert rows(origin.read(sql=sql, parameters=parameters, count_rows=True)) == [(3, ":no%"), (2, ":no%")]
    empty = origin.read(sql="SELECT id, zip FROM s WHERE id < 0")
    assert (empty["rows"], types(empty)) == (0, {"id": "integer", "zip": "text"})


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_read_can_stop_early(origin):
    origin.sql("CREATE TABLE s (n integer)", f"INSERT INTO s VALUES {', '.join(f'({n})' for n in range(100))}")
    assert origin.read(sql="SELECT a.n FROM s a, s b, s c", limit=5)["rows"] == 5
    gc.collect()


def test_wrong_calls_name_their_cause(origin):
    origin.sql("CREATE TABLE s (id integer)")
    for options, message in [
        ({"table": "nothing"}, "nothing"),
        ({"sql": "SELECT id FROM s WHERE id = :id"}, "parameters does not give"),
        ({"sql": "SELECT id FROM s", "parameters": {"id": 1}}, "Write :id"),
        ({"sql": "SELECT 1; DROP TABLE s"}, "several statements"),
        ({"sql": "SELECT 1", "table": "s"}, "either table or sql"),
    ]:
        with pytest.raises(AirflowFailException, match=message):
            origin.read(**options)


@on("postgres", "sqlite", "mariadb")
def test_two_columns_of_one_name_never_become_one(origin):
    origin.sql("CREATE TABLE s (id integer)")
    with pytest.raises(AirflowFailException, match=r"two columns named|Duplicate column"):
        origin.read(sql="SELECT id, id FROM s")


@on("postgres", "sqlite", "mariadb", "duckdb")
def test_the_plan_is_logged_on_request(origin, caplog):
    origin.sql("CREATE TABLE orders (id integer)", "INSERT INTO orders VALUES (1), (2)")
    with caplog.at_level(logging.INFO):
        origin.read(table="orders", log_plan=True)
    assert "orders" in caplog.text.partition("The query plan")[2]


@on("postgres")
def test_postgres_values_arrive_in_postgres_unchanged(origin, postgres_bay):
    origin.sql(
        """CREATE TABLE s AS SELECT U&'\\FEFFa"b,\\000D\\000A\\\\.' AS text, '12345'::text AS zip, true AS flag,
        1234567890123456789012345678901234567890.123456789012::numeric AS long, 0.1::float8 + 0.2 AS sum,
        '-Infinity'::float8 AS low, '\\x00ff'::bytea AS bytes, '{"n": 0.10000000000000000000001}'::jsonb AS document,
        '1850-01-01 12:00:00.000001+00'::timestamptz AS instant, '2025-03-30 02:30'::timestamp AS wall,
        '23:59:59.5'::time AS clock, gen_random_uuid() AS id""",
        "INSERT INTO s (zip) VALUES ('7')",
    )
    postgres_bay.load(records=origin.read(table="s"))
    both = [postgres_bay.db.sql(f"SELECT x::text FROM {table} x ORDER BY 1") for table in "st"]
    assert both[0] == both[1]
    columns = "SELECT column_name, data_type FROM information_schema.columns WHERE table_name = '{}' ORDER BY 1"
    assert postgres_bay.db.sql(columns.format("t")) == postgres_bay.db.sql(columns.format("s"))


@on("postgres")
def test_postgres_values_with_no_equal_are_text_or_rejects(origin, tmp_path):
    odd = origin.read(sql="SELECT '1 month 2 days'::interval a, ARRAY[1, NULL] b, 1234.5::money c, 'NaN'::float8 d")
    assert rows(odd)[0][:3] == ("1 mon 2 days", "[1,null]", Decimal("1234.5")) and math.isnan(rows(odd)[0][3])
    assert rows(origin.read(sql="VALUES (NULL), (''), ('\\.'), (NULL)")) == [(None,), ("",), ("\\.",), (None,)]
    sql = "VALUES ('infinity'::date, 1.0), ('2024-01-31', 'NaN'), ('0044-03-15 BC', 1), ('2024-01-31', 2)"
    assert rows(origin.read(sql=sql, rejects={"path": str(tmp_path)} | TOLERANT)) == [(date(2024, 1, 31), 2)]
    assert [(row["line"], row["value"]) for row in reasons_in(tmp_path)][:2] == [("1", "infinity"), ("2", "NaN")]


@on("postgres")
def test_postgres_is_asked_once_and_streamed(origin, monkeypatch):
    monkeypatch.setattr(postgres, "CHUNK_BYTES", 10_000)
    origin.sql(
        "CREATE FUNCTION slow(n int) RETURNS int LANGUAGE sql AS 'SELECT 1 / (n - 5000) + n'",
        "CREATE TABLE s AS SELECT generate_series(1, 5000) n",
    )
    # The last row fails, which a streamed read with a limit never sees.
    assert origin.read(sql="SELECT slow(n) FROM s", limit=10)["rows"] == 10
    with pytest.raises(AirflowFailException, match="DivisionByZero"):
        origin.read(sql="SELECT slow(n) FROM s")
    # Types that were inferred from one answer would not fit a second.
    assert types(origin.read(sql="SELECT random()::numeric(9,8)::text r FROM s", schema="infer")) == {
        "r": "decimal(38,8)"
    }
    with pytest.raises(AirflowFailException, match=r"read-only|data-modifying"):
        origin.read(sql="WITH gone AS (DELETE FROM s RETURNING n) SELECT * FROM gone")


@on("postgres")
def test_a_timeout_stops_a_slow_query(origin):
    def time_out(*_):
        raise AirflowTaskTimeout

    running = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    with closing(origin.connect()) as watcher:

        def interrupt():
            wait_until(lambda: watcher.execute(running).fetchone()[0], "the query")
            os.kill(os.getpid(), signal.SIGUSR1)

        before = signal.signal(signal.SIGUSR1, time_out)
        threading.Thread(target=interrupt).start()
        with pytest.raises(AirflowTaskTimeout):
            origin.read(sql="SELECT pg_sleep(300)::text")
        signal.signal(signal.SIGUSR1, before)
        wait_until(lambda: not watcher.execute(running).fetchone()[0], "the query to end", 30)


@on("mariadb")
def test_mariadb_types(origin, tmp_path):
    origin.sql(
        "CREATE TABLE s (a bigint unsigned, b float, c bit(9), d blob, e timestamp(6) NULL, f time(1), g date, h text)",
        "INSERT INTO s VALUES (18446744073709551615, 16777215, 300, x'00ff', '2024-01-01 05:45:00.000001', "
        "'10:00:00.5', '2024-01-31', '😀'), (1, 0.1, 0, '', NULL, NULL, NULL, NULL)",
        "INSERT INTO s (a, f, g) VALUES (0, '100:00', NULL), (0, NULL, '0000-00-00')",
    )
    output = origin.read(sql="SELECT * FROM s ORDER BY a", rejects={"path": str(tmp_path)})
    instant = datetime(2024, 1, 1, 0, 0, 0, 1, UTC)
    assert rows(output) == [
        (1, 0.1, 0, b"", None, None, None, None),
        (2**64 - 1, 16777215.0, 300, b"\0\xff", instant, time(10, 0, 0, 500_000), date(2024, 1, 31), "😀"),
    ]
    assert output["rejected"] == 2


@on("duckdb")
def test_duckdb_types(origin, tmp_path):
    origin.sql("SELECT 1")
    sql = """SELECT 170141183460469231731687303715884105727::HUGEINT a, INTERVAL '1 month 2 days' b,
        [1, 2] c, {'x': 1} d, TIMESTAMPTZ '2024-01-01 05:45:00+05:45' e, f::TIMESTAMP_NS f, g::DATE g
        FROM (VALUES ('2024-01-01', '2024-01-31'), ('2024-01-01 00:00:00.000000001', NULL),
        (NULL, 'infinity')) v(f, g)"""
    output = origin.read(sql=sql, rejects={"path": str(tmp_path)})
    moments = datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 1, 1), date(2024, 1, 31)
    assert rows(output) == [(str(2**127 - 1), "1 month 2 days", "[1,2]", '{"x":1}', *moments)]
    assert output["rejected"] == 2


@on("odbc")
def test_odbc_keeps_fractions_and_offsets(origin):
    sql = """SELECT '10:00:00.5'::time a, '2024-01-01 00:00:00.000001+00'::timestamptz b,
        '2024-01-01 10:00'::timestamp c,
        1234567890123456789012345678901234567890.123456789012::numeric d, repeat('é', 9000) e"""
    moments = time(10, 0, 0, 500_000), datetime(2024, 1, 1, 0, 0, 0, 1, UTC), datetime(2024, 1, 1, 10)
    assert rows(origin.read(sql=sql)) == [(*moments, "1234567890" * 4 + ".123456789012", "é" * 9000)]


@on("sqlite")
def test_sqlite_checks_declared_types_and_widens_others(origin, tmp_path):
    origin.sql("CREATE TABLE s (n integer, loose)", "INSERT INTO s VALUES (1, 1), ('many', 2), (3, 'x'), (1.5, 4)")
    output = origin.read(table="s", rejects={"path": str(tmp_path)})
    assert (rows(output), output["rejected"]) == ([(1, "1"), (3, "x")], 2)
    with pytest.raises(AirflowFailException, match="Check that it exists"):
        run(SqlReaderOperator, conn_id=f"sqlite:///{tmp_path}/absent.db", table="s")


@on("sqlite")
def test_sqlite_blobs_among_other_values_never_become_hex(origin, tmp_path):
    origin.sql(
        "CREATE TABLE s (t text, loose, n integer, b longblob)",
        "INSERT INTO s VALUES (x'41', x'41', 1, '41'), ('41', 41, x'32', x'41'), (x'ff', 1, 1, 1), ('', 1, x'12', 1)",
    )
    output = origin.read(table="s", rejects={"path": str(tmp_path)} | TOLERANT)
    assert (rows(output), output["rejected"]) == ([("A", "A", 1, b"41"), ("41", "41", 2, b"A")], 2)


@on("postgres", "duckdb")
def test_floats_keep_their_value(origin):
    origin.sql()
    sql = "SELECT 1073741824::real a, 0.1::real b, ARRAY['NaN'::float8, '-Infinity'::float8] c, ARRAY['\"NaN'] d"
    assert rows(origin.read(sql=sql)) == [(1073741824, 0.1, '["NaN","-Infinity"]', r'["\"NaN"]')]


def test_a_server_that_is_down_is_worth_a_retry():
    with pytest.raises(TransientError):
        run(SqlReaderOperator, conn_id=f"postgresql://postgres@127.0.0.1:{free_port()}/x", table="s")


@on("sqlite")
def test_an_output_loads_once_and_by_name(origin, sqlite_bay):
    bay = sqlite_bay
    bay.db.sql("CREATE TABLE t (a integer, b text)")
    origin.sql("CREATE TABLE s (b text, a integer)", "INSERT INTO s VALUES ('x', 1)")
    first = origin.read(table="s")
    cleared, next_run = origin.read(table="s"), origin.read(table="s", run_id="next")
    outcomes = [[*statuses(bay.load(records=output)).values()] for output in (first, first, cleared, next_run)]
    assert outcomes == [["loaded"], ["skipped"], ["skipped"], ["loaded"]]
    origin.sql("INSERT INTO s VALUES ('y', 2)")
    assert bay.load(records=origin.read(table="s")).failed
    assert bay.rows() == [(1, "x"), (1, "x")]


class Increments:
    def __init__(self, origin, bay, mode="append", **options):
        self.origin, self.bay, self.mode, self.runs = origin, bay, mode, 0
        self.options = {"destination_conn_id": bay.db.url, "destination_table": "t", "cursor_column": "Seen"} | options
        self.options |= {} if "sql" in options else {"table": "s"}

    def read(self, **options):
        self.runs += 1
        return self.origin.read(**{"run_id": str(self.runs)} | self.options | options)

    def load(self, output=None, **options):
        keys = {"conflict_fields": ["id"]} if self.mode == "upsert" else {}
        result = self.bay.load(self.mode, records=output or self.read(**options), **keys)
        assert not result.failed, result.summary()
        return result.total("loaded")


@pytest.fixture
def increments(origin, sqlite_bay):
    type_ = "datetime(6)" if origin.name == "mariadb" else "timestamp"
    origin.sql(
        f"CREATE TABLE s (id integer PRIMARY KEY, seen {type_}, note varchar(9))",
        "INSERT INTO s VALUES (1, '2024-01-02 10:00:00.5', 'a'), (2, '2024-01-01 09:00:00', 'b')",
    )
    return Increments(origin, sqlite_bay)


def test_each_row_arrives_once(origin, increments):
    assert [increments.load(), increments.load()] == [2, 0]
    origin.sql("INSERT INTO s VALUES (3, '2024-01-02 10:00:00.5', 'tie')")
    assert [increments.load(), increments.load()] == [1, 0]
    origin.sql("INSERT INTO s VALUES (4, '2024-01-03 00:00:00', 'new'), (5, NULL, 'null')")
    with pytest.raises(AirflowFailException, match=r"1 row\(s\) have no value in the cursor column"):
        increments.read()
    origin.sql("UPDATE s SET seen = '2024-01-02 10:00:00.5' WHERE id = 5", "ALTER TABLE s ADD extra integer")
    assert increments.load() == 2
    assert increments.bay.rows("id") == [(1,), (2,), (3,), (4,), (5,)]


@on("postgres")
def test_retries_and_clearing_neither_lose_nor_double(origin, increments):
    increments.read(run_id="never loaded")
    first, rival = increments.read(run_id="a"), increments.read(run_id="b")
    assert [increments.load(first), increments.load(first)] == [2, 0]
    with pytest.raises(Exception, match="Clear the reader"):
        increments.load(rival)
    assert increments.load(run_id="b") == 0
    for n, run_id in enumerate("ab", 3):
        origin.sql(f"INSERT INTO s VALUES ({n}, '2024-02-0{n}', 'new')")
        assert increments.load(run_id=run_id) == 1
    assert increments.load(first) == 0
    assert increments.bay.rows("id") == [(1,), (2,), (3,), (4,)]


@on("postgres", "sqlite", "mariadb", "duckdb")
def test_a_changed_row_at_a_primary_key_mark_is_not_new(origin, increments):
    assert increments.load(cursor_column="id", cursor_start=2) == 1
    origin.sql("UPDATE s SET note = 'changed'", "INSERT INTO s VALUES (3, NULL, 'c')")
    assert increments.load(cursor_column="id") == 1


@on("postgres")
def test_doubtful_ties_fail_unless_a_key_tells(origin, increments):
    keyed = {"cursor_key": "id", "cursor_name": "keyed"}
    assert [increments.load(), increments.load(**keyed)] == [2, 2]
    origin.sql("UPDATE s SET note = 'changed'")
    with pytest.raises(AirflowFailException, match="1 are gone and 1 are new"):
        increments.read()
    assert increments.load(**keyed) == 0


@on("postgres")
def test_very_many_ties_are_counted(origin, increments):
    origin.sql("INSERT INTO s SELECT n, '2025-01-01' FROM generate_series(3, 3002) n")
    assert [increments.load(), increments.load()] == [3002, 0]
    origin.sql("INSERT INTO s VALUES (0, '2025-01-01')")
    with pytest.raises(AirflowFailException, match=r"3,000 rows shared .* now 3,001"):
        increments.read()


@on("postgres")
def test_an_overlap_catches_late_commits_in_an_upsert(origin, increments):
    origin.sql("ALTER TABLE s ALTER seen TYPE timestamptz")
    upserts = Increments(origin, increments.bay, "upsert", cursor_overlap=3600)
    upserts.load()
    origin.sql("DELETE FROM s WHERE id = 1", "INSERT INTO s VALUES (3, '2024-01-02 09:30', 'late')")
    assert upserts.load() == 1
    origin.sql("INSERT INTO s VALUES (4, '2024-01-02 08:45', 'too late')")
    assert upserts.load() == 1
    with pytest.raises(Exception, match="cursor_overlap"):
        increments.load(cursor_overlap=0, run_id="append")


@on("postgres")
def test_a_changed_query_does_not_start_again_unasked(origin, increments):
    increments.load()
    changed = Increments(origin, increments.bay, sql="SELECT * FROM s")
    with pytest.raises(AirflowFailException, match="Set cursor_name"):
        changed.read()
    assert changed.load(cursor_name=f"{origin.conn_id}/s/Seen") == 0
    with pytest.raises(AirflowFailException, match="A cursor is an exact number"):
        changed.read(cursor_column="note", cursor_name="other")


def customers(origin):
    origin.sql("CREATE TABLE c (id integer, tag varchar(9))", "INSERT INTO c VALUES (10, '007'), (20, 'b'), (20, 'a')")
    return {"sql": "SELECT tag FROM c WHERE id = :Customer AND tag <> :no ORDER BY tag", "parameters": {"no": "x"}}


@pytest.mark.parametrize("async_limit", [0, 3])
def test_a_lookup_joins_in_input_order(origin, tmp_path, async_limit):
    records = orders(tmp_path, schema="infer")
    output = origin.read(SqlLookupOperator, records=records, async_limit=async_limit, **customers(origin))
    expected = [(1, 20, "a"), (1, 20, "b"), (2, 10, "007"), (3, 99, None), (4, 20, "a"), (4, 20, "b"), (5, None, None)]
    assert rows(output) == expected
    assert output["files"][0]["notes"] == ["4 distinct keys were looked up"]


@on("postgres")
def test_records_with_no_answer_or_a_bad_key(origin, tmp_path):
    options = customers(origin) | {"rejects": {"path": str(tmp_path / "rejects")}}
    records = orders(tmp_path, "id,customer\n1,99\n2,secret\n3,10\n")
    skipped = origin.read(SqlLookupOperator, records=records, on_no_match="skip", **options)
    assert (rows(skipped), skipped["filtered"], skipped["rejected"]) == ([("3", "10", "007")], 1, 1)
    assert "secret" not in str(skipped)
    origin.read(SqlLookupOperator, records=records, on_no_match="reject", **options)
    assert [(r["line"], r["code"]) for r in reasons_in(tmp_path / "rejects")] == [("2", "missing"), ("3", "refused")]
    with pytest.raises(AirflowFailException, match="both have 'id'"):
        origin.read(SqlLookupOperator, records=records, sql="SELECT * FROM c WHERE id = :customer")


@on("postgres", "mariadb", "duckdb")
def test_a_lookup_binds_fields_by_their_types(origin, tmp_path):
    origin.sql("SELECT 1")
    records = orders(tmp_path, "amount\n1.25\n", schema=[{"name": "amount", "type": "decimal"}])
    output = origin.read(SqlLookupOperator, records=records, sql="SELECT :amount * 3 AS thrice")
    assert rows(output) == [(Decimal("1.25"), Decimal("3.75"))]


@on("sqlite")
def test_a_lookup_keeps_the_rejects_of_its_reader(origin, tmp_path):
    options = {"rejects": {"path": str(tmp_path / "rejects")}}
    records = orders(tmp_path, "id,customer\n1,10\n2\n3,99\n", **options)
    lookup = SqlLookupOperator(
        task_id="lookup", conn_id=origin.conn_id, records=records, on_no_match="reject", **options, **customers(origin)
    )
    assert [execute(lookup)[count] for count in ("read", "rows", "rejected")] == [3, 1, 2]
    assert sorted(row["code"] for row in reasons_in(tmp_path / "rejects")) == ["missing", "too_few_fields"]


@on("postgres")
def test_a_lookup_asks_each_key_once_within_its_limit(origin, tmp_path):
    records = orders(tmp_path, "n\n" + "".join(f"{n % 12}\n" for n in range(70_000)))
    sql = "SELECT pg_backend_pid() pid, random() r FROM pg_sleep(0.02) WHERE :n <> ''"
    found = rows(origin.read(SqlLookupOperator, records=records, sql=sql, async_limit=3))
    assert [row[0] for row in found] == [str(n % 12) for n in range(70_000)]
    assert len({row[2] for row in found}) == 12 and 1 < len({row[1] for row in found}) <= 3


@on("postgres")
def test_a_lookup_passes_on_the_file_and_the_mark(origin, increments, tmp_path):
    for expected in (2, 0):
        sql = "SELECT :id * 2 AS twice"
        assert increments.load(origin.read(SqlLookupOperator, records=increments.read(), sql=sql)) == expected
    options = customers(origin)
    outputs = [origin.read(SqlLookupOperator, records=orders(tmp_path), run_id=day, **options) for day in "12"]
    loads = [statuses(increments.bay.load(records=output, destination_table="u")) for output in outputs]
    assert loads == [{"orders.csv": "loaded"}, {"orders.csv": "skipped"}]
