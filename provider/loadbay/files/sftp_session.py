"""One SFTP login, for blocking callers."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from typing import Any

import asyncssh
from asyncssh import SFTPClient

from loadbay.files.remote import T

Alive = Callable[..., None]
"""Called on progress, to restart the timeout."""
Work = Callable[[SFTPClient, Alive], Awaitable[T]]


class SftpSession:
    """Its loop has a thread, so that it answers the server's keep-alives during a long load."""

    def __init__(self, login: dict[str, Any], timeout: float) -> None:
        self._login, self._timeout = login, timeout
        self._ssh: asyncssh.SSHClientConnection | None = None
        self._sftp: SFTPClient | None = None
        self._runner = asyncio.Runner(loop_factory=asyncio.SelectorEventLoop)
        self._loop, self._closed = self._runner.get_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._serve, name="loadbay-sftp", daemon=True)
        self._thread.start()

    def run(self, work: Work[T]) -> T:
        future = asyncio.run_coroutine_threadsafe(self._timed(work), self._loop)
        try:
            return future.result()
        finally:
            future.cancel()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closed.set)
        self._thread.join(self._timeout)

    async def _timed(self, work: Work[T]) -> T:
        if self._sftp is None:
            async with asyncio.timeout(self._timeout):
                self._ssh = self._ssh or await asyncssh.connect(**self._login, keepalive_interval=30)
                self._sftp = await self._ssh.start_sftp_client(path_errors="surrogateescape")
        assert self._ssh
        watchdog = _Watchdog(self._ssh, self._timeout)
        try:
            return await work(self._sftp, watchdog.alive)
        except (asyncssh.Error, OSError):
            if watchdog.has_fired:
                raise TimeoutError from None
            raise
        finally:
            watchdog.timer.cancel()

    def _serve(self) -> None:
        with self._runner:
            self._runner.run(self._until_closed())

    async def _until_closed(self) -> None:
        await self._closed.wait()
        if self._ssh:
            self._ssh.close()
            await self._ssh.wait_closed()


class _Watchdog:
    """Drops a silent connection, which fails its requests. Cancelling them would wait for the server to close files."""

    def __init__(self, ssh: asyncssh.SSHClientConnection, seconds: float) -> None:
        self._ssh, self._seconds, self._loop = ssh, seconds, asyncio.get_running_loop()
        self.has_fired, self.timer = False, self._loop.call_later(seconds, self._check)
        self.alive()

    def alive(self, *_: object) -> None:
        self._deadline = self._loop.time() + self._seconds

    def _check(self) -> None:
        self.has_fired = self._loop.time() >= self._deadline
        if self.has_fired:
            self._ssh.abort()
        else:
            self.timer = self._loop.call_at(self._deadline, self._check)
