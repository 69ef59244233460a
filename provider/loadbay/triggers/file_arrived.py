"""Starts DAGs when files arrive."""

import asyncio
import hashlib
import json
from collections.abc import AsyncIterator
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from airflow.triggers.base import BaseEventTrigger, TriggerEvent

from loadbay.options.errors import OptionError, PermanentError
from loadbay.options.watch import Watch
from loadbay.triggers.polling import Poller

if TYPE_CHECKING:
    from loadbay.files.location import FileInfo

HANDOVER_SECONDS = 3
"""The time that the triggerer gets to store events before their files count as announced."""


class FileArrivedTrigger(BaseEventTrigger):
    """For an `AssetWatcher`: one event for each complete file, with its `path`, `name` and `size`.

    It takes the options of :class:`loadbay.TriggerFileSensor`, without Jinja.

    :param poke_interval: The seconds between two looks.
    :param queue: The triggerer's queue.
    """

    def __init__(self, *, poke_interval: float | timedelta = 60, queue: str | None = None, **options: Any) -> None:
        super().__init__()
        self.queue, self.options = queue, Watch.parse(options)
        self.poke_interval = poke_interval.total_seconds() if isinstance(poke_interval, timedelta) else poke_interval
        if "{{" in (given := json.dumps(self.options.given())):
            raise OptionError("A watcher belongs to no run, so its options cannot hold Jinja.")
        self._key = f"loadbay.announced.{_digest(given)}"

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.FileArrivedTrigger", self.options.given() | {"poke_interval": self.poke_interval}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        # Airflow restarts a watcher that ends at once, so this one never does.
        poller, announced = Poller(self.options, self.log), await self._recall()
        while True:
            files = await self._look(poller)
            if files is not None:
                present = {_digest(f"{file.path} {file.size} {file.modified}"): file for file in files}
                new = [mark for mark in present if mark not in announced][: self.options.max_files]
                for file in (present[mark] for mark in new):
                    yield TriggerEvent({"path": file.path, "name": file.name, "size": file.size})
                if new or not announced <= present.keys():
                    announced = announced.intersection(present).union(new)
                    await self._remember(announced)
            await asyncio.sleep(self.poke_interval)

    async def _look(self, poller: Poller) -> "list[FileInfo] | None":
        try:
            return await asyncio.to_thread(poller.files)
        except PermanentError as error:
            self.log.error("%s", error)
            return None

    async def _recall(self) -> set[str]:
        if self.asset_state_store is None:
            return set()
        try:
            return set(str(await self.asset_state_store.aget(self._key, "")).split())
        except ValueError:
            raise OptionError(
                "Several assets have equal watchers. Watch with one, and schedule all DAGs on it."
            ) from None

    async def _remember(self, announced: set[str]) -> None:
        """After the events, so that a crash repeats one rather than loses it."""
        if self.asset_state_store is not None:
            await asyncio.sleep(HANDOVER_SECONDS)
            await self.asset_state_store.aset(self._key, " ".join(sorted(announced)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
