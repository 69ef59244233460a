"""Whole loads through every location."""

import threading
import time

import pytest

from loadbay.load.aftermath import Aftermath
from loadbay.read.intake import Intake
from tests.support.loading import counts, statuses


def source(place, *names):
    """URLs have no listing, so there each file is named."""
    path = [place.path(f"out/{name}") for name in names] if place.kind == "url" else place.path("out")
    return {"source_conn_id": place.conn_id, "path": path}


def test_trigger_rejects_and_archive(place, bay):
    content = b"id,name\n1,Ann\nx,Bob\n3,Cy\n"
    place.put("out/a.csv", content)
    place.put("out/b.csv", b"id,name\n4,Di")
    place.put("out/a.ok", b"")
    place.put("done/a.csv", b"last year's")
    archive = {"completed": place.path("done")} | ({} if place.kind == "url" else {"processing": place.path("work")})
    options = source(place, "a.csv", "b.csv") | {"trigger_file": "{stem}.ok", "archive": archive}

    result = bay.load(rejects={"path": place.path("rejects")}, **options)

    assert (statuses(result), counts(result)) == ({"a.csv": "loaded", "b.csv": "waiting"}, (3, 2, 1))
    assert bay.rows() == [(1, "Ann"), (3, "Cy")]
    files, load_id = place.files(), next(file.load_id for file in result.files if file.load_id)
    assert b"3,id," in files.pop(f"rejects/a.csv.{load_id}.reasons.csv")
    assert files == {
        "done/a.csv": b"last year's",
        "done/a~2.csv": content,
        "done/a~2.ok": b"",
        "out/b.csv": b"id,name\n4,Di",
        f"rejects/a.csv.{load_id}.rejected": b"id,name\nx,Bob\n",
    }


def test_an_archive_on_another_location(place, bay):
    bay.put("a.csv", "id,name\n1,Ann\n")
    bay.load(archive={"completed": place.path("done"), "conn_id": place.conn_id})
    assert (place.files(), list(bay.inbox.iterdir())) == ({"done/a.csv": b"id,name\n1,Ann\n"}, [])


@pytest.mark.parametrize("place", ["sftp", "ftp", "ftp-no-mlsd", "ftp-list-only", "vsftpd", "url"], indirect=True)
def test_an_old_trigger_releases_nothing(place, bay):
    minute = (time.time() - 600) // 60 * 60
    options = source(place, "a.csv") | {"trigger_file": "{stem}.ok", "rejects": None}
    place.put("out/a.csv", "id,name\n1,Ann\n", minute + 20)
    # Wherever the server has them, seconds decide.
    place.put("out/a.ok", "", minute + (-1 if place.kind == "ftp-list-only" else 10))
    assert statuses(bay.load(**options)) == {"a.csv": "waiting"}
    place.put("out/a.ok", "", minute + 30)
    assert statuses(bay.load(**options)) == {"a.csv": "loaded"}


def test_a_loaded_file_is_fetched_again_only_without_a_stamp(place, bay, monkeypatch):
    monkeypatch.setattr("loadbay.load.session._CLOCK_GRAIN", 0)  # A bucket's times cannot be set.
    minute, fetched, download = (time.time() - 600) // 60 * 60, [], type(place.location).download
    options = source(place, "a.csv") | {"rejects": None, "allow_same_name": True}
    place.put("out/a.csv", "id,name\n1,Ann\n", minute)
    bay.load(**options)
    monkeypatch.setattr(type(place.location), "download", lambda *call: fetched.append(1) or download(*call))
    assert statuses(bay.load(**options)) == {"a.csv": "skipped"}
    assert len(fetched) == (place.kind == "ftp-list-only")
    place.put("out/a.csv", "id,name\n2,Bob\n", minute + 1)
    bay.load(**options)
    assert bay.rows() == [(1, "Ann"), (2, "Bob")]


@pytest.mark.parametrize("place", ["sftp", "ftp"], indirect=True)
def test_a_file_that_changes_after_its_early_download_waits(place, bay, monkeypatch):
    old, early, finish = time.time() - 600, threading.Event(), Aftermath.finish
    for number, name in enumerate("abc"):
        place.put(f"out/{name}.csv", f"id,name\n{number},{name}\n", old)
    download = Intake.download

    def noting_b(intake, picked, folder):
        path = download(intake, picked, folder)
        if picked.name == "b.csv":
            early.set()
        return path

    def changing_b(aftermath, entries, *more):
        if [entry.path for entry in entries] == ["a.csv"]:
            assert early.wait(30)
            place.put("out/b.csv", "id,name\n1,b\n7,more\n", old + 120)
        return finish(aftermath, entries, *more)

    monkeypatch.setattr(Intake, "download", noting_b)
    monkeypatch.setattr(Aftermath, "finish", changing_b)

    assert statuses(bay.load(**source(place))) == {"a.csv": "loaded", "b.csv": "waiting", "c.csv": "loaded"}
    assert statuses(bay.load(**source(place)))["b.csv"] == "loaded"
    assert sorted(bay.rows()) == [(0, "a"), (1, "b"), (2, "c"), (7, "more")]
