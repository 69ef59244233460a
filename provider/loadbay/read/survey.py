"""A first pass over documents, to learn their columns and types."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace

from loadbay.formats.reading import Reading
from loadbay.options.schema import Field
from loadbay.options.types import TEXT, Type
from loadbay.read.document import Document
from loadbay.records.ahead import ahead
from loadbay.records.batch import Batch
from loadbay.records.infer import Inference
from loadbay.records.names import Names


class Survey:
    def __init__(self) -> None:
        self._tables: dict[str, Inference] = {}
        self._refit = False
        self._declared: dict[str, dict[str, str]] = {}

    def see(self, document: Document, reading: Reading, limit: int | None = None) -> None:
        self._refit |= document.upstream.inferred
        self._declared |= document.upstream.types
        seen = 0
        with closing(ahead(document.batches(reading))) as batches:
            for batch in batches:
                self.take(batch.head(limit - seen) if limit else batch, document)
                seen += batch.read
                if limit and seen >= limit:
                    break

    def take(self, batch: Batch, document: Document) -> None:
        self.inference(batch.table, document).see(batch)

    def inference(self, table: str, document: Document) -> Inference:
        return self._tables.setdefault(table, Inference(document.notation))

    @property
    def tables(self) -> Iterable[str]:
        return self._tables

    def types(self, table: str, *, wide: bool, room: tuple[int, int] | None = None) -> dict[str, Type]:
        """By source column. The empty name stands for the only table. `room` limits the digits of a wide decimal."""
        table = table if table in self._tables else table or next(iter(self._tables), "")
        types = self._tables[table].types(wide=wide) if table in self._tables else {}
        types |= {name: Type.parse(text) for name, text in self._declared.get(table, {}).items()}
        if wide and self._refit:
            types = {name: replace(type_, precision=None, scale=None) for name, type_ in types.items()}
        outsized = self._tables[table].outsized(*room) if room and table in self._tables else {}
        return types | {name: type_ for name, type_ in outsized.items() if types[name] == Type("decimal")}

    def fields(self, table: str, declared: list[Field] | None, *, wide: bool) -> list[Field]:
        """The declared fields, or one for each column, with a type for each that has none."""
        types = self.types(table, wide=wide)
        names = Names(types)
        fields = declared or [Field.model_construct(name=name) for name in types]
        return [
            field if field.type else field.replace(type=str(types.get(names.find(field.source_name) or "", TEXT)))
            for field in fields
        ]
