"""The orders' schema and table, and checks of a result against the expected totals."""

from decimal import Decimal
from pathlib import Path

import polars as pl

TYPES = {
    "order_id": "integer", "customer_id": "integer", "email": "text", "name": "text", "country": "text",
    "zip": "text", "quantity": "integer", "amount": "decimal(12,2)", "order_date": "date",
    "updated_at": "timestamp", "active": "boolean", "note": "text",
}  # fmt: skip
SCHEMA = [{"name": name, "type": type_} for name, type_ in TYPES.items()]
COLUMNS = (
    "order_id bigint, customer_id bigint, email text, name text, country varchar(2), zip text, quantity integer, "
    "amount numeric(12,2), order_date date, updated_at timestamp, active boolean, note text"
)
_KEYS = ("rows", "sum_amount", "sum_quantity", "country_na", "zip_leading_zero", "note_null")


def totals_sql(table: str) -> str:
    counted = ", ".join(
        f"count(CASE WHEN {test} THEN 1 END)" for test in ("country = 'NA'", "zip LIKE '0%'", "note IS NULL")
    )
    return f"SELECT count(*), sum(round(amount * 100)) / 100, sum(quantity), {counted} FROM {table}"


def check_totals(row: tuple[object, ...], expected: dict[str, int | str]) -> None:
    """`row` is the answer to `totals_sql`."""
    found = [round(Decimal(str(value)), 2) for value in row]
    assert found == [Decimal(expected[key]) for key in _KEYS], (found, expected)


def check_parquet(path: Path, expected: dict[str, int | str]) -> None:
    amount, zip_ = pl.col("amount").cast(pl.Decimal(38, 2)), pl.col("zip").cast(pl.String)
    counted = [(pl.col("country") == "NA").sum(), zip_.str.starts_with("0").sum(), pl.col("note").null_count()]
    check_totals(
        pl.scan_parquet(path).select(pl.len(), amount.sum(), pl.sum("quantity"), *counted).collect().row(0), expected
    )
