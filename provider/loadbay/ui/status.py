"""What a task keeps in Airflow's task state store for the pages. Unlike an XCom, it outlives a failed attempt."""

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

VERSION = 1
STATUS_KEY, FILES_KEY = "loadbay.status", "loadbay.files"
COUNTS = ("read", "loaded", "rejected", "filtered", "inserted", "updated", "unchanged", "superseded", "deleted")
FAILED = ("failed", "blocking")
TAKEN = ("loaded", "read")
_URGENCY = (*FAILED, "failed_earlier", "held", "waiting", *TAKEN, "loaded_earlier")
_MOST_BYTES, _MOST_COLUMNS = 60_000, 200
"""The store warns of a value over 64 KiB."""

Report = dict[str, Any]
"""A file's report, as in a result."""


@dataclass
class Status:
    """One attempt in a few hundred bytes, since the page of all feeds reads thousands."""

    attempt: int = 0
    feed: str = ""
    table: str = ""
    """Empty for a task that only reads."""
    mode: str = ""
    dry_run: bool = False
    finished: bool = False
    changed: bool | None = None
    """None where it is not known."""
    counts: dict[str, int] = field(default_factory=dict)
    files: dict[str, int] = field(default_factory=dict)
    """How many have each status."""
    drifted: bool = False
    fault: str = ""
    """`file`, `source`, `feed`, `server`, `temporary`, `stopped`, `timeout` or `unexpected`."""
    message: str = ""
    notes: list[str] = field(default_factory=list)
    progress: dict[str, Any] = field(default_factory=dict)
    version: int = VERSION

    def take(self, result: dict[str, Any]) -> None:
        """Sum up a result, or the part of it that is known."""
        reports = reports_in(result)
        taken = [report for report in reports if report["status"] in TAKEN]
        self.feed, self.table = result.get("feed", self.feed), result.get("table", self.table)
        self.counts = {count: sum(report[count] for report in taken) for count in COUNTS}
        self.files = dict(Counter(report["status"] for report in reports))
        if result.get("skipped"):
            self.files["skipped"] = result["skipped"]
        self.drifted, self.notes = any(report.get("drift") for report in taken), result.get("notes", [])[:5]
        if culprit := next((report for report in reports if report["status"] in FAILED), None):
            self.fault, self.message = "file", f"{culprit['name']}: {culprit['message']}"


def reports_in(result: dict[str, Any]) -> list[Report]:
    files = result.get("files")
    return [file for file in files if isinstance(file, dict) and "status" in file] if isinstance(files, list) else []


def urgency(report: Report) -> tuple[int, bool, bool]:
    """Sorts the files that need a person first."""
    rank = _URGENCY.index(report["status"]) if report["status"] in _URGENCY else len(_URGENCY)
    return rank, not report["rejected"], not report.get("drift")


def listing(reports: list[Report]) -> dict[str, Any]:
    """The newest schema, and as many files as fit. Cells asked for by name stay out, since they are values."""
    schema: list[dict[str, str]] = next((report["schema"] for report in reversed(reports) if report["schema"]), [])
    kept: dict[str, Any] = {"version": VERSION, "schema": schema[:_MOST_COLUMNS], "columns": len(schema), "files": []}
    size = len(json.dumps(kept))
    for report in sorted(reports, key=urgency):
        short = {name: value for name, value in report.items() if name not in ("schema", "values")}
        short["left_out"] = report["left_out"][:_MOST_COLUMNS]
        size += len(json.dumps(short)) + 2
        if size > _MOST_BYTES and kept["files"]:
            break
        kept["files"].append(short)
    return kept
