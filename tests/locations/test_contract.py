"""What every location does."""

import os
import time

import pytest

from loadbay import ServiceError
from tests.support.loading import write

THEN = 1_700_000_040
NAMES = ["two  spaces.csv", "Zürich 東京.csv", "-l", "[a]*.csv", "a;b=c'd.csv", "no such file.csv"]


def only(*kinds):
    return pytest.mark.parametrize("place", kinds, indirect=True)


WITH_FOLDERS = ("local", "repository", "sftp", "ftp", "ftp-no-mlsd", "ftp-list-only", "ftps", "vsftpd", "implicit")


def test_bytes_go_up_and_come_down_unchanged(place, tmp_path):
    location, path = place.location, place.path("new/deep/a.bin")
    for content in (os.urandom(3_000_001), b"a\r\nb\nc\r", b""):
        location.upload(write(tmp_path / "up", content), path)
        assert place.files() == {"new/deep/a.bin": content}
        assert location.download(path, tmp_path / "down").read_bytes() == content
        assert (location.stat(path).name, location.stat(path).size) == ("a.bin", len(content))


def test_a_range_is_read(place):
    path = place.put("a", b"0123456789")
    spans = [(0, 3), (4, None), (8, 5), (10, 1), (99, None), (2, 0)]
    assert [place.location.read_range(path, *span) for span in spans] == [b"012", b"456789", b"89", b"", b"", b""]


def test_what_is_absent(place, tmp_path):
    place.put("there/a", b"x")
    location = place.location
    for path in map(place.path, ("there/b", "nowhere/deep/b")):
        assert location.stat(path) is None
        location.delete(path)
        for use in (location.download, lambda path, _: location.read_range(path, 0, 1)):
            with pytest.raises(FileNotFoundError):
                use(path, tmp_path / "down")
        with pytest.raises(FileNotFoundError):
            location.move(path, place.path("there/c"))
    assert place.files() == {"there/a": b"x"}


def test_a_move_makes_folders_and_never_replaces(place):
    first, second = place.put("a", b"first"), place.put("b", b"second")
    place.location.move(first, place.path("done/2024/a"))
    with pytest.raises(FileExistsError):
        place.location.move(second, place.path("done/2024/a"))
    assert place.files() == {"done/2024/a": b"first", "b": b"second"}
    place.location.delete(second)
    assert place.files() == {"done/2024/a": b"first"}


def test_odd_names_stay_literal(place, tmp_path):
    for name in NAMES:
        place.location.upload(write(tmp_path / "up", name), place.path(f"a.b/{name}"))
    assert place.files() == {f"a.b/{name}": name.encode() for name in NAMES}
    for name in NAMES:
        info = place.location.stat(place.path(f"a.b/{name}"))
        assert (info.name, place.location.download(info.path, tmp_path / "down").read_text()) == (name, name)
        place.location.delete(info.path)
        assert f"a.b/{name}" not in place.files()


@only(*WITH_FOLDERS, "s3")
def test_a_listing_agrees_with_stat(place):
    for name in (*NAMES, "sub/deeper"):
        place.put(f"in [1]/{name}", name, THEN)
    location, folder = place.location, place.path("in [1]")
    listing = location.list(folder)
    assert {(e.path, e.is_folder) for e in listing} == {(f"{folder}/{name}", name == "sub") for name in (*NAMES, "sub")}
    for entry in listing:
        assert entry == location.stat(entry.path) or (entry.is_folder and location.stat(entry.path).is_folder)
    assert location.list(place.path("nowhere/deep")) == []
    place.put("in [1]/later", b"x")
    assert len(location.list(f"{folder}/")) == len(listing) + 1


def test_a_stamp_shows_a_change_or_is_empty(place, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    time.tzset()
    try:
        before = place.location.stat(place.put("a", b"old", THEN))
        after = place.location.stat(place.put("a", b"new", THEN + 1))
    finally:
        monkeypatch.undo()
        time.tzset()
    if place.kind == "ftp-list-only":
        assert (before.stamp, after.stamp) == ("", "")
    else:
        assert "" != before.stamp != after.stamp
        assert before.modified == (pytest.approx(time.time(), abs=600) if place.bucket else THEN)


@only("local", "repository", "sftp", "ftp", "ftp-no-mlsd", "vsftpd")
def test_a_link_to_a_file_is_that_file(place, tmp_path):
    place.put("store/a", b"content", THEN)
    (place.root / "in").mkdir()
    (place.root / "in/a").symlink_to("../store/a")
    (place.root / "in/dangling").symlink_to("nothing")
    (entry,) = place.location.list(place.path("in"))
    assert (entry.name, entry.size, entry.modified) == ("a", 7, THEN)
    assert entry.is_same(place.location.stat(entry.path))
    assert place.location.download(entry.path, tmp_path / "down").read_bytes() == b"content"


@only("sftp", "vsftpd")
def test_a_name_in_another_encoding_does_not_stop_a_listing(place):
    place.put(os.fsdecode(b"Z\xfcrich.csv"), b"x")
    (entry,) = place.location.list(place.base)
    assert place.location.stat(entry.path).size == 1


@only("sftp", "vsftpd")
@pytest.mark.parametrize("mode", [0o000, 0o444, 0o111], ids=oct)
def test_denied_is_not_absent(place, tmp_path, mode):
    path, location = place.put("locked/a", b"x"), place.location
    (place.root / "locked/a").chmod(0)
    (place.root / "locked").chmod(mode)
    uses = [
        lambda: location.list(place.path("locked")),
        lambda: location.download(path, tmp_path / "down"),
        lambda: location.delete(path),
        lambda: location.move(path, place.path("b")),
        lambda: location.upload(write(tmp_path / "up", "x"), place.path("locked/new/b")),
        *[lambda: location.stat(path)] * (mode != 0o111),
    ]
    try:
        for use in uses:
            with pytest.raises(ServiceError, match=r"locked.*permissions"):
                use()
    finally:
        (place.root / "locked").chmod(0o755)


def test_a_uri_names_the_place_and_no_secret(place):
    uri = place.location.uri(place.path("in/a.csv"))
    schemes = {"local": "file", "repository": "file", "url": "http", "vsftpd": "ftps", "implicit": "ftps"}
    assert uri.startswith(schemes.get(place.kind, place.kind.partition("-")[0]) + "://")
    assert uri.endswith("/in/a.csv") and "s3cret" not in uri
