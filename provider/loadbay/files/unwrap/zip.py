"""zip archives. zipfile reads the directory and most members; stream-unzip reads encrypted ones."""

import copy
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from isal import isal_zlib

from loadbay.files.unwrap.compression import chunks_of, damage
from loadbay.files.unwrap.members import Member
from loadbay.options.errors import DataError

_DEFLATE64 = 9
_ZIPFILE_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, _DEFLATE64, zipfile.ZIP_LZMA)
"""Not BZip2, of which zipfile would expand any amount in memory."""
_FAULTS: tuple[Any, ...] = (zipfile.BadZipFile, NotImplementedError, ValueError, isal_zlib.error, lzma.LZMAError)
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
        if _hides_members(archive.infolist()):
            archive.close()
            raise EOFError
    return archive


def _hides_members(infos: list[zipfile.ZipInfo]) -> bool:
    """zipfile shows only the last of two joined archives, and lets one damaged length swallow the entries after it."""
    is_joined = not 0 <= min((info.header_offset for info in infos), default=0) <= _SPLIT_MARK
    return is_joined or any(b"PK\x01\x02" in info.orig_filename.encode() + info.extra + info.comment for info in infos)


def _content(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Iterator[bytes]:
    """zipfile has no Deflate64, and ISA-L inflates much faster than its zlib. It still checks the CRC."""
    inflater = {zipfile.ZIP_DEFLATED: partial(isal_zlib.decompressobj, -15), _DEFLATE64: _Inflater64}.get(
        info.compress_type
    )
    if inflater:
        (info := copy.copy(info)).compress_type = zipfile.ZIP_DEFLATED
    with damage("zip", *_FAULTS), archive.open(info) as content:
        if inflater:
            content._decompressor = inflater()  # type: ignore[attr-defined, operator]
        yield from chunks_of(content)


class _Inflater64:
    """inflate64 with zlib's interface. It has no limit on its output, so it gets little input at a time."""

    _STEP = 1 << 13

    def __init__(self) -> None:
        import inflate64

        self._inflater, self._buffer = inflate64.Inflater(), bytearray(self._STEP)
        self.unconsumed_tail, self.eof = b"", False

    def decompress(self, data: bytes, most: int) -> bytes:
        piece, self.unconsumed_tail = data[: self._STEP], data[self._STEP :]
        if len(piece) < self._STEP:
            return bytes(self._inflater.inflate(piece))
        # It never frees what it is given, so it gets the same buffer each time.
        self._buffer[:] = piece
        return bytes(self._inflater.inflate(self._buffer))

    def flush(self) -> bytes:
        return b""


def _streamed(path: Path, info: zipfile.ZipInfo, password: Callable[[], bytes | None]) -> Iterator[bytes]:
    import stream_unzip

    # A damaged Deflate64 stream raises whatever its decoder runs into.
    with path.open("rb") as file, damage("zip", ValueError, LookupError, TypeError, StopIteration):
        file.seek(info.header_offset)
        try:
            yield from next(stream_unzip.stream_unzip(chunks_of(file), password()))[2]
        except stream_unzip.IncorrectPasswordError:
            raise DataError("The password of zip_conn_id does not open it. Check it with the sender.") from None
        except stream_unzip.UnsupportedFeatureError:
            raise DataError("It is packed in a way that Loadbay does not read. Ask for a zip with Deflate.") from None
