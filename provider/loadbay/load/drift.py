"""How a file's columns differ from those of the feed's last file."""

from typing import Any

from loadbay.load.history import History
from loadbay.read.report import FileReport


def drift(report: FileReport, history: History) -> list[str]:
    last = next((entry for entry in reversed(history.loads) if entry.records_read), None)
    if last is None or not report.read:
        return []
    earlier = last.details["report"]
    before, now = _columns(earlier["schema"], earlier["left_out"]), _columns(report.schema, report.left_out)
    changes = [f"{name!r} is new" for name in now if name not in before]
    changes += [f"{name!r} is gone" for name in before if name not in now]
    return changes + [
        f"{name!r} was {before[name]}, is {now[name]}" for name in now if before.get(name, now[name]) != now[name]
    ]


def _columns(schema: list[dict[str, Any]], left_out: list[str]) -> dict[str, str]:
    taken = {".".join(filter(None, [field.get("table"), field["name"]])): field["type"] for field in schema}
    return dict.fromkeys(left_out, "left out") | taken
