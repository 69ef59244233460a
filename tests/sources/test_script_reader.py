from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from airflow.sdk.exceptions import AirflowFailException

from loadbay import ScriptReaderOperator, to_arrow, to_pandas
from tests.support.loading import reasons_in
from tests.support.sources import rows, run, types

DATA = {"n": [2**53 + 1, None], "zip": ["0071", ""], "amount": [Decimal("0.10"), None], "day": [date(1887, 6, 9), None]}


def read(function, **options):
    return run(ScriptReaderOperator, python_callable=function, **options)


@pytest.mark.parametrize(
    "make", [pa.table, pa.record_batch, pl.DataFrame, pl.LazyFrame, lambda data: pa.table(data).to_reader()]
)
def test_there_and_back(make):
    output = read(lambda: make(DATA))
    assert to_arrow(output["uri"]).to_pydict() == DATA
    assert to_arrow(read(lambda: to_pandas(output))).to_pydict() == DATA


def test_yielded_tables_may_differ_and_the_function_runs_once():
    calls = []

    def pages(first, run_id):
        calls.append(run_id)
        yield pd.DataFrame({"n": [first], "note": [None]})
        yield pl.DataFrame({"late": [True], "n": [1.5], "note": ["x"]})

    assert rows(read(pages, op_args=[1])) == [(1.0, None, None), (1.5, "x", True)]
    assert read(pages, op_kwargs={"first": 1}, schema="infer")["rows"] == 2
    assert calls == ["run", "run"]


def test_pandas_loses_nothing(tmp_path):
    table = pd.DataFrame({
        "key": ["a", "b", "c"], 0: [np.int64(1), "x", None], "big": [10**30, 1, 2],
        "deep": [{"a": 1}, {"b": [2]}, None],
        "at": pd.to_datetime(["2024-01-01 01:00:00.0+01:00", None, "2024-01-01 00:00:00.000000001+01:00"]),
    }).set_index("key")  # fmt: skip
    output = read(lambda: table, rejects={"path": str(tmp_path)})
    assert rows(output) == [
        ("a", "1", 10**30, '{"a":1}', datetime(2024, 1, 1, tzinfo=UTC)),
        ("b", "x", 1, '{"b":[2]}', None),
    ]
    assert [(row["line"], row["column"]) for row in reasons_in(tmp_path)] == [("3", "at")]


def test_a_new_table_keeps_the_types_and_the_zone(postgres_bay):
    postgres_bay.load(records=read(lambda: pl.DataFrame({"zip": ["12345"]})))
    postgres_bay.load(records=read(lambda: pl.DataFrame({"zip": ["0071"]}), run_id="next"))
    assert postgres_bay.rows() == [("0071",), ("12345",)]
    postgres_bay.db.sql("CREATE TABLE u (at timestamp)")
    output = read(lambda: pl.DataFrame({"at": [datetime(2024, 1, 1, tzinfo=UTC)]}), timezone="Europe/Berlin")
    postgres_bay.load(records=output, destination_table="u")
    assert postgres_bay.rows(table="u") == [(datetime(2024, 1, 1, 1),)]


def test_no_rows():
    assert types(read(lambda: pl.DataFrame(schema={"n": pl.Int64}))) == {"n": "integer"}
    assert to_pandas(read(lambda: iter([]))).empty


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (None, "gave a NoneType"),
        ([{"a": 1}], "gave a dict"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "two columns named 'a'"),
        (pd.DataFrame({"a": [object()]}), "'a' holds a object"),
    ],
)
def test_other_results_are_refused(result, message):
    with pytest.raises(AirflowFailException, match=message):
        read(lambda: result)


@pytest.mark.parametrize("make", [pa.table, pl.DataFrame])
@pytest.mark.parametrize("type_", [pa.timestamp("us"), pa.timestamp("ms", "UTC"), pa.date32()])
def test_infinity_is_a_reject(make, type_, tmp_path):
    table = pa.table({"at": pa.array([0, 2 ** (type_.bit_width - 1) - 1], type_)})
    output = read(lambda: make(table), rejects={"path": str(tmp_path)})
    assert [at.year for (at,) in rows(output)] == [1970]
    assert [(row["line"], row["code"]) for row in reasons_in(tmp_path)] == [("2", "conversion")]


def test_the_end_of_a_day_is_no_null(tmp_path):
    output = read(
        lambda: pa.table({"at": pa.array([0, 86_400 * 10**6], pa.time64("us"))}), rejects={"path": str(tmp_path)}
    )
    assert (output["rows"], output["rejected"]) == (1, 1)


@pytest.mark.parametrize("make", [pa.table, pl.DataFrame])
def test_maps_and_what_lies_in_lists(make):
    tags = pa.array([[("a", 1)], None], pa.map_(pa.string(), pa.int64()))
    days = pa.array([[0], [2**31 - 1]], pa.list_(pa.date32()))
    assert rows(read(lambda: make({"tags": tags, "days": days}))) == [
        ('[{"key":"a","value":1}]', '["1970-01-01"]'),
        (None, '["2147483647 days from 1970"]'),
    ]
