"""What became of one file. It holds counts, places and shapes, and never a row value."""

from dataclasses import dataclass, field, replace
from typing import Any

from loadbay.read.rejects import Reason
from loadbay.read.typed import TypedRead
from loadbay.records.names import listed


@dataclass
class FileReport:
    name: str
    status: str
    message: str = ""
    """Why it was not loaded, and what to do next."""
    read: int = 0
    loaded: int = 0
    rejected: int = 0
    filtered: int = 0
    inserted: int = 0
    updated: int = 0
    unchanged: int = 0
    superseded: int = 0
    deleted: int = 0
    adjusted: dict[str, int] = field(default_factory=dict)
    """By code, what a policy changed or skipped."""
    reasons: list[Reason] = field(default_factory=list)
    rejects_uri: str | None = None
    reasons_uri: str | None = None
    schema: list[dict[str, str]] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """The source's columns that were not taken."""
    drift: list[str] = field(default_factory=list)
    """How its columns differ from those of the feed's last file."""
    values: dict[str, str | None] = field(default_factory=dict)
    checks: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    load_id: str = ""
    uri: str = ""

    def take(self, typed: TypedRead) -> None:
        """Copy what a pass has found so far."""
        document, upstream = typed.document, typed.document.upstream
        self.read = typed.read + upstream.rejected + upstream.filtered
        self.rejected, self.filtered = typed.rejects.count + upstream.rejected, typed.filtered + upstream.filtered
        self.adjusted, self.reasons, self.left_out = dict(typed.adjusted), typed.rejects.reasons, typed.left_out
        self.values, self.uri = typed.reading.values, document.uri
        self.checks, self.notes = document.checks + typed.reading.checks, document.notes + typed.reading.notes
        self.schema = [
            {"name": mapping.name, "type": str(mapping.type)} | ({"table": table} if table else {})
            for table, mappings in typed.mappings.items()
            for mapping in mappings
        ]
        policies = typed.options.on_error
        self.notes += [
            f"warning: on_error.{code} let {count:,} through"
            for code, count in self.adjusted.items()
            if getattr(policies, code, None) == "warn"
        ]
        if upstream.rejected:
            self.notes.append(f"the reader rejected {upstream.rejected:,}: {upstream.rejects_uri}")

    def as_dict(self) -> dict[str, Any]:
        return vars(self) | {"reasons": [vars(reason) for reason in self.reasons]}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "FileReport":
        return replace(cls(**values), reasons=[Reason(**reason) for reason in values["reasons"]])

    def read_summary(self) -> str:
        """For a read that has no destination."""
        counts = f"{self.name}: {self.read:,} read, {self.loaded:,} kept, {self.rejected:,} rejected"
        return "\n  ".join([counts, *self.details()])

    def details(self) -> list[str]:
        """The lines that stand under its name in a summary."""
        lines = [self.message] if self.message else []
        lines += [str(reason) for reason in self.reasons[:5]]
        if len(self.reasons) > 5:
            lines.append("… and further reasons")
        if self.rejects_uri:
            lines += [f"rejected records: {self.rejects_uri}", f"reasons: {self.reasons_uri}"]
        if self.left_out:
            lines.append(f"columns left out: {listed(self.left_out)}")
        if self.drift:
            lines.append(f"since the last file: {'; '.join(self.drift)}")
        if self.adjusted:
            lines.append("by policy: " + ", ".join(f"{count:,} x {code}" for code, count in self.adjusted.items()))
        return lines + self.notes
