"""SFTP, through asyncssh: it pipelines large reads at three times paramiko's speed."""

import asyncio
import logging
import sys
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import asyncssh
from asyncssh import SFTPAttrs, SFTPClient
from asyncssh.constants import (
    FILEXFER_TYPE_DIRECTORY,
    FILEXFER_TYPE_REGULAR,
    FILEXFER_TYPE_SYMLINK,
    FILEXFER_TYPE_UNKNOWN,
)

from loadbay.files.location import FileInfo, join
from loadbay.files.remote import TIMEOUT, FileServer, T, network_fault
from loadbay.options.errors import LoadbayError, OptionError, ServiceError, TransientError

_CHUNK = 2 << 20
_ABSENT = (asyncssh.SFTPNoSuchFile, asyncssh.SFTPNoSuchPath)
_BROKEN = (asyncssh.SFTPConnectionLost, asyncssh.SFTPNoConnection)
_LISTED = (FILEXFER_TYPE_REGULAR, FILEXFER_TYPE_DIRECTORY, FILEXFER_TYPE_UNKNOWN)
# AES-GCM runs in hardware. Compression would make a fast link slow.
_DEFAULTS = {"encryption_algs": "^aes128-gcm@openssh.com,aes256-gcm@openssh.com", "compression_algs": "^none"}

# It would write several lines to the task's log for every file.
logging.getLogger("asyncssh").setLevel(logging.getLogger("asyncssh").level or logging.WARNING)


class Sftp(FileServer):
    def __init__(self, host: str, port: int = 22, timeout: float = TIMEOUT, **login: Any) -> None:
        """`login` holds arguments of `asyncssh.connect`."""
        super().__init__("sftp", host, port)
        self._login, self._timeout = _DEFAULTS | login | {"host": host, "port": port}, timeout
        self._session: _Session | None = None

    def close(self) -> None:
        session, self._session = self._session, None
        if session:
            session.close()

    def _stat(self, path: str) -> FileInfo | None:
        try:
            return _info(path, self._run(lambda sftp, _: sftp.stat(path or ".")))
        except FileNotFoundError:
            return None

    def _list(self, folder: str) -> list[FileInfo]:
        try:
            return self._run(lambda sftp, alive: _entries(sftp, folder, alive))
        except FileNotFoundError:
            return []

    def _download(self, path: str, to: Path) -> None:
        self._run(lambda sftp, alive: sftp.get(path, to, follow_symlinks=True, sparse=False, progress_handler=alive))

    def _read(self, path: str, offset: int, length: int | None) -> bytes:
        return self._run(lambda sftp, alive: _range(sftp, path, offset, length, alive))

    def _write(self, source: Path, path: str) -> None:
        self._run(lambda sftp, alive: _put(sftp, source, path, alive))

    def _rename(self, path: str, to: str) -> None:
        self._run(lambda sftp, _: sftp.rename(path, to))

    def _replace(self, path: str, to: str) -> None:
        try:
            self._run(lambda sftp, _: sftp.posix_rename(path, to))
        except (asyncssh.SFTPOpUnsupported, asyncssh.SFTPPermissionDenied, asyncssh.SFTPFailure):
            super()._replace(path, to)

    def _mkdir(self, folder: str) -> None:
        self._run(lambda sftp, _: sftp.mkdir(folder))

    def _delete(self, path: str) -> None:
        self._run(lambda sftp, _: sftp.remove(path))

    def _run(self, work: Callable[[SFTPClient, Callable[..., None]], Awaitable[T]]) -> T:
        self._session = self._session or _Session(self._login, self._timeout)
        try:
            return self._session.run(work)
        except _ABSENT:
            raise FileNotFoundError from None

    def _explain(self, error: Exception) -> LoadbayError | None:
        match error:
            case asyncssh.HostKeyNotVerifiable():
                return ServiceError(
                    "the server's host key is unknown or has changed. Confirm it with the server's owner "
                    "(`ssh-keyscan` shows it), and put it in the connection's host_key extra."
                )
            case asyncssh.PermissionDenied():
                return ServiceError("the login was refused. Check the connection's user, and its password or key.")
            case asyncssh.KeyExchangeFailed():
                return ServiceError(f"{error.reason}. Check the connection's host_key and ciphers.")
            case asyncssh.SFTPFailure() if "Unexpected EOF" in error.reason:
                return TransientError("it shrank while it was read.")
            case asyncssh.SFTPError() if not isinstance(error, _BROKEN):
                return ServiceError(
                    f"the server says {error.reason!r}. Check the path, its permissions and free space."
                )
            case ValueError() if "algorithm" in str(error):
                return OptionError(f"{error}. Check the connection's ciphers and disabled_algorithms.")
            case FileNotFoundError():
                return None
            case asyncssh.Error() | OSError():
                return network_fault(error)
        return None


class _Session:
    """One login. Its loop has a thread, so that it answers the server's keep-alives during a long load."""

    def __init__(self, login: dict[str, Any], timeout: float) -> None:
        self._login, self._timeout = login, timeout
        self._ssh: asyncssh.SSHClientConnection | None = None
        self._sftp: SFTPClient | None = None
        self._runner = asyncio.Runner(loop_factory=asyncio.SelectorEventLoop)
        self._loop, self._closed = self._runner.get_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._serve, name="loadbay-sftp", daemon=True)
        self._thread.start()

    def run(self, work: Callable[[SFTPClient, Callable[..., None]], Awaitable[T]]) -> T:
        """`work` gets the client, and a function to call on progress, which restarts the timeout."""
        future = asyncio.run_coroutine_threadsafe(self._timed(work), self._loop)
        try:
            return future.result()
        finally:
            future.cancel()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closed.set)
        self._thread.join(self._timeout)

    async def _timed(self, work: Callable[[SFTPClient, Callable[..., None]], Awaitable[T]]) -> T:
        if self._sftp is None:
            async with asyncio.timeout(self._timeout):
                self._ssh = self._ssh or await asyncssh.connect(**self._login, keepalive_interval=30)
                self._sftp = await self._ssh.start_sftp_client(path_errors="surrogateescape")
        # Cancelling would wait for the silent server to close the file. Dropping the connection fails all requests.
        last, is_late = self._loop.time(), False

        def alive(*_: object) -> None:
            nonlocal last
            last = self._loop.time()

        def watch() -> None:
            nonlocal timer, is_late
            if is_late := self._loop.time() >= last + self._timeout:
                self._drop()
            else:
                timer = self._loop.call_at(last + self._timeout, watch)

        timer = self._loop.call_later(self._timeout, watch)
        try:
            return await work(self._sftp, alive)
        except (asyncssh.Error, OSError):
            if is_late:
                raise TimeoutError from None
            raise
        finally:
            timer.cancel()

    def _drop(self) -> None:
        if self._ssh:
            self._ssh.abort()

    def _serve(self) -> None:
        with self._runner:
            self._runner.run(self._until_closed())

    async def _until_closed(self) -> None:
        await self._closed.wait()
        if self._ssh:
            self._ssh.close()
            await self._ssh.wait_closed()


async def _entries(sftp: SFTPClient, folder: str, alive: Callable[..., None]) -> list[FileInfo]:
    found, is_blank = [], True
    async for entry in sftp.scandir(folder or "."):
        alive()
        name, attrs, is_blank = str(entry.filename), entry.attrs, False
        if name in (".", "..") or "/" in name:
            continue
        if attrs.type == FILEXFER_TYPE_SYMLINK:
            # Links to folders are left out, since they can form loops.
            with suppress(*_ABSENT):
                target = await sftp.stat(join(folder, name))
                attrs = target if target.type == FILEXFER_TYPE_REGULAR else attrs
        if attrs.type in _LISTED:
            found.append(_info(join(folder, name), attrs))
    if is_blank:
        # OpenSSH lists nothing in a folder that may be read but not entered. This raises "denied" there.
        await sftp.stat(join(folder, "."))
    return found


async def _range(sftp: SFTPClient, path: str, offset: int, length: int | None, alive: Callable[..., None]) -> bytes:
    found, wanted = bytearray(), sys.maxsize if length is None else length
    async with sftp.open(path, "rb") as remote:
        while len(found) < wanted and (
            chunk := await remote.read(min(wanted - len(found), _CHUNK), offset + len(found))
        ):
            found += cast(bytes, chunk)
            alive()
    return bytes(found)


async def _put(sftp: SFTPClient, source: Path, path: str, alive: Callable[..., None]) -> None:
    async with sftp.open(path, "wb") as remote:
        with source.open("rb") as file:
            while chunk := file.read(_CHUNK):
                await remote.write(chunk)
                alive()
        with suppress(asyncssh.SFTPOpUnsupported):
            await remote.fsync()


def _info(path: str, attrs: SFTPAttrs) -> FileInfo:
    modified = attrs.mtime or None
    is_folder = attrs.type == FILEXFER_TYPE_DIRECTORY
    return FileInfo(path, attrs.size or 0, modified, str(modified or ""), is_folder, accessed=attrs.atime)
