from datetime import UTC, date, datetime, time
from decimal import Decimal
from ipaddress import ip_address
from uuid import UUID

import pytest
from psycopg.types.multirange import Multirange
from psycopg.types.range import Range

from tests.support.column_values import check_values
from tests.support.loading import counts, reasons_in

pytestmark = pytest.mark.parametrize("db", ["postgres"], indirect=True)
ID = "123e4567-e89b-12d3-a456-426614174000"
NEW_YEAR = datetime(2024, 1, 1)
TYPES = """CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN small AS numeric(3,1) CHECK (VALUE < 5);
CREATE DOMAIN smaller AS small CHECK (VALUE < 3)"""
VALUES = [
    ("mood", "ok", "ok", ["OK"]),
    ("smaller", "2.5", Decimal("2.5"), ["4", "2.55"]),
    ("uuid", ID.upper(), UUID(ID), [ID[1:]]),
    ("jsonb", '"{""a"": 1}"', {"a": 1}, ["{", r'"""\u0000"""']),
    (
        "jsonb",
        '"{""a"": {""a"": 1}, ""b"": [{""a"": 2}, {""a"": "":""}]}"',
        {"a": {"a": 1}, "b": [{"a": 2}, {"a": ":"}]},
        ['"{""a"": {""b"": 1}, ""a"" : 2}"', r'"[1, {""a"": 1, ""\u0061"": 2}]"'],
    ),
    ("integer[]", '"{1,2}"', [1, 2], ["{1.5}", "1"]),
    ("numeric(4,1)[]", "{1.50}", [Decimal("1.5")], ["{1.55}"]),
    ("varchar(2)[]", "{ab}", ["ab"], ["{abc}", '"{""ab ""}"']),
    ("timestamp(0)[]", "{2024-01-01}", [datetime(2024, 1, 1)], ["{2024-01-01T00:00:00.6}"]),
    ("timestamp[]", '"{NULL,2024-01-01 00:00}"', [None, NEW_YEAR], ["{2024-01-01 10:00+05}"]),
    ("date[]", "[2:2]={2024-01-01}", [NEW_YEAR.date()], ["{2024-01-01 10:00}", "{01/02/2024}", "{today}"]),
    ("timetz(0)", "12:00Z", time(12, tzinfo=UTC), ["12:00", "12:00:00.6Z", "2024-01-01 12:00Z", "12:00 EST"]),
    ("real[]", "{0.1}", [0.1], ["{16777217}"]),
    ("daterange", '"[2024-01-01,)"', Range(date(2024, 1, 1), None), ['"[01/02/2024,03/04/2024)"']),
    ("tstzrange", '"[""2024-01-01 05:00+05"",)"', Range(NEW_YEAR.replace(tzinfo=UTC)), ['"[2024-01-01 10:00,)"']),
    ("tsmultirange", "{empty}", Multirange(), ['"{[2024-01-01 10:00Z,)}"']),
    ("smaller[]", "{2.5}", "{2.5}", ["{2.55}"]),
    ("money", "1.25", "$1.25", ["1.255"]),
    ("inet", "10.0.0.1", ip_address("10.0.0.1"), ["10.0.0.256"]),
    ("text", "a", "a", ["a\0b"]),
    ("timestamp(0)", "2024-01-01 00:00:01", datetime(2024, 1, 1, 0, 0, 1), ["2024-01-01 00:00:00.6"]),
    ("real", "0.1", 0.1, ["16777217", "1e39"]),
    ("numeric(3,-2)", "1200", 1200, ["1250"]),
    ("bit(2)", "10", "10", ["101"]),
]


@pytest.mark.parametrize("mode", ["append", "upsert"])
def test_a_value_arrives_exactly_or_not_at_all(bay, mode):
    bay.db.sql(TYPES)
    check_values(bay, mode, VALUES)


@pytest.mark.parametrize("mode", ["append", "upsert"])
def test_identity_and_generated_columns(bay, mode):
    bay.db.sql(
        "CREATE TABLE t (id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n integer, "
        "twice integer GENERATED ALWAYS AS (n * 2) STORED); INSERT INTO t (n) VALUES (1)"
    )
    bay.put("a.csv", "id,n\n7,2\n")
    bay.load(mode)

    assert bay.rows() == [(1, 1, 2), (7, 2, 4)]


def test_an_exclusion_constraint_keeps_the_first_row(bay):
    bay.db.sql("CREATE TABLE t (id integer, during int4range, CONSTRAINT apart EXCLUDE USING gist (during WITH &&))")
    bay.put("a.csv", 'id,during\n1,"[1,5)"\n2,"[4,6)"\n3,"[5,7)"\n')
    bay.load()

    assert bay.rows("id") == [(1,), (3,)]
    assert "apart" in reasons_in(bay.rejects)[0]["message"]


def test_a_range_may_end_at_infinity(bay):
    bay.db.sql("CREATE TABLE t (id integer, valid daterange)")
    bay.put("a.csv", 'id,valid\n1,"[2024-01-01,infinity)"\n')
    bay.load()

    assert bay.rows("valid::text") == [("[2024-01-01,infinity)",)]


def test_partitions_and_their_triggers(bay):
    bay.db.sql("""
        CREATE TABLE t (id integer PRIMARY KEY, n integer CHECK (n > 0)) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
        CREATE FUNCTION mend() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.n = abs(NEW.n); RETURN NEW; END';
        CREATE TRIGGER mend BEFORE INSERT ON low FOR EACH ROW EXECUTE FUNCTION mend()""")
    bay.put("a.csv", "id,n\n1,-1\n10,1\n")

    assert counts(bay.load("upsert")) == (2, 1, 1)
    assert bay.rows() == [(1, 1)]


def add_trigger(db, action):
    db.sql(f"""
        CREATE TABLE t (v text);
        CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS
            $$BEGIN IF NEW.v = 'secret' THEN {action}; END IF; RETURN NEW; END$$;
        CREATE TRIGGER f BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()""")


def test_a_trigger_may_refuse_a_row(bay):
    add_trigger(bay.db, "RAISE 'not %', NEW.v")
    bay.put("a.csv", "v\na\nsecret\n")

    assert "secret" not in bay.load().summary()
    assert (bay.rows(), bay.reasons()) == ([("a",)], [(3, "refused")])


def test_a_trigger_that_swallows_a_row_fails_the_file(bay):
    add_trigger(bay.db, "RETURN NULL")
    bay.put("a.csv", "v\na\nsecret\n")

    assert "trigger" in bay.load().files[0].message
    assert bay.rows() == []


def test_mixed_case_and_qualified_names_are_one_table_to_the_ledger(bay):
    bay.db.sql('CREATE SCHEMA "Crm"; CREATE TABLE "Crm"."People" (id integer); CREATE TABLE plain (id integer)')
    bay.put("a.csv", "ID\n1\n")
    for name in ("Crm.People", '"Crm"."People"', "PLAIN", "public.plain"):
        bay.load(destination_table=name)

    assert bay.rows(table='"Crm"."People"') == bay.rows(table="plain") == [(1,)]


def test_parents_that_a_policy_hides_still_count(bay):
    role = f"loader_{bay.db.url[-12:]}"
    bay.db.sql(f"""
        CREATE TABLE p (id integer PRIMARY KEY); INSERT INTO p VALUES (1); ALTER TABLE p ENABLE ROW LEVEL SECURITY;
        CREATE TABLE t (p integer REFERENCES p); CREATE ROLE {role} LOGIN;
        GRANT ALL ON p, t TO {role}; GRANT CREATE ON SCHEMA public TO {role}""")
    bay.put("a.csv", "p\n1\n2\n")

    assert counts(bay.load(destination_conn_id=bay.db.url.replace("//postgres@", f"//{role}@"))) == (2, 1, 1)


def test_the_settings_of_the_server_change_no_value(bay):
    name = bay.db.url.rpartition("/")[2]
    bay.db.sql(f"""CREATE TABLE t (i interval, a text[]);
        ALTER DATABASE {name} SET IntervalStyle = sql_standard; ALTER DATABASE {name} SET array_nulls = off""")
    bay.put("a.csv", "i,a\n-1 2:00:00,{NULL}\n")
    bay.load()

    assert bay.rows("extract(epoch FROM i), a[1]") == [(-22 * 3600, None)]
