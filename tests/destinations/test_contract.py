"""What every destination must do."""

import json
import threading
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pytest

from loadbay import OptionError
from tests.support.databases import ENGINES
from tests.support.loading import TOLERANT, cli, counts, statuses, write

pytestmark = pytest.mark.parametrize("db", [*ENGINES, "alchemy"], indirect=True)
PEOPLE = "CREATE TABLE t (id integer PRIMARY KEY, name varchar(10), score integer CHECK (score >= 0))"


def lines(header, rows):
    return "\n".join([header, *rows]) + "\n"


def test_every_type_keeps_its_value(bay):
    cases = {
        "text": ('"a ""b"", \\. é😀\r\nc"', 'a "b", \\. é😀\r\nc'),
        "integer": ("-9223372036854775808", -(2**63)),
        "decimal(38,10)": (
            "1234567890123456789012345678.0123456789",
            Decimal("1234567890123456789012345678.0123456789"),
        ),
        "decimal": ("0.00000000000000012", Decimal("1.2e-16")),
        "float": ("0.1", 0.1),
        "boolean": ("yes", True),
        "date": ("1887-06-09", date(1887, 6, 9)),
        "time": ("23:59:59.000001", time(23, 59, 59, 1)),
        "timestamp": ("2025-03-30 02:30:00", datetime(2025, 3, 30, 2, 30)),
        "timestamptz": ("2024-01-01T00:30:00+02:00", datetime(2023, 12, 31, 22, 30, tzinfo=UTC)),
        "binary": ("00ff", b"\0\xff"),
        "json": ('"{""a"": 1}"', {"a": 1}),
    }
    names = [f"c{at}" for at in range(len(cases))]
    bay.put(
        "a.csv",
        lines(",".join(["id", *names]), [",".join(["1", *(c[0] for c in cases.values())]), "2" + "," * len(names)]),
    )
    schema = [{"name": "id", "type": "integer"}, *({"name": n, "type": t} for n, t in zip(names, cases, strict=True))]

    assert counts(bay.load(schema=schema)) == (2, 2, 0)

    filled, empty = bay.rows()
    assert [as_type_of(got, want) for got, (_, want) in zip(filled[1:], cases.values(), strict=True)] == [
        want for _, want in cases.values()
    ]
    assert set(empty[1:]) == {None}


def as_type_of(got, want):
    """Some engines hold a type as text, or an instant as its time in UTC."""
    if getattr(want, "tzinfo", None) and isinstance(got, datetime) and not got.tzinfo:
        return got.replace(tzinfo=UTC)
    if isinstance(got, timedelta):
        return (datetime.min + got).time()
    if not isinstance(got, str) or isinstance(want, str):
        return got
    return {Decimal: Decimal, dict: json.loads}.get(type(want), getattr(type(want), "fromisoformat", None))(got)


def test_values_that_the_column_would_alter_are_rejects(bay):
    limit = " CHECK (length(code) <= 3)" if bay.db.name == "duckdb" else ""  # It ignores a varchar's length.
    bay.db.sql(f"CREATE TABLE t (id integer, amount numeric(12,2), code varchar(3){limit})")
    bay.put("a.csv", 'id,amount,code\n1,3.999,a\n2,NaN,a\n3,1,"abc "\n4,12345678901,a\n5,4.25,abc\n')

    assert counts(bay.load()) == (5, 1, 4)
    assert bay.reasons() == [
        (2, "conversion"),
        (3, "conversion"),
        (4, "check" if limit else "truncation"),
        (5, "conversion"),
    ]
    assert bay.rows() == [(5, 4.25, "abc")]


def test_a_new_table_loses_nothing_of_any_file(bay):
    bay.put("a.csv", "zip,id,amount\n71,12345678901234567890,1.5\n")
    bay.put("b.csv", "zip,id,amount\n0071,1,2.125\n")
    bay.load()

    rows = [(zip_, Decimal(str(id_)), Decimal(str(amount))) for zip_, id_, amount in bay.rows()]
    assert rows == [("0071", 1, Decimal("2.125")), ("71", 12345678901234567890, Decimal("1.5"))]


def test_a_new_table_holds_the_smallest_numbers_that_it_has_seen(bay):
    sent = [("0.0033333333333333335", "1.5e-40"), ("12.5", "2.5")]
    bay.put("a.csv", "small,tiny\n" + "".join(f"{small},{tiny}\n" for small, tiny in sent))
    bay.load()

    assert {tuple(map(Decimal, row)) for row in bay.rows()} == {tuple(map(Decimal, row)) for row in sent}


def test_names_are_only_names(bay):
    bay.put("a.csv", 'select,Mixed Case,"a""b; --",50%s,$1 ?\n1,x,y,z,w\n')
    options = {"destination_table": "Order By", "conflict_fields": "select"}
    bay.load("upsert", **options)
    bay.put("a.csv", 'select,Mixed Case,"a""b; --",50%s,$1 ?\n1,new,y,z,w\n')

    assert bay.load("upsert", **options).total("updated") == 1
    assert bay.rows(table='"Order By"') == [(1, "new", "y", "z", "w")]


@pytest.mark.parametrize("mode", ["append", "upsert", "replace"])
def test_rows_that_the_database_refuses_are_rejects(bay, mode):
    bay.db.sql("CREATE TABLE p (id integer PRIMARY KEY)")
    bay.db.sql("INSERT INTO p VALUES (1)")
    bay.db.sql(
        "CREATE TABLE t (id integer PRIMARY KEY, n integer CHECK (n > 0), p integer, u integer UNIQUE, "
        "FOREIGN KEY (p) REFERENCES p (id))"
    )
    bay.put("a.csv", "id,n,p,u\n1,1,1,1\n2,-1,1,2\n3,1,9,3\n4,1,1,1\n5,x,1,5\n6,1,,6\n")

    assert counts(bay.load(mode, rejects=TOLERANT)) == (6, 2, 4)
    assert bay.reasons() == [(3, "check"), (4, "foreign_key"), (5, "unique"), (6, "conversion")]
    assert bay.rejected() == b"id,n,p,u\n2,-1,1,2\n3,1,9,3\n4,1,1,1\n5,x,1,5\n"
    assert bay.rows("id") == [(1,), (6,)]


def test_refusals_are_found_in_every_batch(bay, monkeypatch):
    monkeypatch.setattr("loadbay.formats.text.BLOCK_SIZE", 4096)
    monkeypatch.setattr("loadbay.formats.csv.reader._HEADER_BYTES", 100)
    bay.db.sql(PEOPLE)
    bay.put("a.csv", lines("id,name,score", [f"{n},a,{-1 if n % 97 == 0 else 1}" for n in range(1, 3001)]))

    assert counts(bay.load()) == (3000, 2970, 30)
    assert bay.reasons() == [(n + 1, "check") for n in range(97, 3001, 97)]


def test_without_rejects_one_bad_row_commits_nothing(bay):
    bay.db.sql(PEOPLE)
    bay.put("a.csv", "id,name,score\n1,a,1\n2,b,-1\n")
    result = bay.load(rejects=None)

    assert statuses(result) == {"a.csv": "failed"}
    assert "line 3" in result.summary()
    assert bay.rows() == []


def test_a_failed_file_leaves_no_new_table(bay):
    bay.put("a.csv", "id,name\n1,a\n2\n")

    assert bay.load(rejects=None).failed
    assert not bay.db.has_table("t")


def test_upsert_touches_only_what_changed(bay):
    bay.db.sql(
        "CREATE TABLE t (id integer PRIMARY KEY, name varchar(10), own varchar(10) DEFAULT 'new', file varchar(20))"
    )
    bay.db.sql("INSERT INTO t VALUES (1, 'a', 'mine', 'old'), (2, 'b', 'mine', 'old'), (3, 'c', 'mine', 'old')")
    bay.put("a.csv", "name,id\na,1\nB,2\n3\nd,4\ne,\n")
    result = bay.load("upsert", extra_columns={"file": "{file_name}"})

    assert [result.total(count) for count in ("inserted", "updated", "unchanged", "rejected")] == [1, 1, 1, 2]
    assert bay.reasons() == [(4, "too_few_fields"), (6, "missing")]
    assert bay.rows() == [
        (1, "a", "mine", "old"),
        (2, "B", "mine", "a.csv"),
        (3, "c", "mine", "old"),
        (4, "d", "new", "a.csv"),
    ]


@pytest.mark.parametrize(
    ("policy", "names", "rejected"), [("reject", ["same"], 2), ("first", ["same", "x"], 0), ("last", ["same", "y"], 0)]
)
def test_a_key_sent_twice(bay, policy, names, rejected):
    bay.db.sql(PEOPLE)
    bay.put("a.csv", "id,name\n1,same\n2,x\n1,same\n2,y\n")

    assert counts(bay.load("upsert", on_duplicate_key=policy)) == (4, 4 - rejected, rejected)
    assert [name for _, name in bay.rows("id, name")] == names


def test_a_key_sent_twice_is_seen_across_batches(bay, monkeypatch):
    monkeypatch.setattr("loadbay.formats.text.BLOCK_SIZE", 4096)
    monkeypatch.setattr("loadbay.formats.csv.reader._HEADER_BYTES", 100)
    bay.db.sql(PEOPLE)
    bay.db.sql("INSERT INTO t (id) VALUES (0)")
    bay.put("a.csv", lines("id,name", [*(f"{n},a" for n in range(2000)), "0,b"]))

    assert counts(bay.load("upsert")) == (2001, 1999, 2)


def test_an_older_version_does_not_win(bay):
    bay.db.sql("CREATE TABLE t (id integer PRIMARY KEY, v varchar(5), seen date)")
    bay.put("a.csv", "id,v,seen\n5,v2,2025-03-09\n6,v2,2025-03-09\n6,v1,2025-03-02\n")
    bay.put("b.csv", "id,v,seen\n5,v1,2025-03-02\n6,v3,2025-03-10\n")

    assert bay.load("upsert", version_field="seen").total("superseded") == 2
    assert bay.rows("id, v") == [(5, "v2"), (6, "v3")]


def test_replace_is_all_or_nothing(bay):
    bay.db.sql(PEOPLE)
    bay.put("a.csv", "id,score\n1,1\n2,1\n3,1\n")
    bay.load("replace")
    for content, word in (("id,score\n4,1\n5,-1\n6,1\n", "max_count"), ("id,score\n4,1\n", "allow_shrink")):
        bay.put("a.csv", content)
        assert word in bay.load("replace").files[0].message
        assert bay.rows("id") == [(1,), (2,), (3,)]

    assert bay.load("replace", allow_shrink=True).total("deleted") == 3
    assert bay.rows("id") == [(4,)]


def test_a_file_loads_once(bay):
    bay.put("a.csv", "id\n1\n")
    bay.load()
    bay.put("a.csv", "id\n1\n")
    bay.put("b.csv", "id\n1\n")

    assert statuses(bay.load()) == {"a.csv": "skipped", "b.csv": "duplicate"}
    assert bay.rows() == [(1,)]


def test_a_dry_run_leaves_nothing(bay):
    bay.put("a.csv", "id,n\n1,1\n2\n")
    bay.put("b.csv", "id,n\n1,1\n2\n")
    result = bay.load(dry_run=True, archive={"delete": True})

    assert statuses(result) == {"a.csv": "loaded", "b.csv": "duplicate"}
    assert counts(result) == (2, 1, 1)
    assert not bay.db.has_table("t") and not bay.db.has_table("loadbay_ledger")
    assert len(list(bay.inbox.iterdir())) == 2


def test_a_vanished_table_is_rebuilt_on_request(bay):
    bay.put("a.csv", "id\n1\n")
    options = {"archive": {"completed": str(bay.folder / "done")}}
    bay.load(**options)
    bay.db.sql("DROP TABLE t")

    with pytest.raises(OptionError, match="replay --all"):
        bay.load(**options)
    bay.load(replay="all", **options)
    assert bay.rows() == [(1,)]


@pytest.mark.parametrize("mode", ["append", "upsert"])
def test_runs_started_together_load_each_file_once(bay, mode):
    if bay.db.name == "alchemy":
        pytest.skip("other processes would take the PostgreSQL destination; see test_generic.py")
    for name in "abc":
        bay.put(f"{name}.csv", lines("id,n", [f"{name}{n},1" for n in range(5_000)]))
    feed = write(bay.folder / "feed.json", json.dumps(bay.options(mode, conflict_fields=["id"] * (mode == "upsert"))))
    runs = []
    threads = [threading.Thread(target=lambda: runs.append(cli("load", "--feed", feed))) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert [(run.returncode, run.stderr) for run in runs] == [(0, "")] * 3
    assert bay.rows("count(*)") == [(15_000,)]
    assert bay.db.sql("SELECT count(*) FROM loadbay_ledger WHERE status = 'loaded'") == [(3,)]


def test_sql_flags_rows_in_a_staging_table(bay):
    bay.db.sql(PEOPLE)
    bay.put("a.csv", "id,name,score\n1,a,1\n2,b,7\n3,c,1\n")
    statements = [
        "UPDATE stage SET OPTI_REJECTED = 1, OPTI_REJECTED_REASON = 'too high' WHERE score > 5",
        "INSERT INTO t SELECT id, name, score FROM stage WHERE OPTI_REJECTED = 0",
    ]

    assert counts(bay.load("procedure", staging={"table": "stage", "sql": statements, "batch_size": 2})) == (3, 2, 1)
    assert bay.reasons() == [(3, "procedure")]
    assert bay.rows("id") == [(1,), (3,)]
    assert not bay.db.has_table("stage")
