"""SFTP, through asyncssh: it pipelines large reads at three times paramiko's speed."""

import asyncio
import logging
import sys
from collections.abc import Sequence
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
from loadbay.files.sftp_session import Alive, SftpSession, Work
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
        self._session: SftpSession | None = None

    def close(self) -> None:
        session, self._session = self._session, None
        if session:
            session.close()

    def read_many(self, files: Sequence[FileInfo]) -> dict[FileInfo, bytes]:
        try:
            contents = self._run(lambda sftp, alive: asyncio.gather(*(_whole(sftp, file, alive) for file in files)))
        except (asyncssh.Error, OSError):
            self.close()
            return {}
        return {file: content for file, content in zip(files, contents, strict=True) if content is not None}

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

    def _run(self, work: Work[T]) -> T:
        self._session = self._session or SftpSession(self._login, self._timeout)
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


async def _entries(sftp: SFTPClient, folder: str, alive: Alive) -> list[FileInfo]:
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


async def _whole(sftp: SFTPClient, file: FileInfo, alive: Alive) -> bytes | None:
    """None if it has changed since it was listed, or if the server refuses to have it open as well."""
    with suppress(asyncssh.SFTPError):
        content = await _range(sftp, file.path, 0, file.size, alive)
        if len(content) == file.size and file.is_same(_info(file.path, await sftp.stat(file.path))):
            return content
    return None


async def _range(sftp: SFTPClient, path: str, offset: int, length: int | None, alive: Alive) -> bytes:
    found, wanted = bytearray(), sys.maxsize if length is None else length
    async with sftp.open(path, "rb") as remote:
        while len(found) < wanted and (
            chunk := await remote.read(min(wanted - len(found), _CHUNK), offset + len(found))
        ):
            found += cast(bytes, chunk)
            alive()
    return bytes(found)


async def _put(sftp: SFTPClient, source: Path, path: str, alive: Alive) -> None:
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
