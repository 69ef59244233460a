"""Settles the rows of one upsert that share a key."""

import polars as pl

from loadbay.destinations.stage import NUMBER, Stage


def find_duplicates(stage: Stage) -> tuple[list[int], list[tuple[int, int]]]:
    """The numbers of the rows that another stands for; and those in conflict, each with its key's first number."""
    rows = _repeated(stage)
    if rows.is_empty():
        return [], []
    assert stage.upsert
    newest = rows.filter(pl.col("age") == 1)
    number, policy = pl.col("number"), stage.upsert.on_duplicate
    if policy == "reject":
        conflicts = newest.filter(pl.col("variant").n_unique().over("key") > 1)
        newest = newest.filter(~number.is_in(conflicts["number"].implode()))
    else:
        conflicts = newest.clear()
    kept = newest.filter(number == (number.max() if policy == "last" else number.min()).over("key"))
    superseded = rows.filter(~number.is_in(pl.concat([kept["number"], conflicts["number"]]).implode()))
    return superseded["number"].to_list(), conflicts.select("number", first=number.min().over("key")).rows()


def _repeated(stage: Stage) -> pl.DataFrame:
    """Each row whose key repeats, with a number for its key, its version's rank and its values."""
    db, upsert, rows = stage.db, stage.upsert, stage.rows
    assert upsert
    keys, number = db.quoted(upsert.keys), db.quote(NUMBER)
    # The keys go to a table of their own, since MySQL cannot name a temporary table twice in one query.
    repeats = db.create_temporary([rows.column(key) for key in upsert.keys])
    found = []
    if db.insert(repeats, upsert.keys, f"SELECT {keys} FROM {rows.sql} GROUP BY {keys} HAVING count(*) > 1"):
        db.analyze(repeats)
        values = ", ".join(db.comparable(rows.column(name), db.quote(name)) for name in stage.compared) or keys
        version = db.magnitude(rows.column(upsert.version), db.quote(upsert.version)) if upsert.version else None
        same_key = " AND ".join(f"s.{db.quote(key)} = r.{db.quote(key)}" for key in upsert.keys)
        repeated = f"SELECT s.* FROM {rows.sql} s JOIN {repeats.sql} r ON {same_key}"
        age = f"rank() OVER (PARTITION BY {keys} ORDER BY {version} DESC)" if version else "1"
        variant = f"dense_rank() OVER (PARTITION BY {keys} ORDER BY {values})"
        found = db.query(f"SELECT {number}, dense_rank() OVER (ORDER BY {keys}), {age}, {variant} FROM ({repeated}) d")
    db.drop(repeats)
    schema = dict.fromkeys(["number", "key", "age", "variant"], pl.Int64)
    return pl.DataFrame([tuple(map(int, row)) for row in found], schema=schema, orient="row")
