"""A private folder for downloads and plaintext. What a killed process leaves, the next one removes."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from loadbay.options.errors import ServiceError

_numbers = count()


@contextmanager
def workspace() -> Iterator[Path]:
    """A new folder that only this user can open. It is held by a lock, which the system drops when we die."""
    root = Path(tempfile.gettempdir(), f"loadbay-{os.getuid()}")
    root.mkdir(mode=0o700, exist_ok=True)
    status = root.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise ServiceError(f"{root} is not private to this user. Remove it, or set TMPDIR to another folder.")
    with _locked(root, wait=True):
        for leftover in root.iterdir():
            with suppress(BlockingIOError, FileNotFoundError), _locked(leftover, wait=False):
                shutil.rmtree(leftover, ignore_errors=True)
        folder = Path(tempfile.mkdtemp(dir=root))
        descriptor = os.open(folder, os.O_RDONLY)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os.close(descriptor)


@contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    """A subfolder for one step."""
    folder = parent / str(next(_numbers))
    folder.mkdir()
    try:
        yield folder
    finally:
        try:
            folder.rmdir()
        except OSError:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _locked(folder: Path, *, wait: bool) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)
