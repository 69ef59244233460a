"""Runs GnuPG in a private home, with no network, and with an agent that ends when we do."""

import os
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from loadbay.files.unwrap.compression import chunks_of
from loadbay.options.errors import OptionError, ServiceError

_ALWAYS = "--no-options --batch --no-tty --no-autostart --disable-dirmngr --no-auto-key-locate --no-auto-key-retrieve "
_ALWAYS += "--trust-model always --pinentry-mode loopback --no-symkey-cache --no-random-seed-file --lock-never"
_LONGEST_HOME = 80
"""Sockets lie in the home, and a socket's path holds about 100 bytes."""


class Status(defaultdict[str, list[list[str]]]):
    """gpg's status lines: for each keyword, the arguments of each line. `EXIT` holds the exit code, unless it is 0."""

    def __init__(self) -> None:
        super().__init__(list)

    def has(self, *keywords: str) -> bool:
        return any(self[keyword] for keyword in keywords)

    def column(self, keyword: str, at: int) -> set[str]:
        return {arguments[at] for arguments in self[keyword]}


class GnuPG:
    def __init__(self, workspace: Path, passphrase: str) -> None:
        self._passphrase = passphrase
        self._stack = ExitStack()
        self.home = Path(self._stack.enter_context(tempfile.TemporaryDirectory("", "", workspace, True)))
        if len(bytes(self.home)) > _LONGEST_HOME:
            link = Path(self._stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")), "home")
            link.symlink_to(self.home)
            self.home = link

    def start_agent(self) -> None:
        """The agent holds private keys. It lives as long as its command, which waits for our end of a pipe to close."""
        # A fixed count saves the agent from timing its own hash, which takes longer than most files.
        options = ["--homedir", self.home, "--disable-scdaemon", "--s2k-count", "65536"]
        command = [_program("gpg-agent"), *options, "--daemon", "/bin/sh", "-c", "echo ready; read line"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        keeper = self._stack.enter_context(subprocess.Popen(command, **pipes))  # type: ignore[call-overload]
        stop = [_program("gpg-connect-agent"), "--homedir", str(self.home), "--no-autostart", "KILLAGENT", "/bye"]
        self._stack.callback(lambda: subprocess.run(stop, capture_output=True, check=False))
        if not keeper.stdout.readline():
            raise ServiceError("gpg-agent did not start. Check that the worker may create sockets under TMPDIR.")

    def stream(self, status: Status, source: IO[bytes] | int, *arguments: str) -> Iterator[bytes]:
        """gpg's output. `status` is filled once that has ended. Its other words are dropped: they can quote data."""
        with tempfile.TemporaryFile(dir=self.home) as log, self._piped_passphrase() as passphrase:
            command = [_program("gpg"), "--homedir", str(self.home), *_ALWAYS.split()]
            command += ["--status-fd", str(log.fileno()), "--passphrase-fd", str(passphrase), *arguments]
            with subprocess.Popen(
                command,
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                pass_fds=(log.fileno(), passphrase),
            ) as process:
                try:
                    yield from chunks_of(process.stdout)  # type: ignore[arg-type]
                    process.wait()
                finally:
                    process.kill()
            log.seek(0)
            for _, keyword, *values in (line.decode(errors="replace").rstrip().split(" ") for line in log):
                status[keyword].append(values)
        if process.returncode:
            status["EXIT"].append([str(process.returncode)])

    def run(self, *arguments: str) -> tuple[str, Status]:
        status = Status()
        return b"".join(self.stream(status, subprocess.DEVNULL, *arguments)).decode(errors="replace"), status

    def close(self) -> None:
        self._stack.close()

    @contextmanager
    def _piped_passphrase(self) -> Iterator[int]:
        """It is never on a command line or a disk."""
        reader, writer = os.pipe()
        try:
            with os.fdopen(writer, "wb") as pipe:
                pipe.write(self._passphrase.encode() + b"\n")
            yield reader
        finally:
            os.close(reader)


def _program(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise OptionError(f"{name} is not installed. Install GnuPG 2.2 or later on the workers.")
