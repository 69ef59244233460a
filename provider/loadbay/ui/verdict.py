"""Answers for one task's run: did the table change, whose fault is it, and what comes next."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from loadbay.ui.instances import Instance
from loadbay.ui.status import Report, Status, urgency

TONES = ("failed", "warning", "running", "ok", "idle")
"""The most urgent first."""
_CLEAR = "Clear the task to try again: no record loads twice."
_FAULTS = {
    "file": ("Bad file", "Ask the sender for a corrected file. Or change the feed's options, and clear the task."),
    "source": ("The source did not deliver", "Ask the sender, then clear the task."),
    "feed": ("Wrong set-up", "Correct the DAG, the feed file or the connection, then clear the task."),
    "server": ("A server refused", "Check the connection's credentials and rights, then clear the task."),
    "temporary": ("A network or server fault", f"It may have passed. {_CLEAR}"),
    "stopped": ("The task was stopped", _CLEAR),
    "timeout": ("The task ran out of time", f"Look for a lock on the table, or raise execution_timeout. {_CLEAR}"),
    "died": ("The task died", f"Check the worker, for example for lack of memory. {_CLEAR}"),
    "start": ("The task failed before the load began", "Read the log, and check the task's templates and the worker."),
    "after": ("The task failed after its work was done", f"Read the log. {_CLEAR}"),
    "upstream": ("An upstream task failed", "Open the run and look at the task that failed."),
    "unexpected": ("An unexpected error", f"Read the log. {_CLEAR}"),
}  # fmt: skip
_CONCERNS = {
    "failed_earlier": ("{} failed in an earlier run", "Clear that run's task, or give up with loadbay dismiss."),
    "held": ("{} held back by a failed file", "Load or dismiss the file that failed."),
}  # fmt: skip


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _fault_of(instance: Instance) -> str:
    status = instance.status
    if instance.state == "upstream_failed":
        return "upstream"
    if instance.state not in ("failed", "up_for_retry"):
        return ""
    if status is None or (instance.state == "failed" and status.attempt < instance.try_number):
        return "start"
    return (status.fault or "after") if status.finished else "died"


@dataclass
class Verdict:
    """Of one task instance, or of a mapped task's instances for one feed."""

    instances: list[Instance]

    @cached_property
    def statuses(self) -> list[Status]:
        return [instance.status for instance in self.instances if instance.status]

    @cached_property
    def about(self) -> Status:
        return self.statuses[0] if self.statuses else Status(table="The table")

    @cached_property
    def counts(self) -> Counter[str]:
        return sum((Counter(status.counts) for status in self.statuses), Counter())

    @cached_property
    def file_counts(self) -> Counter[str]:
        return sum((Counter(status.files) for status in self.statuses), Counter())

    @cached_property
    def culprit(self) -> Instance | None:
        return next(filter(_fault_of, self.instances), None)

    @property
    def fault(self) -> str:
        return _fault_of(self.culprit) if self.culprit else ""

    @property
    def is_pending(self) -> bool:
        return any(
            i.state not in ("success", "skipped", "failed", "upstream_failed", "removed") for i in self.instances
        )

    @property
    def running(self) -> list[dict[str, Any]]:
        """The progress of each instance that is at work."""
        return [
            i.status.progress
            for i in self.instances
            if i.state == "running" and i.status and i.status.attempt == i.try_number and not i.status.finished
        ]

    @property
    def tone(self) -> str:
        if self.culprit:
            return "failed"
        if self.is_pending:
            return "running"
        if self.concerns:
            return "warning"
        return "ok" if any(instance.state == "success" for instance in self.instances) else "idle"

    @property
    def headline(self) -> str:
        about, changes = self.about, {status.changed for status in self.statuses}
        if not self.statuses and self.tone == "ok":
            return "This task's report is no longer stored"
        if self.tone == "running" and not any(instance.state == "running" for instance in self.instances):
            return "Waiting to run"
        if not about.table:
            read = f"Read {plural(self.counts['read'], 'record')}" if self.file_counts else "Done"
            return {"failed": "Nothing was handed on", "running": "Reading", "idle": "Nothing to read"}.get(
                self.tone, read
            )
        if about.dry_run:
            return f"Dry run: {about.table} did not change"
        if self.tone == "running":
            return f"Loading into {about.table}"
        if True in changes:
            return f"{about.table} changed{', but the task failed' * bool(self.culprit)}"
        return f"{about.table} may have changed" if None in changes else f"{about.table} did not change"

    @property
    def blame(self) -> str:
        return _FAULTS.get(self.fault, _FAULTS["unexpected"])[0] if self.fault else ""

    @property
    def message(self) -> str:
        status = self.culprit and self.culprit.status
        if not status or self.fault in ("start", "upstream"):
            return ""
        if self.fault in ("died", "stopped", "timeout") and status.progress.get("file"):
            stage = f", in the {step} stage" if (step := status.progress["step"]) else ""
            return f"It was last seen at {status.progress['file']}{stage}."
        return status.message

    @cached_property
    def concerns(self) -> list[tuple[str, str]]:
        """What needs a look though nothing failed, each with what to do."""
        found = [
            (words.format(plural(self.file_counts[status], "file")), advice)
            for status, (words, advice) in _CONCERNS.items()
            if self.file_counts[status]
        ]
        if rejected := self.counts["rejected"]:
            # In replace mode, a file with only the corrections would take the place of all other rows.
            what = "the whole file" if self.about.mode == "replace" else "the reject file"
            advice = f"Have {what} corrected and delivered under a new name."
            found.append((f"{plural(rejected, 'record')} rejected", advice))
        if any(status.drifted for status in self.statuses):
            found.append(
                ("The columns differ from the last file's", "Ask the sender whether the change of columns is meant.")
            )
        return found

    @property
    def advice(self) -> str:
        if self.culprit and self.culprit.state == "up_for_retry":
            return "Nothing yet: Airflow will try again, and no record loads twice."
        if self.fault:
            return _FAULTS.get(self.fault, _FAULTS["unexpected"])[1]
        return " ".join(advice for _, advice in self.concerns)

    @cached_property
    def files(self) -> list[Report]:
        return sorted((file for i in self.instances for file in i.listing.get("files", ())), key=urgency)

    @property
    def layout(self) -> dict[str, Any]:
        """The listing that holds the newest schema."""
        return next((i.listing for i in reversed(self.instances) if i.listing.get("schema")), {})


def verdicts(instances: list[Instance]) -> list[Verdict]:
    """One for each task and feed of a run, the most urgent first."""
    groups: dict[tuple[str, str], list[Instance]] = {}
    for (_, task_id, feed), instance in by_feed(instances):
        groups.setdefault((task_id, feed), []).append(instance)
    return sorted(map(Verdict, groups.values()), key=lambda verdict: TONES.index(verdict.tone))


def by_feed(instances: list[Instance]) -> list[tuple[tuple[str, str, str], Instance]]:
    """Each with its DAG, task and feed. One that stored nothing goes with its task's first feed."""
    known = {(i.dag_id, i.task_id): i.status.feed for i in reversed(instances) if i.status}
    return [
        ((i.dag_id, i.task_id, i.status.feed if i.status else known.get((i.dag_id, i.task_id), "")), i)
        for i in instances
    ]
