"""What the clients of all servers share: retries, errors, and writing through a temporary name."""

import hashlib
import logging
import posixpath
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from loadbay.files.location import PARTIAL, FileInfo
from loadbay.options.errors import LoadbayError, ServiceError, TransientError

TIMEOUT = 60.0
"""The seconds that a server may stay silent."""
PAUSES = (0.2, 1.0, 4.0)
"""The seconds before each further attempt."""

_log = logging.getLogger(__name__)
T = TypeVar("T")


class Remote(ABC):
    """A `Location` that connects on first use, and again after a fault. Subclasses make single attempts."""

    def __init__(self) -> None:
        self._lock = threading.RLock()

    def stat(self, path: str) -> FileInfo | None:
        return self._retried("look at", path, lambda: self._stat(path))

    def download(self, path: str, to: Path) -> Path:
        self._retried("download", path, lambda: self._download(path, to))
        return to

    def read_range(self, path: str, offset: int, length: int | None) -> bytes:
        return b"" if length == 0 else self._retried("read", path, lambda: self._read(path, offset, length))

    def upload(self, source: Path, path: str) -> None:
        try:
            self._retried("write", path, lambda: self._upload(source, path))
        except FileNotFoundError:  # Callers would take it to mean that their own file has gone.
            raise ServiceError(f"Cannot write {self.uri(path)}: there is no such place. Check the path.") from None

    def move(self, path: str, to: str) -> None:
        was_sent = False

        def attempt() -> None:
            nonlocal was_sent
            if self._stat(path) is None:
                # The connection can break after the server has acted.
                if was_sent and self._stat(to):
                    return
                raise FileNotFoundError(path)
            if self._stat(to):
                raise FileExistsError(to)
            was_sent = True
            self._move(path, to)

        self._retried("move", path, attempt)

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._retried("delete", path, lambda: self._delete(path))

    def _retried(self, action: str, path: str, attempt: Callable[[], T]) -> T:
        pauses = iter(PAUSES)
        while True:
            try:
                with self._lock:
                    return attempt()
            except (FileNotFoundError, FileExistsError):
                raise
            except Exception as error:
                fault = error if isinstance(error, LoadbayError) else self._explain(error)
                if fault is None:
                    raise
            message = f"Cannot {action} {self.uri(path)}: {fault}"
            if isinstance(fault, TransientError):
                self.close()
            if not isinstance(fault, TransientError) or (pause := next(pauses, None)) is None:
                raise type(fault)(message)
            _log.warning("%s Trying again.", message)
            time.sleep(pause)

    @abstractmethod
    def _explain(self, error: Exception) -> LoadbayError | None:
        """A library's error as ours, with a message that continues "Cannot download X: ". None if it is a bug."""

    @abstractmethod
    def _stat(self, path: str) -> FileInfo | None: ...

    @abstractmethod
    def _list(self, folder: str) -> list[FileInfo]: ...

    @abstractmethod
    def _download(self, path: str, to: Path) -> None: ...

    @abstractmethod
    def _read(self, path: str, offset: int, length: int | None) -> bytes: ...

    @abstractmethod
    def _upload(self, source: Path, path: str) -> None: ...

    @abstractmethod
    def _move(self, path: str, to: str) -> None: ...

    @abstractmethod
    def _delete(self, path: str) -> None: ...

    @abstractmethod
    def uri(self, path: str) -> str: ...

    @abstractmethod
    def close(self) -> None: ...

    def list(self, folder: str) -> list[FileInfo]:
        return self._retried("list", folder, lambda: self._list(folder))


class FileServer(Remote):
    """A server with real folders, on which a file is visible while it is written."""

    def __init__(self, scheme: str, host: str, port: int) -> None:
        super().__init__()
        self._origin = f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"

    def uri(self, path: str) -> str:
        # `~` is the login's home folder, as curl writes it.
        return self._origin + posixpath.normpath(posixpath.join("/~", path))

    def _upload(self, source: Path, path: str) -> None:
        # The name is the same in every attempt, so that a retry replaces what a crash left.
        tag = hashlib.sha256(ascii((path, source.stat().st_size)).encode()).hexdigest()[:24]
        partial = posixpath.join(posixpath.dirname(path), f".{tag}{PARTIAL}")
        self._make_folder(posixpath.dirname(path))
        try:
            self._write(source, partial)
            self._replace(partial, path)
        except Exception as error:
            if not isinstance(self._explain(error), TransientError):
                with suppress(Exception):
                    self._delete(partial)
            raise

    def _move(self, path: str, to: str) -> None:
        self._make_folder(posixpath.dirname(to))
        try:
            self._rename(path, to)
        except Exception as error:
            if isinstance(self._explain(error), TransientError):
                raise
            # Another run may have been quicker, and servers have no code for that.
            if self._stat(path) is None:
                raise FileNotFoundError(path) from None
            if self._stat(to):
                raise FileExistsError(to) from None
            if isinstance(error, FileNotFoundError):
                raise ServiceError(f"there is no such place as {self.uri(to)}. Check the path.") from None
            raise

    def _replace(self, path: str, to: str) -> None:
        try:
            self._rename(path, to)
        except Exception as error:
            if isinstance(self._explain(error), TransientError) or not (self._stat(path) and self._stat(to)):
                raise
            # Many servers do not rename onto an existing file.
            self._delete(to)
            self._rename(path, to)

    def _make_folder(self, folder: str) -> None:
        if not folder.strip("/") or self._stat(folder):
            return
        self._make_folder(posixpath.dirname(folder.rstrip("/")))
        try:
            self._mkdir(folder)
        except Exception:
            if self._stat(folder) is None:
                raise

    @abstractmethod
    def _write(self, source: Path, path: str) -> None: ...

    @abstractmethod
    def _rename(self, path: str, to: str) -> None: ...

    @abstractmethod
    def _mkdir(self, folder: str) -> None: ...


def network_fault(error: Exception) -> TransientError:
    """Libraries put addresses with their secrets in messages, so only the system's own words are kept."""
    reason = "no answer in time" if isinstance(error, TimeoutError) else getattr(error, "strerror", None)
    return TransientError(f"{reason or f'the connection broke ({type(error).__name__})'}. Check the server.")
