"""Whole loads through every location."""

import time

import pytest

from loadbay.files import sftp as client
from loadbay.files.sftp import Sftp
from loadbay.load.transaction import Transaction
from loadbay.read.pick import Picker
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


def put_three(place):
    for number, name in enumerate("abc"):
        place.put(f"out/{name}.csv", f"id,name\n{number},{name}\n", time.time() - 600)


@pytest.mark.parametrize("place", ["sftp"], indirect=True)
@pytest.mark.parametrize("when", [(Picker, "pick"), (Transaction, "commit")], ids=["listed", "fetched"])
def test_small_files_come_together_and_one_that_changes_waits(place, bay, monkeypatch, when):
    put_three(place)
    original, download, alone = getattr(*when), Sftp.download, []

    def then_change_b(*call):
        result = original(*call)
        place.put("out/b.csv", "id,name\n1,b\n7,more\n", time.time() - 300)
        return result

    with monkeypatch.context() as patch:
        patch.setattr("loadbay.read.prefetch.FRESH_SECONDS", 0)
        patch.setattr(*when, then_change_b)
        patch.setattr(Sftp, "download", lambda *call: alone.append(call[1]) or download(*call))
        assert statuses(bay.load(**source(place))) == {"a.csv": "loaded", "b.csv": "waiting", "c.csv": "loaded"}

    assert set(alone) <= {place.path("out/b.csv")}
    assert statuses(bay.load(**source(place)))["b.csv"] == "loaded"
    assert sorted(bay.rows()) == [(0, "a"), (1, "b"), (2, "c"), (7, "more")]


@pytest.mark.parametrize("place", ["sftp"], indirect=True)
def test_a_server_that_hangs_up_on_several_files_gets_them_one_by_one(place, bay, monkeypatch):
    async def hang_up(sftp, file, alive):
        sftp.exit()
        return await whole(sftp, file, alive)

    put_three(place)
    whole = client._whole
    monkeypatch.setattr(client, "_whole", hang_up)

    assert counts(bay.load(**source(place))) == (3, 3, 0)
