"""Makes a source's answer into a document that a reader can take."""

import hashlib
import json

from loadbay.options.notation import Notation
from loadbay.options.schema import Field
from loadbay.options.types import Type
from loadbay.outputs.reader import Reader, named
from loadbay.read.document import Document
from loadbay.read.typed import new_reading
from loadbay.records.names import Names
from loadbay.sources.base import Source, Spool


def document_of(source: Source, origin: str, reader: Reader, notation: Notation) -> Document:
    """Gives the reader's untyped fields the source's own types. A load knows a repeat by `origin`."""
    name = origin
    if source.cursor:
        # Read again after its load has committed, it holds the next rows, not a second version of the same.
        name += "@" + hashlib.sha256(json.dumps(source.cursor["before"], sort_keys=True).encode()).hexdigest()[:8]
    reader.intake.progress.start(name)
    declared, batches = reader.schemas.get(""), source.batches
    if reader.infers or (source.varies and not (declared and all(field.type for field in declared))):
        with named(name):
            batches = _spooled(source, reader).batches
    if source.types and not reader.infers:
        reader.schemas = {"": typed_fields(declared, source.types)}
    return Document(name, batches, notation, cursor=source.cursor)


def _spooled(source: Source, reader: Reader) -> Spool:
    options, progress = reader.options, reader.intake.progress
    spool = Spool(reader.intake.folder / "spool", new_reading(options, reader.schemas))
    with progress.stage("fetch"):
        for batch in source.batches(spool.reading):
            spool.add(batch)
            progress.records, progress.fraction = progress.records + batch.read, spool.reading.fraction
            if options.limit and progress.records >= options.limit:
                break
    return spool


def typed_fields(declared: list[Field] | None, types: dict[str, Type]) -> list[Field]:
    names = Names(types)
    return [
        field.replace(type=str(types[name])) if not field.type and (name := names.find(field.source_name)) else field
        for field in declared or [Field.parse({"name": name}) for name in types]
    ]
