"""Short ways to read and load files in a test."""

import csv
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from loadbay.hooks.connections import AirflowConnections
from loadbay.load.run import load
from loadbay.options.feed import Feed
from loadbay.options.input import Input
from loadbay.outputs.reader import Reader
from loadbay.read.intake import Intake
from loadbay.read.progress import Progress
from loadbay.read.report import FileReport

TOLERANT = {"max_count": 10**9}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def reasons_in(folder):
    """The rows of every reasons file, as dicts."""
    rows = []
    for path in sorted(Path(folder).glob("*.reasons.csv")):
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows += csv.DictReader(file)
    return rows


class Bay:
    """A feed from `inbox` into the table `t`, with rejects in `rejects`."""

    def __init__(self, db, folder):
        self.db, self.folder = db, folder
        self.inbox, self.rejects = folder / "inbox", folder / "rejects"
        self.inbox.mkdir(exist_ok=True)

    def put(self, name, content):
        return write(self.inbox / name, content)

    def options(self, mode="append", **options):
        """A feed's options. `rejects=None` leaves them out; a dict adds to them."""
        rejects = options.pop("rejects", {})
        defaults = {"path": None if "records" in options else str(self.inbox), "settle_seconds": 0, "mode": mode}
        defaults |= {"destination_conn_id": self.db.url, "destination_table": "t"}
        return defaults | {"rejects": None if rejects is None else {"path": str(self.rejects)} | rejects} | options

    def load(self, mode="append", run=None, **options):
        return load(Feed.parse(self.options(mode, **options)), AirflowConnections(), run)

    def rows(self, columns="*", table="t"):
        return self.db.sql(f"SELECT {columns} FROM {table} ORDER BY 1")

    def reasons(self):
        return [(int(row["line"]), row["code"]) for row in reasons_in(self.rejects)]

    def rejected(self):
        (path,) = self.rejects.glob("*.rejected")
        return path.read_bytes()


def statuses(result):
    return {file.name: file.status for file in result.files}


def counts(result):
    return tuple(result.total(count) for count in ("read", "loaded", "rejected"))


@dataclass
class Read:
    report: FileReport | None = None
    tables: dict = field(default_factory=dict)
    """Each table's rows, as dicts."""
    reasons: list = field(default_factory=list)
    rejected: bytes = b""

    @property
    def rows(self):
        (rows,) = self.tables.values() or [[]]
        return rows

    @property
    def values(self):
        return [tuple(row.values()) for row in self.rows]

    @property
    def faults(self):
        return [(int(reason["line"]), reason["code"]) for reason in self.reasons]


def read(path, folder, file_format=None, **options):
    """Read one file as a reader operator does, with its rejects in `folder`."""
    for old in Path(folder).glob("rejects/*"):
        old.unlink()
    rejects = {"path": str(folder / "rejects")} | TOLERANT
    options = {"path": str(path), "file_format": file_format, "rejects": rejects, "settle_seconds": 0} | options
    result = Read()
    with closing(Intake(Input.parse(options), AirflowConnections(), Progress())) as intake:
        reader = Reader(intake)
        listing = reader.pick()
        if reader.infers:
            reader.infer(reader.documents(listing))
        for document in reader.documents(listing):
            for batch in reader.batches(document):
                result.tables.setdefault(batch.table, []).extend(batch.frame.to_dicts())
    result.report, result.reasons = reader.reports[-1], reasons_in(folder / "rejects")
    result.rejected = b"".join(path.read_bytes() for path in sorted(folder.glob("rejects/*.rejected")))
    return result


def cli(*arguments, **options):
    """Run the real command."""
    command = [sys.executable, "-m", "loadbay", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
