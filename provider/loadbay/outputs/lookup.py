"""A reader's stored output, with a lookup's answers joined to it.

Each document keeps its name, hash and cursor, so a load still knows the file or the mark that it came from.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from loadbay.formats.reading import Reading
from loadbay.options.errors import OptionError
from loadbay.options.schema import Field
from loadbay.options.sources import Lookup
from loadbay.options.types import Type
from loadbay.outputs.reader import Reader
from loadbay.outputs.source import typed_fields
from loadbay.read.document import Document
from loadbay.read.stored import Stored
from loadbay.records.batch import Batch, limited
from loadbay.sources.lookup import Join, Responder
from loadbay.sources.values import settled


def joined_documents(responder: Responder, options: Lookup, reader: Reader) -> Callable[[], Iterator[Document]]:
    """Ask every question. The documents can then be read without asking again."""
    stored, progress = Stored(options.records or "", reader.intake), reader.intake.progress
    if isinstance(stored.schema, dict):
        raise OptionError("records has several tables, and a lookup takes one. Read only that one.")
    if not stored.schema:
        return stored.documents
    columns = {field["name"]: Type.parse(field["type"]) for field in stored.schema}
    join = Join(responder, options, columns)
    types: dict[str, Type] = {}
    for document in stored.documents():
        progress.start(document.label)
        types |= {name: Type.parse(text) for own in document.upstream.types.values() for name, text in own.items()}
        with progress.stage("lookup"):
            for batch in limited(document.batches(reading := Reading()), reader.options.limit):
                join.ask(batch)
                progress.records, progress.fraction = progress.records + batch.read, reading.fraction
    if not reader.infers:
        every = [Field.parse({"name": name}) for name in (*columns, *join.types)]
        reader.schemas = {"": typed_fields(reader.schemas.get("") or every, types | settled(join.types))}

    def joined(document: Document) -> Document:
        def batches(reading: Reading) -> Iterator[Batch]:
            return join.joined(limited(document.batches(reading), reader.options.limit))

        return replace(document, batches=batches, notes=[f"{join.asked:,} distinct keys were looked up"])

    return lambda: (joined(document) for document in stored.documents())
