"""tar archives."""

import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from loadbay.files.unwrap.compression import chunks_of, damage
from loadbay.files.unwrap.members import Member
from loadbay.options.errors import DataError


@contextmanager
def open_tar(path: Path) -> Iterator[Iterator[Member]]:
    with path.open("rb") as file:
        yield _members(file)


def _members(file: IO[bytes]) -> Iterator[Member]:
    with damage("tar", tarfile.TarError):
        archive = tarfile.TarFile(fileobj=file, encoding="utf-8", errors="replace")
        for info in archive:
            if not info.isdir():
                yield Member(info.name, info.size, partial(_content, archive, info))
        # tarfile takes a missing or damaged header for the end. The true end is nothing but zeros.
        file.seek(archive.offset)
        if not file.peek(1) or any(chunk.strip(b"\0") for chunk in chunks_of(file)):  # type: ignore[attr-defined]
            raise EOFError


def _content(archive: tarfile.TarFile, info: tarfile.TarInfo) -> Iterator[bytes]:
    if not info.isfile() or (content := archive.extractfile(info)) is None:
        raise DataError("It is a link or a device, not a file. Ask for the file itself, or leave it out with members.")
    with damage("tar", tarfile.TarError):
        yield from chunks_of(content)
