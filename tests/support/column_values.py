from tests.support.loading import counts


def check_values(bay, mode, cases, key="integer PRIMARY KEY"):
    """Each case is a column type, a value that fits, what the table then holds, and values that must be rejects."""
    for at, (native, good, held, bad) in enumerate(cases):
        bay.db.sql(f"CREATE TABLE t{at} (id {key}, v {native})")
        if mode == "upsert":
            bay.db.sql(f"INSERT INTO t{at} VALUES (1, NULL); UPDATE t{at} SET id = 0")
        bay.put("a.csv", "id,v\n" + "".join(f"{n},{value}\n" for n, value in enumerate([good, *bad])))

        assert counts(bay.load(mode, destination_table=f"t{at}")) == (len(bad) + 1, 1, len(bad)), native
        assert bay.rows(table=f"t{at}") == [(0, held)], native
