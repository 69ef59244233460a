"""Reads the lines of FTP listings."""

import re
from calendar import timegm
from datetime import datetime, timedelta
from typing import NamedTuple

from loadbay.options.errors import ServiceError

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_UNIX = re.compile(
    rf"(?P<kind>[-a-z])\S{{9}}.*?\s(?P<size>\d+)\s+(?P<month>{'|'.join(_MONTHS)})\s+(?P<day>\d+)\s+"
    r"(?:(?P<hour>\d+):(?P<minute>\d\d)|(?P<year>\d{4})) (?P<name>.+)",
    re.IGNORECASE,
)
_DOS = re.compile(
    r"(?P<month>\d\d)-(?P<day>\d\d)-(?P<year>\d{2,4})\s+(?P<hour>\d\d):(?P<minute>\d\d)(?P<half>[AP]M)?\s+"
    r"(?:<DIR>\s+|(?P<size>\d+) )(?P<name>.+)"
)


class Entry(NamedTuple):
    name: str
    kind: str
    """`file`, `folder`, `link` or `other`."""
    size: int
    modified: float | None
    is_precise: bool = False


def machine_entry(line: str) -> Entry:
    """A line of MLSD or MLST (RFC 3659)."""
    text, _, name = line.partition(" ")
    facts = {key.lower(): value for key, _, value in (fact.partition("=") for fact in text.split(";"))}
    kind = facts.get("type", "file").lower()
    kind = "link" if "link" in kind else {"file": "file", "dir": "folder"}.get(kind, "other")
    modified = exact_time(facts.get("modify", ""))
    return Entry(name.rpartition("/")[2], kind, int(facts.get("size", 0)), modified, modified is not None)


def exact_time(text: str) -> float | None:
    """`YYYYMMDDHHMMSS` in UTC. Fractions are dropped, since a server may give them in one answer and not another."""
    match = re.match(r"(\d{4})" + r"(\d\d)" * 5, text)
    return match and timegm(tuple(map(int, match.groups())))


def listed_entry(line: str, now: datetime) -> Entry | None:
    """A line of LIST. Its time is in minutes or days, and in the server's zone."""
    if match := _UNIX.fullmatch(line):
        kind = {"-": "file", "d": "folder", "l": "link"}.get(match["kind"], "other")
        name = match["name"].partition(" -> ")[0] if kind == "link" else match["name"]
        return Entry(name, kind, int(match["size"]), _unix_time(match, now))
    if match := _DOS.fullmatch(line):
        year, hour = int(match["year"]), int(match["hour"])
        year += 0 if year > 99 else 1900 if year > 69 else 2000
        hour = hour % 12 + 12 * (match["half"] == "PM") if match["half"] else hour
        modified = timegm((year, int(match["month"]), int(match["day"]), hour, int(match["minute"]), 0))
        return Entry(match["name"], "file" if match["size"] else "folder", int(match["size"] or 0), modified)
    if line.lower().startswith("total "):
        return None
    raise ServiceError("its listing is neither in Unix nor in Windows form. Ask the server's owner to turn on MLSD.")


def _unix_time(match: re.Match[str], now: datetime) -> float:
    rest = (
        _MONTHS.index(match["month"].lower()) + 1,
        *(int(match[part] or 0) for part in ("day", "hour", "minute")),
        0,
    )
    years = [int(match["year"])] if match["year"] else range(now.year - 1, now.year + 2)
    times = [timegm((year, *rest)) for year in years]
    # With no year it is the latest such time, allowing for a zone ahead of ours.
    return max((time for time in times if time <= (now + timedelta(days=2)).timestamp()), default=times[0])
