"""The rows of the page of all feeds."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property

from loadbay.ui.instances import Instance
from loadbay.ui.verdict import TONES, Verdict, by_feed

DAYS = 14


@dataclass
class Day:
    date: date
    loaded: int = 0
    rejected: int = 0
    failures: int = 0


@dataclass
class FeedRow:
    dag_id: str
    name: str
    instances: list[Instance]
    """Newest first."""
    today: date

    @cached_property
    def runs(self) -> list[Verdict]:
        runs: dict[str, list[Instance]] = {}
        for instance in self.instances:
            runs.setdefault(instance.run_id, []).append(instance)
        return [Verdict(instances) for instances in runs.values()]

    @cached_property
    def current(self) -> Verdict:
        """The last run. One that found nothing new mends no bad file, so it does not hide the run that had one."""
        last = self.runs[0]
        eventful = next((run for run in self.runs if any(i.state != "skipped" for i in run.instances)), last)
        if eventful.fault == "file" or (last.tone == "idle" and not eventful.fault):
            return eventful
        return last

    @cached_property
    def last_load(self) -> Verdict | None:
        return next((run for run in self.runs if run.file_counts["loaded"] and not run.about.dry_run), None)

    @cached_property
    def days(self) -> list[Day]:
        days = {day: Day(day) for day in (self.today - timedelta(ago) for ago in reversed(range(DAYS)))}
        for instance in self.instances:
            if day := days.get(instance.when.date()):
                day.failures += instance.state in ("failed", "upstream_failed")
                if instance.status and not instance.status.dry_run:
                    day.loaded += instance.status.counts.get("loaded", 0)
                    day.rejected += instance.status.counts.get("rejected", 0)
        return list(days.values())

    @property
    def peak(self) -> int:
        return max(day.loaded + day.rejected for day in self.days) or 1


def feed_rows(instances: list[Instance], today: date) -> list[FeedRow]:
    """Failures first. Tasks that only read are left out: their load fails with them."""
    groups: dict[tuple[str, str, str], list[Instance]] = {}
    for key, instance in by_feed(instances):
        if not instance.status or instance.status.table:
            groups.setdefault(key, []).append(instance)
    rows = [FeedRow(dag_id, feed or dag_id, group, today) for (dag_id, _, feed), group in groups.items()]
    return sorted(rows, key=lambda row: (TONES.index(row.current.tone), row.name))
