"""Where a task stands. The work updates it; a log, a progress bar or the UI reads it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass
class Progress:
    file: str = ""
    step: str = ""
    records: int = 0
    rejected: int = 0
    fraction: float = 0
    seconds: dict[str, float] = field(default_factory=dict)
    """The current file's time in each stage."""

    def start(self, file: str) -> None:
        self.file, self.records, self.rejected, self.fraction, self.seconds = file, 0, 0, 0, {}

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        self.step, started = name, time.monotonic()
        try:
            yield
        finally:
            self.seconds[name] = round(self.seconds.get(name, 0) + time.monotonic() - started, 3)

    @contextmanager
    def watched(self, seconds: float, show: Callable[["Progress"], object]) -> Iterator[None]:
        """Call `show` at this interval from a thread, so that it goes on during a long statement."""
        done = threading.Event()

        def watch() -> None:
            while not done.wait(seconds):
                show(self)

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()

    def __str__(self) -> str:
        share = f" ({self.fraction:.0%})" if self.fraction else ""
        return f"{self.file}: {self.step}, {self.records:,} records read{share}, {self.rejected:,} rejected"
