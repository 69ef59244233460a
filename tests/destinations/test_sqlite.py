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
