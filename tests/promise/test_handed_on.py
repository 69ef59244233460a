"""What goes through a reader's output loads as the file itself does, and typed files keep their values."""

import io

import pyarrow as pa
import pyarrow.parquet as parquet
import pytest
import xlsxwriter
from airflow.sdk.exceptions import AirflowFailException

import loadbay
from tests.support.airflow import execute
from tests.support.loading import TOLERANT, reasons_in


def parquet_of(**columns):
    parquet.write_table(pa.table(columns), content := io.BytesIO())
    return content.getvalue()


def workbook_of(*cells):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        book.add_worksheet().write_column(0, 0, ["v", *cells])
    return content.getvalue()


@pytest.fixture(autouse=True)
def work_dir(monkeypatch, tmp_path):
    monkeypatch.setenv("AIRFLOW__LOADBAY__WORK_DIR", str(tmp_path / "work"))


def reader(kind, path, **options):
    operator = getattr(loadbay, f"{kind}ReaderOperator")
    return execute(operator(task_id="read", path=str(path), settle_seconds=0, **options))


CASES = {
    "thousands": ("Csv", "v\n1.234\n2.500\n", {"thousands": "."}, "DECIMAL_TEXT", ["1234", "2500"]),
    "into a new table": ("Csv", "v\n1.234\n", {"thousands": "."}, None, [1234]),
    "decimal comma": ("Csv", "v;w\n1.234;a\n2,5;b\n", {"decimal": ","}, "DECIMAL_TEXT", ["2.5"]),
    "declared as text": (
        "Csv", "v\n1.234\n", {"thousands": ".", "schema": [{"name": "v", "type": "text"}]}, "integer", [1234],
    ),
    "declared as a number": (
        "Csv", "v;w\n1,234;a\n", {"decimal": ",", "schema": [{"name": "v", "type": "decimal"}]}, "real", [1.234],
    ),
    "no marks": ("Csv", "v\n2.000\n3\n", {}, "integer", [3]),
    "date format": ("Csv", "v\n20240102\n", {"date_format": "%Y%d%m"}, "date", ["2024-02-01"]),
    "booleans": ("Csv", "v\n1\n", {"true_values": "2", "false_values": "1"}, "boolean", [0]),
    "numbers beside strings": ("Json", '[{"v":1.234},{"v":"1.234"}]', {"thousands": "."}, "real", [1.234, 1234]),
    "strings into JSON": ("Json", '[{"v":"1"},{"v":"x"},{"v":2}]', {}, "JSON_TEXT", ['"1"', '"x"', "2"]),
    "cells beside text": ("Excel", workbook_of(1.5, "2,5"), {"decimal": ","}, "real", [1.5, 2.5]),
    "text that looks typed": ("Parquet", parquet_of(v=["1.10", "1.1"]), {}, None, ["1.1", "1.10"]),
    "text stored as bytes": ("Parquet", parquet_of(v=["é".encode(), b"\xff"]), {}, "text", ["é"]),
    "a large whole float": ("Parquet", parquet_of(v=pa.array([123456792.0], "f4")), {}, "integer", [123456792]),
    "a list with NaN": ("Parquet", parquet_of(v=[[1.5, float("nan")], [2.5]]), {}, None, ['[1.5,"NaN"]', "[2.5]"]),
    "the year 0": (
        "Csv", "v\n0001-01-01T00:00+05:00\n2000-01-01 00:00\n", {"timezone": "UTC"}, "timestamp",
        ["2000-01-01 00:00:00"],
    ),
}  # fmt: skip


@pytest.mark.parametrize("way", ["directly", "through a reader"])
@pytest.mark.parametrize("case", CASES)
def test_both_ways_give_the_same_values(sqlite_bay, case, way):
    bay, (kind, content, options, column, expected) = sqlite_bay, CASES[case]
    path = bay.put("a", content)
    if column:
        bay.db.sql(f"CREATE TABLE t (v {column})")

    if way == "directly":
        file_format = {"kind": kind.lower()} | options
        result = bay.load(schema=file_format.pop("schema", None), file_format=file_format, rejects=TOLERANT)
    else:
        result = bay.load(records=reader(kind, path, **options), rejects=TOLERANT)

    assert [value for (value,) in bay.rows("v")] == expected
    assert len(reasons_in(bay.rejects)) == result.total("read") - len(expected)


def test_a_flat_file_and_a_lookup_read_text_as_its_source_spelled_it(sqlite_bay):
    bay, spelling = sqlite_bay, {"thousands": ".", "date_format": "%m/%d/%Y"}
    records = reader("Csv", bay.put("a", "v;day\n1.234;01/02/2024\n"), **spelling)
    bay.db.sql("CREATE TABLE t (v integer, rate real); CREATE TABLE rates (rate DECIMAL_TEXT)")
    bay.db.sql("INSERT INTO rates VALUES ('2.125')")
    schema = [{"name": "v", "type": "integer"}, {"name": "day", "type": "date", "format": "%d/%m/%Y"}]
    out, sql = bay.folder / "out.csv", "SELECT rate FROM rates WHERE :v <> ''"

    execute(loadbay.FlatFileOutputOperator(task_id="write", records=records, path=str(out), schema=schema))
    bay.load(records=execute(loadbay.SqlLookupOperator(task_id="look", records=records, conn_id=bay.db.url, sql=sql)))

    assert out.read_text() == "v,day\n1234,02/01/2024\n"
    assert bay.rows() == [(1234, 2.125)]


def test_a_reader_refuses_a_format_that_it_would_lose(sqlite_bay):
    with pytest.raises(AirflowFailException, match="without a type"):
        reader("Csv", sqlite_bay.put("a", "v\n20240102\n"), schema=[{"name": "v", "format": "%Y%d%m"}])


def test_a_new_table_keeps_text_that_only_looks_typed(sqlite_bay):
    values = {"list": "100,200,300", "country": "NO", "version": "2024.1.2", "padded": " 12", "length": "5'100"}
    sqlite_bay.put("a.csv", ",".join(values) + "\n" + ",".join(f'"{value}"' for value in values.values()))

    sqlite_bay.load()

    assert sqlite_bay.rows() == [tuple(values.values())]
