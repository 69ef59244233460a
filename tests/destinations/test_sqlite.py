import pytest

from loadbay import OptionError
from tests.support.loading import counts

pytestmark = pytest.mark.parametrize("db", ["sqlite"], indirect=True)


@pytest.mark.parametrize(
    ("native", "good", "held", "bad"),
    [
        ("NUMERIC", "1.25", 1.25, "0.12345678901234567891"),
        ("STRING", "a1", "a1", "007"),
        ("JSON", "[1.50]", "[1.50]", "1.50"),
        ("REAL", "0.5", 0.5, "NaN"),
        ("INTEGER", "5", 5, "5.5"),
    ],
)
def test_affinity_alters_no_value(bay, native, good, held, bad):
    bay.db.sql(f"CREATE TABLE t (id integer, v {native})")
    bay.put("a.csv", f"id,v\n1,{good}\n2,{bad}\n")

    assert counts(bay.load()) == (2, 1, 1)
    assert bay.rows() == [(1, held)]


def test_any_in_a_strict_table_keeps_text(bay):
    bay.db.sql("CREATE TABLE t (id integer PRIMARY KEY, v ANY) STRICT; INSERT INTO t VALUES (1, 'a')")
    bay.put("a.csv", "id,v\n1,007\n")
    bay.load("upsert")

    assert bay.rows() == [(1, "007")]


@pytest.mark.parametrize("action", ["REPLACE", "IGNORE", "ROLLBACK"])
def test_on_conflict_clauses_drop_no_row(bay, action):
    bay.db.sql(f"CREATE TABLE t (id integer UNIQUE ON CONFLICT {action}, v text); INSERT INTO t VALUES (1, 'old')")
    bay.put("a.csv", "id,v\n1,new\n2,new\n")

    assert counts(bay.load()) == (2, 1, 1)
    assert bay.rows() == [(1, "old"), (2, "new")]


def test_a_trigger_keeps_its_own_conflict_clause_and_its_rows_are_not_counted(bay):
    bay.db.sql(
        "CREATE TABLE t (v text); CREATE TABLE seen (v text UNIQUE);"
        "CREATE TRIGGER f AFTER INSERT ON t BEGIN INSERT OR IGNORE INTO seen VALUES (NEW.v); END"
    )
    bay.put("a.csv", "v\na\na\n")

    assert counts(bay.load()) == (2, 2, 0)


def add_trigger(db, action):
    db.sql(
        "CREATE TABLE t (v text);"
        f"CREATE TRIGGER f BEFORE INSERT ON T WHEN NEW.v = 'secret' BEGIN SELECT RAISE({action}); END"
    )


@pytest.mark.parametrize("action", ["ABORT, 'no such customer secret'", "FAIL, 'secret is locked'"])
def test_a_trigger_may_refuse_a_row(bay, action):
    add_trigger(bay.db, action)
    bay.put("a.csv", "v\na\nsecret\nb\n")

    assert "secret" not in bay.load().summary()
    assert (bay.rows(), bay.reasons()) == ([("a",), ("b",)], [(3, "refused")])


def test_a_trigger_that_swallows_a_row_fails_the_file(bay):
    add_trigger(bay.db, "IGNORE")
    bay.put("a.csv", "v\na\nsecret\n")

    assert "trigger" in bay.load().files[0].message
    assert bay.rows() == []


def test_a_trigger_that_rolls_back_leaves_nothing(bay):
    add_trigger(bay.db, "ROLLBACK, 'no'")
    bay.put("a.csv", "v\na\nsecret\nb\n")

    with pytest.raises(OptionError, match="RAISE"):
        bay.load()
    assert bay.rows() == []


def test_keys_are_told_apart_as_the_table_does(bay):
    bay.db.sql("CREATE TABLE t (id text COLLATE NOCASE PRIMARY KEY, v text)")
    bay.put("a.csv", "id,v\na,1\nA,2\nb,3\n")
    bay.load("upsert")

    assert bay.reasons() == [(2, "duplicate_key"), (3, "duplicate_key")]


@pytest.mark.parametrize(
    ("native", "stored", "sent", "other"),
    [
        ("DATETIME", "2024-01-01T10:00:00", "2024-01-01T10:00:00", "2024-01-01 10:00:00.000001"),
        ("DATETIME", "2024-01-01 23:59:59.999900000", "2024-01-01 23:59:59.9999", "2024-01-02 23:59:59.9999"),
        ("TIMESTAMPTZ", "2024-01-01T12:00:00.5+02:00", "2024-01-01 10:00:00.5Z", "2024-01-01 12:00:00.5Z"),
        ("DATE", "2024-01-01 00:00:00", "2024-01-01", "2024-01-02"),
        ("TIME", "10:00", "10:00:00", "10:00:01"),
        ("UUID", "AB" * 16, "ab" * 16, "ac" * 16),
        ("DECIMAL_TEXT", "-1.50", "-1.5", "1.5"),
        ("DECIMAL_TEXT", "10", "10.0", "1"),
        ("DECIMAL_TEXT", "0", "-0.0", "0.01"),
        ("DECIMAL_TEXT(5,2)", "1.5", "1.5", "15"),
        ("", 1, "1", "01"),
    ],
)
def test_a_key_matches_in_any_spelling(bay, native, stored, sent, other):
    bay.db.sql(f"CREATE TABLE t (n text COLLATE NOCASE, k {native}, v text, PRIMARY KEY (n, k))")
    bay.db.sql(f"INSERT INTO t VALUES ('a', {stored!r}, 'old'), ('b', {stored!r}, 'old')")
    bay.put("a.csv", f"n,k,v\nA,{sent},new\nA,{other},other\n")
    result = bay.load("upsert")

    assert (result.total("updated"), result.total("inserted")) == (1, 1)
    assert bay.db.sql("SELECT n, k FROM t WHERE v = 'new'") == [("A", stored)]


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ("(1704103200)", "could double"),
        ("('01/01/2024 10:00')", "could double"),
        ("('2024-01-01T10:00:00Z')", "could double"),
        ("('2024-01-01T10:00'), ('2024-01-01 10:00:00')", "several rows"),
    ],
)
def test_keys_that_cannot_be_matched_fail_the_file(bay, stored, message):
    bay.db.sql(f"CREATE TABLE t (k DATETIME PRIMARY KEY); INSERT INTO t VALUES {stored}")
    before = bay.rows()
    bay.put("a.csv", "k\n2024-01-01 10:00:00\n")

    assert message in bay.load("upsert").files[0].message
    assert bay.rows() == before


def test_two_spellings_in_one_file_are_one_key(bay):
    bay.put("a.csv", "k,v\n1.50,a\n1.5,b\n2.5,c\n")
    bay.load("upsert", conflict_fields="k", on_duplicate_key="last")

    assert bay.rows() == [("1.50", "b"), ("2.5", "c")]


@pytest.mark.parametrize(
    ("native", "older", "newer"),
    [
        ("DECIMAL_TEXT", "20240101120000.123456", "20240101120000.123457"),
        ("DECIMAL_TEXT", "9.5", "10"),
        ("DECIMAL_TEXT", "-1.25", "-1.2"),
        ("DECIMAL_TEXT", "-10", "-9"),
        ("DATETIME", "2024-01-01T10:00:00.000001", "2024-01-01T10:00:00.000002"),
    ],
)
def test_versions_are_compared_by_value(bay, native, older, newer):
    bay.db.sql(f"CREATE TABLE t (k integer PRIMARY KEY, at {native}, v text)")
    bay.db.sql(f"INSERT INTO t VALUES (1, '{older}', 'stored'), (2, '{newer}', 'stored')")
    bay.put("a.csv", f"k,at,v\n1,{newer},sent\n2,{older},sent\n")
    bay.load("upsert", version_field="at")

    assert bay.rows("k, v") == [(1, "sent"), (2, "stored")]
