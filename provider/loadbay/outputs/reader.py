"""A read with no destination: typed batches for the caller, and reject files for the rest."""

import hashlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from typing import Any

from loadbay.files.workspace import scratch
from loadbay.options.errors import DataError
from loadbay.options.schema import Field
from loadbay.outputs.reject_files import publish_rejects
from loadbay.read.document import Document
from loadbay.read.extras import Extras
from loadbay.read.families import whole_families
from loadbay.read.intake import Intake
from loadbay.read.pick import Listing, Picker
from loadbay.read.rejects import RejectLog, check_limits
from loadbay.read.report import FileReport
from loadbay.read.schemas import INFER, resolve_schemas
from loadbay.read.survey import Survey
from loadbay.read.typed import TypedRead, new_reading
from loadbay.records.batch import Batch
from loadbay.records.names import listed


class Reader:
    """Reads documents of any origin by the options of its intake."""

    def __init__(self, intake: Intake) -> None:
        self.intake, self.options = intake, intake.options
        self.schemas = resolve_schemas(self.options, intake.locations, intake.folder)
        self.task = ""
        """Keeps this reader's reject files apart from those of others that read the same file."""
        self.reports: list[FileReport] = []
        self._started = datetime.now(UTC)

    def pick(self) -> Listing:
        rejects = self.options.rejects
        return Picker(self.options, self.intake.locations, (rejects.path,) if rejects else ()).pick()

    def documents(self, listing: Listing) -> Iterator[Document]:
        """Each is readable until the next is asked for."""
        files = listing.ready
        for at, picked in enumerate(files, 1):
            self.intake.progress.start(picked.name)
            receiving = self.intake.receive(picked, files[at:])
            with named(picked.name), receiving as file, self.intake.open(picked, file) as documents:
                yield from documents
                self.intake.check_unchanged(picked, unless_fresh=True)

    def infer(self, documents: Iterator[Document], *, wide: bool = False) -> None:
        """Give every field that has no type the one that its values allow."""
        survey = Survey()
        for document in documents:
            with named(document.label):
                survey.see(document, new_reading(self.options, self.schemas), self.options.limit)
        self.schemas = {table: survey.fields(table, self.schemas.get(table), wide=wide) for table in survey.tables}

    @property
    def infers(self) -> bool:
        return self.options.schema == INFER

    def batches(self, document: Document) -> Iterator[Batch]:
        """Its report is in `reports` afterwards, even if it fails."""
        options, progress = self.options, self.intake.progress
        if options.limit:
            options = options.model_copy(
                update={"limit": options.limit - sum(r.read - r.filtered for r in self.reports)}
            )
            if not options.limit:
                return
        load_id = hashlib.sha256(f"{self.task} {document.label} {document.sha256}".encode()).hexdigest()[:12]
        report = FileReport(document.label, "failed", load_id=load_id)
        self.reports.append(report)
        with scratch(self.intake.folder) as folder, progress.stage("read"):
            log = RejectLog(folder, options.on_error, options.rejects)
            typed = TypedRead(Extras(document, load_id, self._started), options, self.schemas, {}, log, progress)
            try:
                with closing(whole_families(typed, folder)) as batches:
                    for batch in batches:
                        report.loaded += len(batch.numbers)
                        yield batch
                report.take(typed)
                check_limits(report.rejected, report.read - report.filtered, options.rejects)
            except DataError as error:
                self._close(report, typed)
                lines = [f"{document.label}: {error}", *report.details()]
                raise DataError("\n  ".join(lines), suggestion=error.suggestion) from None
            self._close(report, typed)
        report.status = "read"
        self._check_same_columns(report)

    @property
    def schema(self) -> list[dict[str, Any]] | dict[str, list[dict[str, Any]]]:
        """The names and types of what was read; by table where there are several."""
        tables: dict[str, list[dict[str, Any]]] = {}
        for field in self.reports[0].schema if self.reports else ():
            tables.setdefault(field.get("table", ""), []).append({"name": field["name"], "type": field["type"]})
        return tables if len(tables) > 1 else next(iter(tables.values()), [])

    def _close(self, report: FileReport, typed: TypedRead) -> None:
        report.take(typed)
        report.rejects_uri, report.reasons_uri = publish_rejects(
            typed.rejects, typed.reading.envelope, typed.document, report.load_id, self.intake
        )

    def _check_same_columns(self, report: FileReport) -> None:
        first = self.reports[0]
        theirs, own = ({(f.get("table"), f["name"], f["type"]) for f in r.schema} for r in (first, report))
        if first.read and report.read and (names := sorted({name for _, name, _ in theirs ^ own})):
            raise DataError(
                f"{report.name} has other columns or types than {first.name}: {listed(names)}. "
                "Give a schema of those to take, with their types."
            )


def dump_schema(schemas: dict[str, list[Field]]) -> Any:
    """Schemas as the `schema` option takes them."""
    tables = {table: [field.given() for field in fields] for table, fields in schemas.items()}
    return tables if any(tables) else tables.get("", [])


@contextmanager
def named(name: str) -> Iterator[None]:
    """Say which file a `DataError` is about."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{name}: {error}", suggestion=error.suggestion) from None
