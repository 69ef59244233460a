"""Tells the log and the UI how a task is going. A fault in here never fails the task."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException, AirflowTaskTimeout, TaskDeferred

from loadbay.operators.stopping import TaskStopped
from loadbay.options.errors import DataError, OptionError, PermanentError, TransientError
from loadbay.read.progress import Progress
from loadbay.ui.status import FILES_KEY, STATUS_KEY, Status, listing, reports_in

UI_SECONDS, LOG_SECONDS = 3, 30
_MOST_GROUPS, _MOST_CHARACTERS = 200, 1000
_FAULTS: dict[type[BaseException], str] = {
    DataError: "file",
    OptionError: "feed",
    PermanentError: "server",
    TransientError: "temporary",
    AirflowFailException: "source",
    AirflowTaskTimeout: "timeout",
    TaskStopped: "stopped",
}


class Monitor:
    def __init__(self, context: Context, log: Any) -> None:
        self.progress = Progress(around=self._stage)
        self.status = Status(context["ti"].try_number)
        self._store, self._log = context.get("task_state_store"), log
        self._logged_at, self._groups, self._listed = time.monotonic(), 0, -1
        self._stopped_at: dict[str, str] = {}
        self._changed_earlier: bool | None = False

    @contextmanager
    def reporting(self) -> Iterator[None]:
        self._recall_last_attempt()
        self._publish()
        try:
            with self.progress.watched(UI_SECONDS, self._tick):
                yield
        except (AirflowSkipException, TaskDeferred):
            self._publish(finished=True)
            raise
        except BaseException as error:
            self._publish(finished=True, error=error)
            raise
        self._publish(finished=True)

    def _recall_last_attempt(self) -> None:
        with self._harmlessly():
            last = self._store.get(STATUS_KEY) if self._store is not None and self.status.attempt > 1 else None
            if isinstance(last, dict):
                self._changed_earlier = None if last.get("changed") is None else bool(last["changed"])

    def _tick(self, progress: Progress) -> None:
        if time.monotonic() - self._logged_at >= LOG_SECONDS:
            self._logged_at = time.monotonic()
            self._log.info("%s", progress)
        if _threads_can_reach_airflow():
            self._publish()

    def _publish(self, finished: bool = False, error: BaseException | None = None) -> None:
        if self._store is None:
            return
        with self._harmlessly():
            status, result = self.status, self.progress.outcome()
            status.take(result)
            status.finished, status.changed = finished, self._changed(result, finished, error)
            names = ("file", "step", "records", "rejected", "fraction")
            status.progress = {name: getattr(self.progress, name) for name in names} | self._stopped_at
            if error and not (status.fault and isinstance(error, AirflowFailException | DataError) and status.table):
                status.fault, status.message = _blame(error)
            status.message = status.message[:_MOST_CHARACTERS]
            reports = reports_in(result)
            if finished or len(reports) != self._listed:
                self._store.set(FILES_KEY, listing(reports))
                self._listed = len(reports)
            self._store.set(STATUS_KEY, asdict(status))

    def _changed(self, result: dict[str, Any], finished: bool, error: BaseException | None) -> bool | None:
        if result.get("changed") or self._changed_earlier:
            return True
        if finished and (error is None or isinstance(error, AirflowFailException)):
            return False
        # A commit that was cut off can have gone either way, and a task that dies has no last word.
        is_in_doubt = not finished or (self.progress.step == "commit" and not self.status.dry_run)
        return None if is_in_doubt else self._changed_earlier

    @contextmanager
    def _harmlessly(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._log.warning("The Loadbay tab was not updated (%s). The work goes on.", type(error).__name__)

    @contextmanager
    def _stage(self, name: str) -> Iterator[None]:
        try:
            with self._log_group(name):
                yield
        except (TaskStopped, AirflowTaskTimeout):
            self._stopped_at.setdefault("step", name)
            raise

    @contextmanager
    def _log_group(self, stage: str) -> Iterator[None]:
        self._groups += 1
        if self._groups > _MOST_GROUPS:
            yield
            return
        started, file = time.monotonic(), self.progress.file
        self._log.info("::group::%s", f"{stage}: {file}" if file else stage)
        try:
            yield
        finally:
            self._log.info("%s took %.2f s", stage, time.monotonic() - started)
            self._log.info("::endgroup::")


def _blame(error: BaseException) -> tuple[str, str]:
    fault = next((fault for kind, fault in _FAULTS.items() if isinstance(error, kind)), "unexpected")
    if fault == "unexpected":
        return fault, f"It raised {type(error).__name__}."  # Another library's words can hold row values.
    return fault, "" if fault in ("timeout", "stopped") else str(error).partition("\n")[0]


def _threads_can_reach_airflow() -> bool:
    """Under `airflow dags test` the channel is not safe for two threads."""
    from airflow.sdk.execution_time import comms, task_runner

    return isinstance(getattr(task_runner, "SUPERVISOR_COMMS", None), comms.CommsDecoder)
