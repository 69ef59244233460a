"""Options and a schema for an unseen file. What the file settles is proposed; what it leaves open is a doubt."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from loadbay.options.errors import DataError
from loadbay.options.formats.base import FileFormat, TextFormat
from loadbay.options.input import Input
from loadbay.options.notation import Notation
from loadbay.options.schema import Field
from loadbay.options.types import Kind
from loadbay.read.document import Document
from loadbay.read.schemas import Schemas
from loadbay.read.survey import Survey
from loadbay.read.typed import new_reading
from loadbay.records.batch import Batch
from loadbay.records.codes import Code
from loadbay.records.infer import holds

Spelling = tuple[Kind, dict[str, str]]
_NUMBERS: list[Spelling] = [("decimal", {"decimal": a, "thousands": b}) for a, b in (",.", ".,")]
_DATES: list[Spelling] = [
    ("timestamp", {"date_format": mark.join([*order, year])})
    for mark in "./-"
    for year in ("%Y", "%y")
    for order in (("%d", "%m"), ("%m", "%d"))
]
_NULL_WORDS = ["NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "NaN", "\\N", "-"]
_ROUNDS = 6


@dataclass
class Proposal:
    file_format: FileFormat
    schemas: Schemas = field(default_factory=dict)
    doubts: dict[tuple[str, str], str] = field(default_factory=dict)
    """By table and column."""
    remarks: list[str] = field(default_factory=list)
    non_ascii: list[str] = field(default_factory=list)
    """A few records, by which a person can check the encoding."""


def propose(options: Input, schemas: Schemas, documents: Callable[[FileFormat | None], Iterator[Document]]) -> Proposal:
    """Read the files, take on the options that they call for, and read them again until nothing changes."""
    file_format, remarks = options.file_format, []
    for rounds_left in reversed(range(_ROUNDS)):
        study = _Study()
        try:
            for document in documents(file_format):
                study.read(document, options, schemas)
            changes = study.changes()
        except DataError as error:
            if not (changes := error.suggestion) or not study.format or not rounds_left:
                raise
        assert study.format
        changes = {name: value for name, value in changes.items() if name not in study.format.model_fields_set}
        if not changes:
            break
        if changes.get("encoding") == "cp1252":
            remarks.append("DOUBT: the file is not UTF-8. Check in its accented letters that cp1252 is right.")
        file_format = study.format.replace(**changes)
    return study.proposal(schemas, remarks)


class _Study(Survey):
    def __init__(self) -> None:
        super().__init__()
        self.format: FileFormat | None = None
        self.spans: dict[str, dict[str, int]] = {}
        self.settled: dict[str, Any] = {}
        self.spellings: dict[tuple[str, str], list[Spelling]] = {}
        self.null_words: dict[tuple[str, str], set[str]] = {}
        self.without_nulls = Survey()
        self.faults: Counter[str] = Counter()
        self.non_ascii: list[str] = []
        self.ambiguous_points: set[tuple[str, str]] = set()

    def read(self, document: Document, options: Input, schemas: Schemas) -> None:
        assert isinstance(document.notation, FileFormat)
        self.format, reading = document.notation, new_reading(options, schemas)
        self.see(document, reading, options.limit)
        self.settled, self.spans = reading.settled, reading.spans
        self.ambiguous_points = {(t, name) for t in self.tables for name in self.inference(t, document).doubts()}

    def take(self, batch: Batch, document: Document) -> None:
        super().take(batch, document)
        self.faults.update(batch.rejects["code"])
        types = self.types(batch.table, wide=True)
        for values in batch.frame:
            if values.dtype == pl.String and batch.plain.get(values.name) is not True:
                self._try_spellings(batch, values, types[values.name].kind == "text", document)

    def _try_spellings(self, batch: Batch, values: pl.Series, is_text: bool, document: Document) -> None:
        column = batch.table, values.name
        if is_text and len(self.non_ascii) < 3 and isinstance(document.notation, TextFormat):
            rows = values.str.contains(r"[^\x00-\x7f]").arg_true().head(1)
            self.non_ascii += [f"line {batch.numbers[row]}, {values.name}: {values[row][:80]}" for row in rows]
        if is_text and (is_word := values.is_in(_NULL_WORDS)).any():
            self.null_words.setdefault(column, set()).update(values.filter(is_word).unique())
        text = values.filter(~values.is_in(_NULL_WORDS))
        if len(text):
            self.without_nulls.take(Batch(text.to_frame(), batch.numbers, table=batch.table), document)
            self.spellings[column] = [
                (kind, options)
                for kind, options in self.spellings.get(column, _NUMBERS + _DATES)
                if all(holds(kind, part, Notation.parse(options)) for part in (text.head(16), text))
            ]

    def changes(self) -> dict[str, Any]:
        """The options that some column settles, and no other contradicts."""
        if self.faults[Code.ENCODING]:
            return {"encoding": "cp1252"}
        changes: dict[str, Any] = {}
        for family in (_NUMBERS, _DATES):
            fitting = {c: [s for s in found if s in family] for c, found in self.spellings.items()}
            wanted = [found for column, found in fitting.items() if found and self._is_text(column)]
            numbers = [found for found in fitting.values() if found] if family is _NUMBERS else wanted
            common = [spelling for spelling in family if all(spelling in found for found in numbers)]
            if wanted and len(common) == 1:
                changes |= common[0][1]
        return changes

    def proposal(self, schemas: Schemas, remarks: list[str]) -> Proposal:
        assert self.format
        proposal = Proposal(self.format.replace(**self.settled), remarks=remarks, non_ascii=self.non_ascii)
        proposal.remarks += [f"{count:,} record(s) would be rejected: {code}." for code, count in self.faults.items()]
        for table in self.tables:
            fields = self.fields(table, schemas.get(table), wide=True)
            proposal.schemas[table] = [self._finished(table, field, proposal) for field in fields]
        return proposal

    def _finished(self, table: str, field: Field, proposal: Proposal) -> Field:
        column, field = (table, field.source_name), field.replace(**self.spans.get(field.source_name, {}))
        if field.type != "text":
            return field
        found = self.spellings.get(column, [])
        if len(found) == 1 and found[0] in _DATES and column not in self.null_words:
            return field.replace(type="timestamp", format=found[0][1]["date_format"])
        doubts = []
        if found and (self._is_text(column) or column in self.ambiguous_points):
            either = " or ".join(", ".join(f"{name}: '{value}'" for name, value in o.items()) for _, o in found)
            doubts.append(f"{'numbers' if found[0] in _NUMBERS else 'dates'}? Set {either}")
        if column in self.null_words and (found or not self._is_text(column)):
            doubts.append(f"if {sorted(self.null_words[column])} mean no value, add them to null_values")
        if doubts:
            proposal.doubts[table, field.name] = f"{'; '.join(doubts)}; then infer again"
        return field

    def _is_text(self, column: tuple[str, str]) -> bool:
        """Even without its null words."""
        type_ = self.without_nulls.types(column[0], wide=True).get(column[1])
        return type_ is None or type_.kind == "text"
