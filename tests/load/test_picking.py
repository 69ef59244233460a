"""Which files are taken, and what happens to them afterwards."""

import gzip
import hashlib
import os
import threading
import time

import pytest

from loadbay import OptionError
from tests.support.loading import statuses

CONTENT = b"id\n1\n"
MD5 = hashlib.md5(CONTENT).hexdigest()


@pytest.fixture
def bay(sqlite_bay):
    return sqlite_bay


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_patterns_extensions_and_subfolders(bay):
    for at, name in enumerate(
        ["b_20240102.csv", "sub/c_20240101.CSV", "d_20241301.csv", "e_20240101.txt", ".f_20240101.csv"]
    ):
        bay.put(name, f"id\n{at}\n")
    options = {"file_pattern": "?_{date:%Y%m%d}.*", "extensions": "csv", "dry_run": True}

    assert list(statuses(bay.load(**options))) == ["b_20240102.csv"]
    assert list(statuses(bay.load(recursive=True, **options))) == ["sub/c_20240101.CSV", "b_20240102.csv"]


def test_a_list_loads_as_given(bay):
    paths = [str(bay.put(f"{name}.csv", f"id,v\n1,{name}\n")) for name in "ba"]
    bay.load("upsert", path=paths, conflict_fields="id")

    assert bay.rows() == [(1, "a")]


def test_a_file_waits_for_a_trigger_that_is_no_older(bay):
    options = {"trigger_file": "{stem}.ok", "archive": {"completed": str(bay.inbox / "done")}, "recursive": True}
    bay.put("a.csv", "id\n1")
    assert "1 file: 1 has no .ok" in bay.load(**options).summary()
    os.utime(bay.put("a.ok", ""), (1, 1))
    assert "newer than its .ok" in bay.load(**options).summary()
    assert not bay.db.has_table("loadbay_ledger")

    bay.put("a.csv", "id\n12\n")
    bay.put("a.ok", "")
    bay.load(**options)
    assert not bay.load(**options).files
    assert (bay.rows(), names(bay.inbox)) == ([(12,)], ["done/a.csv", "done/a.ok"])


def test_a_shared_trigger_stays_until_its_last_file_has_gone(bay):
    options = {"trigger_file": "all.done", "archive": {"delete": True}}
    for name, content in (("a.csv", CONTENT), ("b.csv", "other\n1\n"), ("all.done", "")):
        bay.put(name, content)
    bay.load(**options)

    assert names(bay.inbox) == ["all.done", "b.csv"]


def test_without_a_trigger_unfinished_files_wait(bay):
    growing, stop = bay.put("a.csv", CONTENT), threading.Event()
    bay.put("b.csv.part", CONTENT)
    bay.put("c.csv", "id\n3\n")

    def append():
        while not stop.wait(0.01):
            with growing.open("ab") as file:
                file.write(b"2\n")

    writer = threading.Thread(target=append)
    writer.start()
    result = bay.load(settle_seconds=1)
    stop.set()
    writer.join()

    assert statuses(result) == {"a.csv": "waiting", "b.csv.part": "waiting", "c.csv": "loaded"}


@pytest.mark.parametrize("checksum_of", ["received", "plaintext"])
def test_a_checksum_in_the_name(bay, checksum_of):
    packed = gzip.compress(CONTENT)
    sums = {"plaintext": MD5.upper(), "received": hashlib.md5(packed).hexdigest()}
    for kind, checksum in sums.items():
        bay.put(f"{kind}_{checksum}.csv.gz", packed)
    result = bay.load(file_pattern="*_{md5}.csv.gz", checksum_of=checksum_of)

    assert [file.name.split("_")[0] for file in result.having("loaded")] == [checksum_of]
    assert "MD5 checksum does not match" in result.having("failed")[0].message


@pytest.mark.parametrize(
    ("side", "status"),
    [
        (MD5, "loaded"),
        (f"{'0' * 32}  b.csv\n{MD5} *a.csv\n", "loaded"),
        (f"SHA256 (a.csv) = {hashlib.sha256(CONTENT).hexdigest()}", "loaded"),
        (f"{MD5.upper()}\r\n".encode("utf-16"), "loaded"),
        ("0" * 32, "failed"),
        ("soon", "failed"),
    ],
)
def test_a_checksum_file(bay, side, status):
    bay.put("a.csv", CONTENT)
    assert statuses(bay.load(checksum_file="{name}.md5")) == {"a.csv": "waiting"}
    bay.put("a.csv.md5", side)

    assert statuses(bay.load(checksum_file="{name}.md5")) == {"a.csv": status}


def test_processing_completed_and_failed_folders(bay):
    archive = {name: str(bay.folder / "archive" / name) for name in ("processing", "completed", "failed")}
    for n in (1, 2):
        bay.put("a.csv", f"id\n{n}\n")
        bay.put("b.csv", f"other\n{n}\n")
        bay.load(archive=archive, allow_same_name=True)

    assert names(bay.folder / "archive") == ["completed/a.csv", "completed/a~2.csv", "failed/b.csv", "failed/b~2.csv"]
    assert (bay.folder / "archive/completed/a.csv").read_bytes() == CONTENT
    assert names(bay.inbox) == []


def test_a_file_that_is_replaced_after_its_commit_is_not_deleted(bay, monkeypatch):
    from loadbay.load.archive import Archiver

    finish = Archiver.finish
    monkeypatch.setattr(Archiver, "finish", lambda *arguments: (bay.put("a.csv", "id\n22\n"), finish(*arguments)))
    bay.put("a.csv", CONTENT)
    bay.load(archive={"delete": True})

    assert (bay.inbox / "a.csv").read_text() == "id\n22\n"


@pytest.mark.parametrize(
    ("backup", "kept"), [({"keep": 3}, "bcd"), ({"keep": 3, "quota": 12}, "cd"), ({"quota": 1}, "d")]
)
def test_backups_are_pruned_and_can_be_replayed(bay, backup, kept):
    options = {
        "archive": {"delete": True, "backup": {"path": str(bay.folder / "backup")} | backup},
        "conflict_fields": "id",
    }
    for n, name in enumerate("abcd"):
        bay.put(f"{name}.csv", f"id\n{n}\n")
    bay.load("upsert", **options)

    assert "".join(name[-5] for name in names(bay.folder / "backup")) == kept
    assert statuses(bay.load("upsert", replay=["a.csv", "d.csv"], **options)) == {"a.csv": "failed", "d.csv": "loaded"}


def test_the_worker_s_zone_shifts_no_value(bay, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    time.tzset()
    try:
        bay.put("a.csv", "at\n2025-03-30 02:30:00\n")
        bay.put("a.ok", "")
        bay.load(trigger_file="{stem}.ok")
    finally:
        monkeypatch.undo()
        time.tzset()

    assert bay.rows() == [("2025-03-30 02:30:00",)]


def test_an_unknown_placeholder_is_named(bay):
    with pytest.raises(OptionError, match="day"):
        bay.load(file_pattern="a_{day}.csv")
