"""The columns of a table that a load creates: from the schema, else inferred over all that the run will load."""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress

from loadbay.destinations.table import Column
from loadbay.files.workspace import scratch
from loadbay.load.session import Session
from loadbay.options.errors import DataError
from loadbay.options.policies import OnError, Rejects
from loadbay.read.document import Document
from loadbay.read.extras import Extras
from loadbay.read.mapping import Target
from loadbay.read.rejects import RejectLog
from loadbay.read.survey import Survey
from loadbay.read.typed import TypedRead, new_reading
from loadbay.records.convert import Mapping

Samples = Callable[[], Iterator[Document]]


def new_columns(session: Session, table: str, documents: list[Document], samples: Samples | None) -> list[Column]:
    feed, declared = session.feed, session.schemas.get(table) or session.schemas.get("")
    # A staging table takes its types from the table that the procedure fills.
    final = session.tables.tables[table]
    known = Target(final.columns if session.staging and feed.destination_table else [])
    mappings = _mappings(session, table, documents[0], Target())
    is_typed = {m.name: bool(m.field.type or m.extra or known.find(m.name)) for m in mappings}
    if not all(is_typed.values()):
        survey = _survey(session, documents, samples)
        types = survey.types(table, wide=True, room=session.db.unsized_decimal)
        mappings = _mappings(session, table, documents[0], Target(types=types))
        present = {mapping.name for mapping in mappings}
        later = [] if declared else [Column(name, type_) for name, type_ in types.items() if name not in present]
    else:
        later = []
    return [_column(mapping, known) for mapping in mappings] + later


def _column(mapping: Mapping, known: Target) -> Column:
    theirs = None if mapping.field.type else known.find(mapping.name)
    return Column(theirs.name, theirs.type) if theirs else Column(mapping.name, mapping.type)


def _survey(session: Session, documents: list[Document], samples: Samples | None) -> Survey:
    survey, feed = Survey(), session.feed
    targets = dict.fromkeys(session.tables.tables, Target())
    with session.progress.stage("infer"):
        for document in documents:
            survey.see(document, new_reading(feed, session.schemas, targets), feed.limit)
        for document in samples() if samples else ():
            with suppress(DataError):  # It fails in its own turn.
                survey.see(document, new_reading(feed, session.schemas, targets), feed.limit)
    return survey


def _mappings(session: Session, table: str, document: Document, target: Target) -> list[Mapping]:
    """Those of the table's first batch."""
    targets = dict.fromkeys(session.tables.tables, target)
    with scratch(session.intake.folder) as folder:
        log = RejectLog(folder, OnError(), Rejects(path=""))
        typed = TypedRead(
            Extras(document, "", session.started), session.feed, session.schemas, targets, log, session.progress
        )
        with closing(typed.batches()) as batches:
            next((batch for batch in batches if batch.table == table), None)
    return typed.mappings.get(table, [])
