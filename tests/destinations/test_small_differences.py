"""What a database takes for equal, though it is not the same."""

import pytest

from loadbay import OptionError

CASELESS = {
    "sqlite": "text COLLATE NOCASE",
    "mariadb": "varchar(9) COLLATE utf8mb4_general_ci",
    "duckdb": "varchar COLLATE NOCASE",
}


@pytest.mark.parametrize("db", CASELESS, indirect=True)
def test_a_key_takes_the_case_that_was_sent(bay):
    bay.db.sql(f"CREATE TABLE t (k {CASELESS[bay.db.name]} PRIMARY KEY, v integer)")
    bay.db.sql("INSERT INTO t VALUES ('a', 1), ('b', 1), ('c', 1), ('d', 1)")
    bay.put("a.csv", "k,v\nA,1\nB,2\nc,2\nd,1\n")
    result = bay.load("upsert")

    assert (result.total("updated"), result.total("unchanged")) == (3, 1)
    assert bay.rows() == [("A", 1), ("B", 2), ("c", 2), ("d", 1)]


@pytest.mark.parametrize("db", ["postgres", "duckdb"], indirect=True)
def test_the_sign_of_zero_is_a_change(bay):
    bay.db.sql("CREATE TABLE t (k integer PRIMARY KEY, a float8, b real)")
    for name, rows in (("a.csv", "1,-0.0,1\n2,1,0\n3,NaN,\n"), ("b.csv", "1,0,1\n2,1,-0.0\n3,NaN,\n")):
        bay.put(name, f"k,a,b\n{rows}")
        result = bay.load("upsert")

    assert result.total("updated") == 2
    assert repr(bay.rows()) == "[(1, 0.0, 1.0), (2, 1.0, -0.0), (3, nan, None)]"


@pytest.mark.parametrize("db", CASELESS, indirect=True)
def test_names_that_differ_only_in_case_are_explained(bay):
    bay.put("a.json", '[{"name": "a", "Name": "b"}]')

    with pytest.raises(OptionError, match="cannot tell the columns 'name' and 'Name' apart"):
        bay.load()
