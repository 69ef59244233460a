"""Where a task stands. The work updates it; a log, a progress bar or the UI reads it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Progress:
    file: str = ""
    step: str = ""
    records: int = 0
    rejected: int = 0
    fraction: float = 0
    seconds: dict[str, float] = field(default_factory=dict)
    """The current file's time in each stage, less that of the stages inside it."""
    outcome: Callable[[], dict[str, Any]] = dict
    """The work sets it, to give its result so far. That is all there is when it raises."""
    cancel: Callable[[], object] = lambda: None
    """The work sets it, to stop its running statement from another thread."""
    around: Callable[[str], AbstractContextManager[object]] = nullcontext
    """The watcher sets it, to wrap each stage."""
    _since: float = field(default_factory=time.monotonic)

    def start(self, file: str) -> None:
        self.file, self.step, self.records, self.rejected, self.fraction, self.seconds = file, "", 0, 0, 0, {}

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        outer = self.step
        with self.around(name):
            self._switch(name)
            try:
                yield
            finally:
                self._switch(outer)

    def _switch(self, step: str) -> None:
        now = time.monotonic()
        if self.step:
            self.seconds[self.step] = round(self.seconds.get(self.step, 0) + now - self._since, 3)
        self.step, self._since = step, now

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
        where = ": ".join(filter(None, [self.file, self.step])) or "starting"
        return f"{where}, {self.records:,} records read{share}, {self.rejected:,} rejected"
