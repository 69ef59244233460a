"""Names and values that look like code are only data."""

import csv
import io
import json
import os

import pyarrow as pa
import pyarrow.parquet as parquet
import pytest
import xlsxwriter

from loadbay import ReadFilesOperator
from tests.support.loading import counts, reasons_in, statuses, write
from tests.support.sources import rows, run

CODE = [
    "x'); DROP TABLE t; --", 'a"b`c]', "%s %(a)s :a ? $1 \\N", "{{ 7 * 7 }}{% raw %}{0}", "<img src=x onerror=f()>",
    "../../up", "$(touch made) `touch made` | &", "=1+1", "@SUM(A1)", "*", "^a.*$",
]  # fmt: skip
NAMES = [f"{text.replace('/', chr(92)).lstrip('.')}.csv" for text in CODE] + ["-rf.csv", "a\nb.csv", "%41#?.csv"]


def as_csv(*records):
    text = io.StringIO()
    csv.writer(text).writerows(records)
    return text.getvalue()


def test_values_arrive_as_sent(bay):
    bay.put("a.csv", as_csv(["id", "v"], *enumerate(CODE)))
    bay.load()

    assert bay.rows() == list(enumerate(CODE))


def test_header_names_become_columns(bay):
    bay.put("a.csv", as_csv(CODE, range(len(CODE)), ["short"]))
    result = bay.load(file_format={"kind": "csv", "delimiter": ","})

    assert counts(result) == (2, 1, 1), result.summary()
    assert bay.rows() == [tuple(range(len(CODE)))]


@pytest.mark.parametrize("kind", ["jsonl", "parquet", "xlsx"])
def test_names_and_values_in_other_formats(sqlite_bay, kind):

    row, path = dict(zip(CODE, reversed(CODE), strict=True)), sqlite_bay.inbox / f"a.{kind}"
    if kind == "xlsx":
        with xlsxwriter.Workbook(path, {"strings_to_formulas": False}) as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, row)
            sheet.write_row(1, 0, row.values())
    elif kind == "parquet":
        parquet.write_table(pa.Table.from_pylist([row]), path)
    else:
        path.write_text(json.dumps(row))
    result = sqlite_bay.load()

    assert counts(result) == (1, 1, 0), result.summary()
    assert sqlite_bay.rows() == [tuple(row.values())]
    # A JSON key that would climb out of its record is quoted.
    names = [f'"{name}"' if kind == "jsonl" and name.startswith("../") else name for name in CODE]
    assert sqlite_bay.db.sql("SELECT name FROM pragma_table_info('t')") == [(name,) for name in names]


def test_rejects_keep_their_bytes_and_their_reasons_hold_no_formula(sqlite_bay):
    bay = sqlite_bay
    bay.db.sql('CREATE TABLE t ("=n" integer, v text)')
    header, bad = as_csv(["=n", "v"]), as_csv(*([text, "v"] for text in CODE))
    bay.put("a.csv", header + bad + "1,v\r\n")
    bay.load(rejects={"max_count": 99})

    reasons = reasons_in(bay.rejects)
    assert bay.rejected().decode() == header + bad
    assert [reason["value"].removeprefix("'") for reason in reasons] == CODE
    assert not [cell for reason in reasons for cell in reason.values() if cell.startswith(tuple("=+-@"))]


def test_file_names_reach_the_table_the_ledger_and_the_archive(sqlite_bay, monkeypatch):
    bay = sqlite_bay
    monkeypatch.chdir(bay.folder)
    for n, name in enumerate(NAMES):
        bay.put(name, f"id,v\n{n},a\nshort\n")
    result = bay.load(extra_columns={"file": "{file_name}"}, archive={"completed": str(bay.folder / "done")})

    assert statuses(result) == dict.fromkeys(NAMES, "loaded")
    assert bay.rows("id, file") == list(enumerate(NAMES))
    assert bay.rows("path", "loadbay_ledger") == [(name,) for name in sorted(NAMES)]
    assert sorted(path.name for path in (bay.folder / "done").iterdir()) == sorted(NAMES)
    assert len(list(bay.rejects.iterdir())) == 2 * len(NAMES)
    assert not (bay.folder / "made").exists()


def test_file_names_that_are_not_utf8_stay_apart_and_load_once(sqlite_bay):
    bay = sqlite_bay
    for name, content in {b"caf\xe8.csv": "id\n1\n2,x\n", b"caf\xe9.csv": "id\n3\n", b"\xff.csv": ""}.items():
        bay.put(os.fsdecode(name), content)
    result = bay.load(extra_columns={"file": "{file_name}"})

    assert statuses(result) == {"caf\\xe8.csv": "loaded", "caf\\xe9.csv": "loaded", "\\xff.csv": "failed"}
    assert json.dumps(result.as_dict(), ensure_ascii=False).encode()
    assert counts(bay.load(archive={"completed": str(bay.folder / "done")})) == (0, 0, 0)
    assert bay.rows() == [(1, "caf\\xe8.csv"), (3, "caf\\xe9.csv")]
    assert len(list((bay.folder / "done").iterdir())) == 2


def test_such_a_file_can_be_listed(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW__LOADBAY__WORK_DIR", str(tmp_path / "work"))
    write(tmp_path / "in" / os.fsdecode(b"caf\xe9.csv"), "a")

    assert rows(run(ReadFilesOperator, path=str(tmp_path / "in"), settle_seconds=0))[0][0] == "caf\\xe9.csv"


def test_nul_is_loaded_or_rejected(bay):
    bay.put("a.csv", b"id,v\n1,a\n2,b\0c\n")
    bay.load()

    assert (bay.rows(), bay.reasons()) in [([(1, "a"), (2, "b\0c")], []), ([(1, "a")], [(3, "conversion")])]


def test_nul_in_a_name_gets_a_message(sqlite_bay):
    bay = sqlite_bay
    bay.put("a.jsonl", '{"a\\u0000b": 1}\n')
    bay.put("b.jsonl", '{"id": 2}\n')

    assert statuses(bay.load()) == {"a.jsonl": "failed", "b.jsonl": "loaded"}


@pytest.mark.parametrize("key", ["*", "^a.*$", CODE[0], CODE[2]])
def test_such_a_name_can_be_the_key_of_an_upsert(bay, key):
    for name, records in (("a.csv", [[1, "old"], [2, "x"], [2, "y"]]), ("b.csv", [[1, "new"], [None, "no key"]])):
        bay.put(name, as_csv([key, "about"], *records))
    result = bay.load("upsert", conflict_fields=[key], file_format={"kind": "csv", "delimiter": ","})

    assert counts(result) == (5, 2, 3), result.summary()
    assert bay.rows() == [(1, "new")]
