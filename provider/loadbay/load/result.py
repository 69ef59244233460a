"""The result of a load, and the summary that says whether the table changed, why not, and what to do next."""

from dataclasses import dataclass, field
from typing import Any

from loadbay.read.report import FileReport

_COUNTS = ("read", "loaded", "rejected", "filtered")
_OUTCOMES = ("inserted", "updated", "unchanged", "superseded", "deleted")
_LISTED = 100


@dataclass
class Result:
    feed: str
    table: str
    mode: str
    dry_run: bool = False
    files: list[FileReport] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def having(self, *statuses: str) -> list[FileReport]:
        return [file for file in self.files if file.status in statuses]

    @property
    def failed(self) -> bool:
        return bool(self.having("failed", "blocking"))

    @property
    def has_news(self) -> bool:
        """Something was committed that those downstream have not heard of."""
        return bool(self.having("loaded", "loaded_earlier"))

    @property
    def found_nothing(self) -> bool:
        """No new file came."""
        return not self.has_news and not self.having("duplicate", "superseded")

    @property
    def changed(self) -> bool:
        loads = self.having("loaded", "loaded_earlier")
        return not self.dry_run and any(file.inserted or file.updated or file.deleted for file in loads)

    def total(self, count: str) -> int:
        """Over the files that this run loaded."""
        return sum(getattr(file, count) for file in self.having("loaded"))

    def as_dict(self) -> dict[str, Any]:
        """Plain JSON. Of many files that were loaded long ago, only the last hundred are listed."""
        old = {id(file) for file in self.having("skipped")[:-_LISTED]}
        return {
            **{count: self.total(count) for count in _COUNTS + _OUTCOMES},
            "feed": self.feed,
            "table": self.table,
            "mode": self.mode,
            "dry_run": self.dry_run,
            "changed": self.changed,
            "failed": self.failed,
            "skipped": len(self.having("skipped")),
            "notes": self.notes,
            "files": [file.as_dict() for file in self.files if id(file) not in old],
        }

    def summary(self) -> str:
        lines = [self._headline(), *(f"  {note}" for note in self.notes)]
        clean = [file for file in self.having("loaded") if not file.details()]
        hidden = {id(file) for file in self.having("skipped") + clean[10:]}
        for file in self.files:
            if id(file) not in hidden:
                counts = f", {_counts({count: getattr(file, count) for count in _COUNTS})}" if file.read else ""
                lines.append(f"  {file.name}: {file.status.replace('_', ' ')}{counts}")
                lines += [f"    {line}" for line in file.details()]
        if len(clean) > 10:
            lines.append(f"  {len(clean) - 10:,} more file(s): loaded with no rejects")
        if skipped := self.having("skipped"):
            lines.append(f"  {skipped[0].name if len(skipped) == 1 else f'{len(skipped):,} files'}: already loaded")
        return "\n".join(lines)

    def _headline(self) -> str:
        state = "changed" if self.changed else "did not change"
        headline = f"Dry run, rolled back: {self.table} did not change" if self.dry_run else f"{self.table} {state}"
        if self.having("loaded"):
            headline += f": {_counts({count: self.total(count) for count in _COUNTS})}"
            if self.mode in ("upsert", "replace"):
                headline += f" ({', '.join(f'{self.total(o):,} {o}' for o in _OUTCOMES if self.total(o)) or 'no rows'})"
        if self.failed:
            return f"{headline}. {len(self.having('failed', 'blocking'))} file(s) failed."
        return f"{headline}." if self.has_news else f"{headline}: nothing new to load."


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count or name != "filtered")
