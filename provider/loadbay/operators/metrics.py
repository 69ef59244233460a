"""A load's figures, for Airflow's StatsD or OpenTelemetry backend."""

from collections import Counter
from datetime import timedelta
from typing import TYPE_CHECKING

from airflow.sdk.observability import stats

if TYPE_CHECKING:
    from loadbay.load.result import Result


def emit(result: "Result") -> None:
    # Plain StatsD has no tags, so the feed is in the name too. Its dots would add levels.
    feed = stats.normalize_name_for_stats(result.feed, log_warning=False).replace(".", "_")[:150]
    tags = {"feed": feed, "mode": result.mode}
    counts = {f"records.{count}": result.total(count) for count in ("read", "loaded", "rejected", "filtered")}
    counts |= Counter(f"files.{file.status}" for file in result.files if file.status != "skipped")
    for name, count in counts.items():
        if count:
            stats.incr(f"loadbay.{name}.{feed}", count, tags=tags)
    for file in result.having("loaded"):
        for stage, seconds in file.seconds.items():
            stats.timing(f"loadbay.stage.{stage}.{feed}", timedelta(seconds=seconds), tags=tags)
