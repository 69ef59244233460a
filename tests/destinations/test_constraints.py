"""Constraints and staging tables, on every engine that has them."""

import pytest

from loadbay import OptionError
from tests.support.loading import TOLERANT, counts, reasons_in, statuses


def on(*engines):
    return pytest.mark.parametrize("db", engines, indirect=True)


@pytest.mark.parametrize("mode", ["append", "upsert"])
def test_children_may_come_before_their_parents(bay, mode):
    bay.db.sql("CREATE TABLE t (id integer PRIMARY KEY, boss integer, FOREIGN KEY (boss) REFERENCES t (id))")
    bay.put("a.csv", "id,boss\n1,2\n2,3\n3,\n4,5\n5,9\n")

    assert counts(bay.load(mode)) == (5, 3, 2)
    assert bay.reasons() == [(5, "foreign_key"), (6, "foreign_key")]
    assert bay.rows("id") == [(1,), (2,), (3,)]


@on("sqlite", "postgres", "odbc")
@pytest.mark.parametrize("sent", ["id,p\n1,1\n2,9\n", "id\n1\n2\n"])
def test_a_deferred_key_rejects_rows_not_the_commit(bay, sent):
    bay.db.sql("CREATE TABLE p (id integer PRIMARY KEY); INSERT INTO p VALUES (1)")
    bay.db.sql("CREATE TABLE t (id integer, p integer DEFAULT 9 REFERENCES p DEFERRABLE INITIALLY DEFERRED)")
    bay.put("a.csv", sent)
    bay.load()

    assert bay.rows() == ([(1, 1)] if "p" in sent else [])
    assert bay.reasons()[-1] == (3, "foreign_key")


def test_a_refused_row_does_not_cost_the_one_that_repeats_its_other_key(bay):
    bay.db.sql("CREATE TABLE t (a integer UNIQUE, b integer UNIQUE)")
    bay.put("a.csv", "a,b\n1,1\n1,2\n2,2\n3,1\n4,\n5,\n")

    assert counts(bay.load()) == (6, 4, 2)
    assert bay.rows() == [(1, 1), (2, 2), (4, None), (5, None)]


def test_an_upsert_leaves_a_unique_value_with_its_owner(bay):
    bay.db.sql("CREATE TABLE t (id integer PRIMARY KEY, u integer UNIQUE)")
    bay.db.sql("INSERT INTO t VALUES (1, 10), (2, 20)")
    bay.put("a.csv", "id,u\n3,10\n1,10\n4,20\n5,50\n6,50\n")

    assert counts(bay.load("upsert")) == (5, 2, 3)
    assert bay.rows() == [(1, 10), (2, 20), (5, 50)]


def test_an_upsert_sees_a_change_of_case_or_spaces(bay):
    bay.db.sql("CREATE TABLE t (id integer PRIMARY KEY, v varchar(5), long_text text)")
    bay.db.sql(f"INSERT INTO t VALUES (1, 'a', ''), (2, 'a', ''), (3, 'a', '{'x' * 5000}a')")
    bay.put("a.csv", 'id,v\n1,A\n2,"a "\n3,a\n')
    bay.put("b.csv", f"id,v,long_text\n3,a,{'x' * 5000}b\n4,a,{'x' * 5000}a\n4,a,{'x' * 5000}b\n")
    result = bay.load("upsert")

    assert [result.total(count) for count in ("updated", "unchanged", "rejected")] == [3, 1, 2]
    assert bay.rows("id, v") == [(1, "A"), (2, "a "), (3, "a")]


@on("sqlite", "postgres", "mariadb", "odbc", "alchemy")
def test_replace_never_cascades(bay):
    bay.db.sql("CREATE TABLE t (id integer PRIMARY KEY)")
    bay.db.sql("CREATE TABLE c (t integer, FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE)")
    bay.db.sql("INSERT INTO t VALUES (1)")
    bay.db.sql("INSERT INTO c VALUES (1)")
    bay.put("a.csv", "id\n1\n")

    with pytest.raises(OptionError, match="would delete or change rows"):
        bay.load("replace")
    assert bay.rows(table="c") == [(1,)]


def test_no_value_reaches_a_message(bay):
    bay.db.sql(
        "CREATE TABLE t (id varchar(20) PRIMARY KEY, v varchar(20), n integer DEFAULT 1, CHECK (length(v) > n * 9))"
    )
    bay.put("a.csv", "id,v\nsecret,long enough\nsecret,long enough\nsecret2,secret\n")
    result = bay.load(rejects=TOLERANT)

    assert bay.reasons() == [(3, "unique"), (4, "check")]
    assert "secret" not in result.summary() + str(bay.db.sql("SELECT * FROM loadbay_ledger"))


def test_a_dry_run_changes_no_existing_table(bay):
    bay.put("a.csv", "id,v\n1,a\n")
    bay.load("upsert", conflict_fields="id")
    bay.put("b.csv", "id,v\n1,b\n2,b\n2,b\n")

    assert bay.load("upsert", dry_run=True).total("updated") == 1
    assert bay.rows() == [(1, "a")]
    assert bay.rows("count(*)", "loadbay_ledger") == [(1,)]


def test_with_no_procedure_the_staging_table_is_the_result(bay):
    options = {"destination_table": None, "staging": {"table": "Arrivals", "user_id_column": True}}
    table = "Arrivals"
    bay.put("a.csv", "id,v\n1,é\n")
    bay.put("b.csv", "id,v\n2,ü\n")
    bay.load("procedure", **options)
    assert bay.rows("id, MAID, OPTI_REJECTED", table) == [(1, None, 0), (2, None, 0)]

    bay.put("c.csv", "id,more\n3,x\n")
    assert counts(bay.load("procedure", dry_run=True, **options)) == (1, 1, 0)
    assert bay.rows("id", table) == [(1,), (2,)]

    assert statuses(bay.load("procedure", **options)) == {"a.csv": "skipped", "b.csv": "skipped", "c.csv": "loaded"}
    assert bay.rows("id, more", table) == [(3, "x")]


def test_a_staging_name_must_not_be_another_table(bay):
    bay.db.sql("CREATE TABLE mine (id integer)")
    bay.put("a.csv", "id\n1\n")

    with pytest.raises(OptionError, match="not a staging table"):
        bay.load("procedure", staging={"table": "mine"})
    assert bay.db.has_table("mine")


@pytest.mark.parametrize("keep", [False, True])
def test_flagged_rows_count_toward_the_limit(bay, keep):
    bay.db.sql("CREATE TABLE t (id integer)")
    bay.put("a.csv", "id\n1\n2\n3\n")
    sql = "INSERT INTO t SELECT id FROM stage; UPDATE stage SET OPTI_REJECTED = 1 WHERE id > 1; -- both; in one"
    limits = {"max_count": 1, "max_ratio": 0}

    assert bay.load("procedure", staging={"table": "stage", "sql": sql, "keep": keep}, rejects=limits).failed
    assert bay.reasons() == [(3, "procedure"), (4, "procedure")]
    assert bay.rows() == []
    assert not bay.db.has_table("stage")


@on("sqlite")
def test_staging_sql_cannot_commit(bay):
    with pytest.raises(OptionError, match="Remove its COMMIT"):
        bay.load("procedure", staging={"table": "stage", "sql": "DELETE FROM t; commit;"})


BODY = """BEGIN
    UPDATE TMP_IMPORT SET OPTI_REJECTED = '1', OPTI_REJECTED_REASON = concat('no such id ', id) WHERE id > 90;
    UPDATE TMP_IMPORT SET MAID = id + 100;
    INSERT INTO t SELECT MAID, name FROM TMP_IMPORT WHERE OPTI_REJECTED = 0;
    {}
END"""
STAGING = {"table": "TMP_IMPORT", "procedure": "Take_In", "user_id_column": True}


def create_procedure(db, ending=""):
    db.sql("CREATE TABLE t (id integer PRIMARY KEY, name varchar(9))")
    body = BODY.format(ending)
    db.sql(f"CREATE PROCEDURE Take_In() {body if db.name == 'mariadb' else f'LANGUAGE plpgsql AS $${body}$$'}")


@on("postgres", "mariadb", "odbc", "alchemy")
@pytest.mark.parametrize("more", [{}, {"batch_size": 2}, {"keep": True}])
def test_a_stored_procedure_flags_rows(bay, more):
    create_procedure(bay.db)
    bay.put("a.csv", "ID,Name\n1,a\n99,b\n2,c\n")
    bay.put("b.csv", "ID,Name\n3,d\n")

    assert counts(bay.load("procedure", staging=STAGING | more, dry_run=True)) == (4, 3, 1)
    assert bay.rows() == []
    assert counts(bay.load("procedure", staging=STAGING | more)) == (4, 3, 1)
    assert bay.rows() == [(101, "a"), (102, "c"), (103, "d")]
    assert bay.rejected() == b"ID,Name\n99,b\n"
    assert "no such id 99" in reasons_in(bay.rejects)[0]["message"]
    assert (bay.db.has_table("tmp_import") or bay.db.has_table("TMP_IMPORT")) == ("keep" in more)


@on("postgres", "mariadb", "odbc")
def test_a_procedure_that_fails_leaves_nothing_and_shows_no_value(bay):
    signal = "SELECT 1; SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'secret';"
    create_procedure(bay.db, signal if bay.db.name == "mariadb" else "RAISE 'secret';")
    bay.put("a.csv", "id,name\n1,a\n")
    result = bay.load("procedure", staging=STAGING)

    assert result.failed and "secret" not in result.summary()
    assert "secret" in str(reasons_in(bay.rejects))
    assert bay.rows() == []


@on("postgres", "mariadb")
def test_a_procedure_cannot_commit_half_a_load(bay):
    create_procedure(bay.db, "TRUNCATE TABLE TMP_IMPORT;" if bay.db.name == "mariadb" else "COMMIT;")
    bay.put("a.csv", "id,name\n1,a\n")

    with pytest.raises(OptionError, match="Remove its COMMIT"):
        bay.load("procedure", staging=STAGING)
    assert bay.rows() == bay.rows(table="loadbay_ledger") == []


def test_an_upsert_updates_a_row_that_has_children(bay):
    bay.db.sql("CREATE TABLE t (id integer PRIMARY KEY, u integer UNIQUE, v integer)")
    bay.db.sql("CREATE TABLE c (t integer, FOREIGN KEY (t) REFERENCES t (id))")
    bay.db.sql("INSERT INTO t VALUES (1, 1, 1)")
    bay.db.sql("INSERT INTO c VALUES (1)")
    bay.put("a.csv", "id,u,v\n1,1,2\n")
    bay.load("upsert")

    assert bay.rows() == [(1, 1, 2)]


@on("sqlite", "postgres", "mariadb", "odbc")
def test_replace_takes_rows_that_refer_to_each_other(bay):
    bay.db.sql("CREATE TABLE t (id integer PRIMARY KEY, boss integer, FOREIGN KEY (boss) REFERENCES t (id))")
    for last in (2, 3):
        bay.put("a.csv", f"id,boss\n1,\n{last},1\n")
        bay.load("replace")

    assert bay.rows() == [(1, None), (3, 1)]
