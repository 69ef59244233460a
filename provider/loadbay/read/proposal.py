"""Options and a schema for an unseen file. What the file settles is proposed; what it leaves open is a doubt."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from loadbay.options.errors import DataError
from loadbay.options.formats.base import FileFormat, TextFormat, parse_format
from loadbay.options.input import Input
from loadbay.options.notation import Notation
from loadbay.options.schema import Field
from loadbay.options.types import Kind
from loadbay.read.document import Document
from loadbay.read.edges import Edges
from loadbay.read.schemas import Schemas
from loadbay.read.survey import Survey
from loadbay.read.typed import new_reading
from loadbay.records.batch import Batch
from loadbay.records.codes import Code
from loadbay.records.infer import holds

Spelling = tuple[Kind, dict[str, str]]
_NUMBERS: list[Spelling] = [("decimal", {"decimal": a, "thousands": b}) for a, b in (",.", ".,", ", ", ". ")]
_DATE_FORMATS = [
    *(mark.join([*order, year]) for mark in "./-" for year in ("%Y", "%y") for order in (("%d", "%m"), ("%m", "%d"))),
    *("%d-%b-%y", "%y-%b-%d"),
]
_DATES: list[Spelling] = [("timestamp", {"date_format": spelled}) for spelled in _DATE_FORMATS]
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
            changes = study.unset(study.changes())
        except DataError as error:
            if not (changes := study.unset(error.suggestion)) or not rounds_left:
                raise
        if not changes:
            break
        assert study.format
        remarks += [f"DOUBT: {doubt}" for name, value in changes.items() if (doubt := _guess(name, value))]
        file_format = parse_format(study.format.given() | changes)
    return study.proposal(schemas, remarks)


def _guess(option: str, value: Any) -> str | None:
    """What to check, for the options that a file cannot prove."""
    if option == "encoding" and value == "cp1252":
        return "the file is not UTF-8. Check in its accented letters that cp1252 is right."
    if option == "header":
        return f"the first line was taken for {'names' if value is True else 'a record'}. If it is not, change header."
    if option in ("sheet", "table", "record"):
        return f"the {option} {value!r} was chosen. Check that it is the one to load."
    return None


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
        self.first_faults: dict[str, str] = {}
        self.edges = Edges()
        self.has_times: set[tuple[str, str]] = set()
        self.non_ascii: list[str] = []
        self.ambiguous_points: set[tuple[str, str]] = set()

    def read(self, document: Document, options: Input, schemas: Schemas) -> None:
        assert isinstance(document.notation, FileFormat)
        self.format, reading = document.notation, new_reading(options, schemas)
        self.edges = Edges()
        self.see(document, reading, options.limit)
        self.settled, self.spans = reading.settled, reading.spans
        self.ambiguous_points = {(t, name) for t in self.tables for name in self.inference(t, document).doubts()}

    def take(self, batch: Batch, document: Document) -> None:
        super().take(batch, document)
        self.faults.update(batch.rejects["code"])
        firsts = batch.rejects.unique("code", keep="first").select("code", pl.coalesce("line", "number"), "message")
        self.first_faults = {code: f"line {line}: {why}" for code, line, why in firsts.rows()} | self.first_faults
        if not batch.table and self.format and self.format.kind in ("csv", "fixed", "excel"):
            self.edges.see(batch)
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
            self.spellings[column] = [one for one in self.spellings.get(column, _NUMBERS + _DATES) if _fits(one, text)]
            if self.spellings[column] and text.str.contains(":", literal=True).any():
                self.has_times.add(column)

    def unset(self, changes: dict[str, Any]) -> dict[str, Any]:
        """Those that overrule no option. The kind is always set, if only by the file's extension."""
        if not self.format:
            return {}
        return {name: value for name, value in changes.items() if name not in self.format.model_fields_set - {"kind"}}

    def changes(self) -> dict[str, Any]:
        """The options that some column settles, and no other contradicts."""
        if self.faults[Code.ENCODING]:
            return {"encoding": "cp1252"}
        if self.settled.get("header") is False and self.edges.starts_with_names and self.unset({"header": True}):
            return {"header": True}
        changes: dict[str, Any] = {}
        for family in (_NUMBERS, _DATES):
            fitting = {c: [s for s in found if s in family] for c, found in self.spellings.items()}
            wanted = [found for column, found in fitting.items() if found and self._is_text(column)]
            numbers = [found for found in fitting.values() if found] if family is _NUMBERS else wanted
            common = _distinct([spelling for spelling in family if all(spelling in found for found in numbers)])
            if wanted and len(common) == 1:
                changes |= common[0][1]
        return changes

    def proposal(self, schemas: Schemas, remarks: list[str]) -> Proposal:
        assert self.format
        proposal = Proposal(self.format.replace(**self.settled), remarks=remarks, non_ascii=self.non_ascii)
        proposal.remarks += [f"DOUBT: {doubt}" for doubt in self._doubts(proposal.file_format)]
        for code, count in self.faults.items():
            proposal.remarks.append(f"{count:,} record(s) would be rejected, the first in {self.first_faults[code]}.")
        for table in self.tables:
            fields = self.fields(table, schemas.get(table), wide=True)
            proposal.schemas[table] = [self._finished(table, field, proposal) for field in fields]
        return proposal

    def _doubts(self, settled: FileFormat) -> Iterator[str]:
        if settled.kind == "csv" and len(self.types("", wide=True)) == 1 and self.unset({"delimiter": None}):
            yield "no delimiter was found, so each line is one value. If not, set delimiter, or try --format fixed."
        if self.settled.get("header") is False:
            yield "only blank gaps show where the columns start. Check them; title lines need skip_rows."
        yield from self.edges.doubts(has_header=getattr(settled, "header", None) not in (False, "none"))

    def _finished(self, table: str, field: Field, proposal: Proposal) -> Field:
        column, field = (table, field.source_name), field.replace(**self.spans.get(field.source_name, {}))
        if field.type != "text":
            return field
        found = _distinct(self.spellings.get(column, []))
        if len(found) == 1 and found[0] in _DATES and column not in self.null_words:
            kind = "timestamp" if column in self.has_times else "date"
            return field.replace(type=kind, format=found[0][1]["date_format"])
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


def _fits(spelling: Spelling, text: pl.Series) -> bool:
    kind, options = spelling
    # Spaced digits with no decimal mark are as likely a phone number.
    if options.get("thousands") == " " and not text.str.contains(rf"\A[^ ]*\z|[{options['decimal']}]").any():
        return False
    return all(holds(kind, part, Notation.parse(options)) for part in (text.head(16), text))


def _distinct(spellings: list[Spelling]) -> list[Spelling]:
    """The first for each decimal mark, since the others give the same values."""
    first: dict[str, Spelling] = {}
    for spelling in spellings:
        first.setdefault(spelling[1].get("decimal") or spelling[1]["date_format"], spelling)
    return list(first.values())
