"""Downloads the next small file while the one before it loads, which hides the server's latency."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from loadbay.read.pick import Picked

_MOST_BYTES = 8 << 20
"""A task that is stopped waits for the download."""


class Prefetch:
    def __init__(self, download: Callable[[Picked, Path], Path], workspace: Path) -> None:
        self._download, self._folder = download, workspace / "next"
        self._folder.mkdir()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="loadbay")
        self._coming: dict[Picked, Future[Path]] = {}

    def start(self, picked: Picked) -> None:
        if 0 < picked.file.size <= _MOST_BYTES:
            self._coming = {picked: self._thread.submit(self._download, picked, self._folder)}

    def take(self, picked: Picked, folder: Path) -> Path:
        """The file, whether it was started or not."""
        if (coming := self._coming.pop(picked, None)) is None:
            return self._download(picked, folder)
        path = coming.result()
        return path.rename(folder / path.name) if path.parent == self._folder else path

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
