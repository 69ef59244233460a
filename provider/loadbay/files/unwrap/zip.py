"""zip archives. zipfile reads the directory; stream-unzip reads the members that zipfile cannot, or only slowly."""

import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from isal import isal_zlib

from loadbay.files.unwrap.compression import chunks_of, damage
from loadbay.files.unwrap.members import Member
from loadbay.options.errors import DataError

_ZIPFILE_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_LZMA)
_FAULTS = (zipfile.BadZipFile, NotImplementedError, ValueError, isal_zlib.error, lzma.LZMAError)
_ENCRYPTED = 1
_SPLIT_MARK = 4
"""The bytes that some programs put before the first member."""


def is_workbook(path: Path) -> bool:
    with _directory(path) as archive:
        names = set(archive.namelist())
    return bool(names & {"xl/workbook.xml", "xl/workbook.bin"}) or {"mimetype", "content.xml"} <= names


@contextmanager
def open_zip(path: Path, password: Callable[[], bytes]) -> Iterator[Iterator[Member]]:
    def member(info: zipfile.ZipInfo) -> Member:
        encrypted = bool(info.flag_bits & _ENCRYPTED)
        if encrypted or info.compress_type not in _ZIPFILE_METHODS:
            chunks = partial(_streamed, path, info, password if encrypted else lambda: None)
        else:
            chunks = partial(_content, archive, info)
        return Member(info.filename, info.file_size, chunks, encrypted)

    with _directory(path) as archive:
        yield map(member, archive.infolist())


def write_encrypted(source: Path, target: Path, password: bytes) -> None:
    """An AES-256 zip that holds one file."""
    import pyzipper

    with pyzipper.AESZipFile(target, "w", zipfile.ZIP_DEFLATED, encryption=pyzipper.WZ_AES) as archive:
        archive.setpassword(password)
        archive.write(source, source.name)


def _directory(path: Path) -> zipfile.ZipFile:
    with damage("zip", *_FAULTS):
        archive = zipfile.ZipFile(path)
        # Of two archives that were joined, as by an upload that appends, zipfile would show only the last.
        if not 0 <= min((info.header_offset for info in archive.infolist()), default=0) <= _SPLIT_MARK:
            archive.close()
            raise EOFError
    return archive


def _content(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Iterator[bytes]:
    with damage("zip", *_FAULTS), archive.open(info) as content:
        if info.compress_type == zipfile.ZIP_DEFLATED:
            # ISA-L is much faster than zlib. zipfile still checks the CRC.
            content._decompressor = isal_zlib.decompressobj(-15)  # type: ignore[attr-defined]
        yield from chunks_of(content)


def _streamed(path: Path, info: zipfile.ZipInfo, password: Callable[[], bytes | None]) -> Iterator[bytes]:
    import stream_unzip

    # A damaged Deflate64 stream raises whatever its decoder runs into.
    with path.open("rb") as file, damage("zip", ValueError, LookupError, StopIteration):
        file.seek(info.header_offset)
        try:
            yield from next(stream_unzip.stream_unzip(chunks_of(file), password()))[2]
        except stream_unzip.IncorrectPasswordError:
            raise DataError("The password of zip_conn_id does not open it. Check it with the sender.") from None
        except stream_unzip.UnsupportedFeatureError:
            raise DataError("It is packed in a way that Loadbay does not read. Ask for a zip with Deflate.") from None
