import hashlib
import os
from datetime import UTC, datetime

import pytest
from airflow.sdk.exceptions import AirflowSkipException

from loadbay import OptionError, ReadFilesOperator, to_arrow
from loadbay.read.intake import Intake
from tests.support.loading import counts, read, reasons_in, write
from tests.support.sources import run
from tests.support.workbooks import dbf, fpt


@pytest.fixture
def folder(tmp_path):
    for name, content in {"a.txt": "héllo", "empty": "", "2024/b.tar.gz": b"\0\xff", "2025/c.txt": "c"}.items():
        os.utime(write(tmp_path / "files" / name, content), (1_000_000_000, 1_700_000_000))
    return tmp_path / "files"


def files(path, *columns, **options):
    table = to_arrow(run(ReadFilesOperator, path=str(path), settle_seconds=0, **options))
    return [tuple(row[name] for name in columns) if columns else row for row in table.to_pylist()]


def test_a_row_describes_each_file(folder):
    (row,) = files(folder, recursive=True, file_pattern="*.gz")
    row.pop("created")  # Only some systems know it.

    assert row == {
        "name": "b.tar.gz",
        "relative_path": "2024/b.tar.gz",
        "absolute_path": f"{folder}/2024/b.tar.gz",
        "uri": f"file://{folder}/2024/b.tar.gz",
        "extension": ".gz",
        "size": 2,
        "modified": datetime.fromtimestamp(1_700_000_000, UTC),
        "accessed": datetime.fromtimestamp(1_000_000_000, UTC),
        "md5": hashlib.md5(b"\0\xff").hexdigest(),
    }


def test_recursion_glob_and_regular_expression(folder):
    assert files(folder, "name", "content", content=True) == [("a.txt", "héllo".encode()), ("empty", b"")]
    assert files(folder, "name", recursive=True, file_pattern="*.txt", path_regex=r"^\d+/") == [("c.txt",)]
    with pytest.raises(AirflowSkipException):
        files(folder, path_regex="pdf$")


def test_a_byte_range_does_not_fetch_the_file(folder, monkeypatch):
    assert files(folder / "a.txt", "content", content=True, offset=3, md5=True) == [(b"llo",)]
    monkeypatch.delattr(Intake, "download")

    assert files(folder, "content", "md5", content=True, offset=1, length=2) == [("é".encode(), None), (b"", None)]


def test_content_that_is_too_large_or_not_text_is_a_reject(folder, tmp_path):
    options = {"content": True, "encoding": "utf-8", "limits": {"record_size": 5}, "recursive": True}

    assert files(folder, "content", rejects={"path": str(tmp_path / "bad")}, **options) == [("c",), ("",)]
    assert [(r["value"], r["code"]) for r in reasons_in(tmp_path / "bad")] == [
        ("2024/b.tar.gz", "encoding"),
        ("a.txt", "truncation"),
    ]


def test_the_rows_load(folder, sqlite_bay):
    output = run(ReadFilesOperator, path=str(folder), settle_seconds=0, content=True, schema=["name", "content"])

    assert counts(sqlite_bay.load(records=output)) == (2, 2, 0)
    assert sqlite_bay.rows() == [("a.txt", "héllo".encode()), ("empty", b"")]


def test_files_and_memos_on_a_server(sftp_server, connect, tmp_path):
    connect("partner", sftp_server.connection)
    table = write(sftp_server.root / "t.dbf", dbf([("NOTE", "M", 10, 0)], [[b"1"]], version=0xF5))
    write(sftp_server.root / "t.FPT", fpt(b"far away"))
    options = {"source_conn_id": "partner", "content": True, "offset": 520, "length": 3}

    assert files(sftp_server.root, "absolute_path", "content", **options) == [
        (str(table), b""),
        (f"{sftp_server.root}/t.FPT", b"far"),
    ]
    assert read(table, tmp_path, source_conn_id="partner", rejects=None).values == [("far away",)]


def test_options_of_parsing_are_not_taken():
    with pytest.raises((TypeError, OptionError), match="file_format"):
        ReadFilesOperator(task_id="read", path="/data", file_format="csv")
