"""Archives and compression."""

import bz2
import gzip
import io
import lzma
import random
import subprocess
import sys
import tarfile
import zipfile

import openpyxl
import pyarrow as pa
import pytest

from loadbay import DataError
from loadbay.files.unwrap import Unwrapper
from loadbay.hooks.connections import AirflowConnections
from loadbay.options.input import Input
from tests.files.wrapping import CSV, tarred, zipped
from tests.support.loading import counts, statuses, write
from tests.support.processes import program

LONG = "".join(f"{n},{random.Random(n % 3000).random()}\n" for n in range(30_000)).encode()
COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.fixture
def unwrap(tmp_path_factory):
    def unwrap(name, content, **options):
        folder = tmp_path_factory.mktemp("unwrap")
        unwrapper = Unwrapper(Input.parse(options), AirflowConnections(), folder)
        return unwrapper.unwrap(write(folder / "received", content), name, folder)

    return unwrap


@pytest.fixture
def seven_zip(tmp_path_factory):
    def pack(content, *options):
        folder = write(tmp_path_factory.mktemp("7z") / "a.csv", content).parent
        subprocess.run([program("7z"), "a", "-tzip", *options, "a.zip", "a.csv"], cwd=folder, capture_output=True)
        return (folder / "a.zip").read_bytes()

    return pack


def contents(unwrapped):
    return {file.member or file.name: file.path.read_bytes() for file in unwrapped.files}


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 16]) + data[at + 1 :]


@pytest.mark.parametrize("ending", COMPRESSORS)
def test_every_stream_is_read(unwrap, ending):
    packed = COMPRESSORS[ending](LONG) + COMPRESSORS[ending](CSV)

    assert contents(unwrap(f"a.csv.{ending.upper()}", packed + bytes(512))) == {"a.csv": LONG + CSV}
    assert contents(unwrap("a.csv", packed)) == {"a.csv": LONG + CSV}


@pytest.mark.parametrize("ending", COMPRESSORS)
def test_damaged_compression_is_never_a_shorter_file(unwrap, ending):
    packed = COMPRESSORS[ending](LONG)

    for content in (packed[: len(packed) // 2], packed[:-1], packed + flipped(packed, 1), packed + CSV):
        with pytest.raises(DataError, match="damaged or cut off"):
            unwrap(f"a.csv.{ending}", content)


@pytest.mark.parametrize(
    "options",
    ["-mm=Copy", "-mm=Deflate", "-mm=Deflate64", "-mm=BZip2", "-mm=LZMA", "-psesame -mem=AES256 -mm=Deflate64"]
    + [f"-psesame -mem={cipher} -mm={method}" for cipher in ("AES128", "ZipCrypto") for method in ("Deflate", "Copy")],
)
def test_zip_methods(unwrap, seven_zip, connect, options):
    connect("zip", {"conn_type": "generic", "password": "sesame"})
    packed = seven_zip(LONG, *options.split())
    unwrapped = unwrap("a.zip", packed, zip_conn_id="zip")

    assert contents(unwrapped) == {"a.csv": LONG}
    assert unwrapped.encrypted == ("-p" in options)
    for content in (packed[:-30], flipped(packed, len(packed) // 2), flipped(packed, 90), packed + packed):
        with pytest.raises(DataError, match="damaged or cut off"):
            unwrap("a.zip", content, zip_conn_id="zip")


def test_zip_faults_name_their_cause(unwrap, seven_zip, connect):
    connect("zip", {"conn_type": "generic", "password": "wrong"})
    locked = seven_zip(CSV, "-psesame", "-mem=AES256")
    with pytest.warns(UserWarning, match="Duplicate"):
        twice = zipped({"a.csv": CSV, zipfile.ZipInfo("a.csv"): LONG})

    for content, options, message in [
        (locked, {}, "Member a.csv: It is encrypted. Set zip_conn_id"),
        (locked, {"zip_conn_id": "zip"}, "password of zip_conn_id does not open it"),
        (seven_zip(LONG, "-mm=PPMd"), {}, "Ask for a zip with Deflate"),
        (b"7z\xbc\xaf\x27\x1c\x00\x04", {}, "7z archive"),
        (twice, {}, "two members named a.csv"),
        (zipped({}), {}, "holds no files"),
        (zipped({"a.txt": CSV}), {"members": "*.csv"}, "selects nothing in it. It holds: a.txt"),
        (CSV, {}, "content is not zip"),
    ]:
        with pytest.raises(DataError, match=message):
            unwrap("a.zip", content, **options)


def test_a_damaged_zip_directory_hides_no_member(unwrap):
    packed = zipped({"a.csv": CSV, "b.csv": CSV})
    comment_length = packed.index(b"PK\x01\x02") + 32

    with pytest.raises(DataError, match="damaged"):
        unwrap("a.zip", flipped(packed, comment_length + 1))


def test_a_zip_made_from_a_pipe_takes_the_outer_name(unwrap):
    packed = subprocess.run([program("zip")], input=LONG, capture_output=True).stdout
    (file,) = unwrap("a.csv.zip", packed).files

    assert (file.name, file.path.read_bytes()) == ("a.csv", LONG)


@pytest.mark.parametrize("format_", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_tar(unwrap, format_):
    packed = tarred({"./b.csv": LONG, "./._b.csv": b"x", "./é.csv": CSV}, format=format_)

    assert contents(unwrap("a.tgz", gzip.compress(packed))) == {"b.csv": LONG, "é.csv": CSV}


def test_a_damaged_tar_is_never_a_shorter_one(unwrap):
    packed = tarred({"a.csv": CSV, "b.csv": LONG})

    for content in (packed[:1024], packed[:1100], packed[:9000], flipped(packed, 1030), packed + packed, CSV):
        with pytest.raises(DataError, match="tar data is damaged"):
            unwrap("a.tar", content)


def test_member_names_and_links_never_reach_the_disk(unwrap, tmp_path):
    outside = write(tmp_path / "outside.csv", "private")
    names = {"../../up.csv": CSV, str(outside): CSV, "x" * 300 + ".csv": CSV}

    for packed in (zipped(names), tarred(names)):
        unwrapped = unwrap("a", packed)
        assert contents(unwrapped) == names
        assert {file.path.name for file in unwrapped.files} == {"plain-0", "plain-1", "plain-2"}
    assert outside.read_text() == "private"
    with pytest.raises(DataError, match=r"Member a\.csv: It is a link"):
        unwrap("a.tar", tarred({"a.csv": str(outside)}))


def test_members_selects_through_any_nesting(unwrap):
    inner = gzip.compress(tarred({"c.csv": b"c", "c.pdf": b"x"}))
    litter = {"__MACOSX/d/._a.csv": b"x", "d/.DS_Store": b"x", "d/": b"", "d/Thumbs.db": b"x"}
    packed = zipped({"in.tgz": inner, "d\\a.csv": b"a", "b.csv.gz": gzip.compress(b"b"), "read.me": b"x"} | litter)
    unwrapped = unwrap("a.zip", packed, members="*.csv")

    assert list(contents(unwrapped).items()) == [("b.csv.gz", b"b"), ("d/a.csv", b"a"), ("in.tgz/c.csv", b"c")]
    assert sorted(unwrapped.left_out) == ["in.tgz/c.pdf", "read.me"]
    assert list(contents(unwrap("a.zip", packed, members=["a.csv", "in.tgz"]))) == [
        "d/a.csv",
        "in.tgz/c.csv",
        "in.tgz/c.pdf",
    ]


def test_a_workbook_stays_whole(unwrap):
    openpyxl.Workbook().save(buffer := io.BytesIO())
    sheet = zipped({"mimetype": b"application/vnd.oasis.opendocument.spreadsheet", "content.xml": b"<a/>"})

    for book in (buffer.getvalue(), sheet):
        assert contents(unwrap("report", book)) == {"report": book}
        assert contents(unwrap("a.zip", zipped({"a.xlsx": book}))) == {"a.xlsx": book}


def test_text_that_only_looks_wrapped(unwrap):
    for content in (b"BZh1,2\n", b"PK,name\n", b"\xc1\x50\x03" + bytes(8) + b"\x01", b"x" * 257 + b"ustar,1\n"):
        assert contents(unwrap("a.asc", content)) == {"a.asc": content}


@pytest.mark.parametrize("members", ["*", "*.DBF"])
def test_a_memo_lies_beside_its_dbf(unwrap, members):
    unwrapped = unwrap("a.zip", zipped({"A.DBF": b"a", "a.FPT": b"1", "B.DBF": b"b", "B.dbt": b"2"}), members=members)
    first, second = (file.path for file in unwrapped.files)

    assert (first.with_suffix(".fpt").read_bytes(), second.with_suffix(".dbt").read_bytes()) == (b"1", b"2")
    assert unwrapped.left_out == []


def test_limits(unwrap, monkeypatch):
    monkeypatch.setattr("loadbay.options.policies.ANY_RATIO_UP_TO", 1 << 20)
    zeros, deep = bytes(3 << 20), CSV
    for _ in range(11):
        deep = gzip.compress(deep)

    for content, limits, message in [
        (bz2.compress(zeros), {}, "500 times its size.*limits.unpack_ratio"),
        (zipped({"a": zeros}), {}, "limits.unpack_ratio"),
        (zipped({"a": LONG, "b": LONG}), {"unpacked_size": "1MiB"}, "1.0MiB.*limits.unpacked_size"),
        (zipped({"a": CSV, "b": gzip.compress(LONG), "c": LONG}), {"unpacked_size": "1MiB"}, "limits.unpacked_size"),
        (tarred({"a": zipped({"b": CSV, "c": CSV})}), {"members": 2}, "limits.members"),
        (deep, {}, "wrapped more than 10 times"),
    ]:
        with pytest.raises(DataError, match=message):
            unwrap("a", content, limits=limits)
    assert contents(unwrap("a", bz2.compress(zeros), limits={"unpack_ratio": 10**6})) == {"a": zeros}
    assert contents(unwrap("a", gzip.compress(tarred({"a": LONG})), limits={"unpacked_size": "1MiB"})) == {"a": LONG}


def test_an_archive_loads_whole_or_not_at_all(sqlite_bay):
    bay = sqlite_bay
    bay.put("a.zip", zipped({"1.csv": CSV, "2.csv": b"id,town\n3,Ely\n", "read.me": b"x"}))
    bay.put("b.zip", zipped({"1.csv": b"id,town\n4,Hay\n", "2.csv": b"id,town\n5\n"}))
    result = bay.load(members="*.csv", rejects=None)

    assert statuses(result) == {"a.zip/1.csv": "loaded", "a.zip/2.csv": "loaded", "b.zip/2.csv": "failed"}
    assert "members left out: read.me" in result.files[0].notes
    assert bay.rows("id") == [(1,), (2,), (3,)]


def test_the_rejects_of_an_encrypted_zip_are_one(sqlite_bay, seven_zip, connect):
    connect("zip", {"conn_type": "generic", "password": "sesame"})
    sqlite_bay.put("a.zip", seven_zip(CSV + b"3,Ely,East\n", "-psesame", "-mem=AES256"))

    assert counts(sqlite_bay.load(zip_conn_id="zip")) == (3, 2, 1)
    (rejected,) = sqlite_bay.rejects.glob("*.rejected.zip")
    outputs = [subprocess.run(["7z", "x", "-so", key, rejected], capture_output=True) for key in ("-psesame", "-pno")]
    assert [output.stdout for output in outputs] == [b"id,town\n3,Ely,East\n", b""]


def test_libraries_are_imported_when_a_file_needs_them():
    script = "import sys, loadbay.files.unwrap; print({'isal', 'stream_unzip', 'pyzipper'} & set(sys.modules))"

    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
