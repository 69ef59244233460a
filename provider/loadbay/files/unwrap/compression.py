"""gzip, bz2, xz and zstd, as chunks of bounded size."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from loadbay.options.errors import DataError

CHUNK = 1 << 18


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, CHUNK), b"")


@contextmanager
def damage(kind: str, *errors: Any) -> Iterator[None]:
    faults: tuple[type[Exception], ...] = (EOFError, *errors)
    try:
        yield
    except faults:
        raise DataError(f"The {kind} data is damaged or cut off. Ask for the file again.") from None


def decompress(kind: str, path: Path) -> Iterator[bytes]:
    return {"gzip": _gzip, "bz2": _bz2, "xz": _xz, "zstd": _zstd}[kind](path)


def _gzip(path: Path) -> Iterator[bytes]:
    from isal import igzip, isal_zlib

    with damage("gzip", igzip.BadGzipFile, isal_zlib.error), igzip.open(path) as file:  # type: ignore[no-untyped-call]
        yield from chunks_of(file)


def _bz2(path: Path) -> Iterator[bytes]:
    import bz2

    return _streams("bz2", path, bz2.BZ2Decompressor, OSError)


def _xz(path: Path) -> Iterator[bytes]:
    import lzma

    return _streams("xz", path, partial(lzma.LZMADecompressor, lzma.FORMAT_XZ), lzma.LZMAError)


def _zstd(path: Path) -> Iterator[bytes]:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    return _streams("zstd", path, zstd.ZstdDecompressor, zstd.ZstdError)


def _streams(kind: str, path: Path, start: Callable[[], Any], error: type[Exception]) -> Iterator[bytes]:
    """Every stream of a file. `bz2.open` and `lzma.open` would take a damaged later stream for the end."""
    with path.open("rb") as file, damage(kind, error):
        data = b""
        while data or (data := file.read(CHUNK)):
            if not (data := data.lstrip(b"\0")):
                continue
            stream = start()
            while not stream.eof:
                if stream.needs_input and not (data := data or file.read(CHUNK)):
                    raise EOFError
                yield stream.decompress(data, CHUNK)
                data = b""
            data = stream.unused_data
