"""Looks at a source again and again, for the sensor and the triggers."""

import asyncio
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any

from airflow.triggers.base import BaseTrigger, TriggerEvent

from loadbay.hooks.connections import AirflowConnections
from loadbay.options.errors import PermanentError, TransientError
from loadbay.options.watch import Watch

if TYPE_CHECKING:
    from loadbay.files.location import FileInfo


class Poller:
    def __init__(self, options: Watch, log: Any) -> None:
        self.options, self.log = options, log
        self._said = ""

    def files(self) -> "list[FileInfo] | None":
        """The complete files, or None while the source or the ledger is out of reach. It blocks."""
        from loadbay.load.watch import look

        try:
            found = look(self.options, AirflowConnections())
        except TransientError as error:
            self.say(f"Cannot look now, and will try again: {error}")
            return None
        self.say(f"Found {found.description}.")
        return found.files

    def paths(self) -> list[str]:
        return [file.path for file in self.files() or ()][: self.options.max_files]

    def say(self, words: str) -> None:
        """Only what has changed, so that a long wait has a short log."""
        if words != self._said:
            self.log.info("%s", words)
        self._said = words


class FilesReadyTrigger(BaseTrigger):
    """Waits in the triggerer for a deferred `TriggerFileSensor`."""

    def __init__(self, options: dict[str, Any], poke_interval: float) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.options, self.poke_interval = options, poke_interval

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.FilesReadyTrigger", {"options": self.options, "poke_interval": self.poke_interval}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        poller = Poller(Watch.parse(self.options), self.log)
        try:
            while not (paths := await asyncio.to_thread(poller.paths)):
                await asyncio.sleep(self.poke_interval)
        except PermanentError as error:
            yield TriggerEvent({"error": str(error)})
        else:
            yield TriggerEvent({"paths": paths})
