"""A reader's stored output, as documents. `outputs/stored.py` writes it.

The folder holds a Parquet file for each document and table, and beside it one with each row's marks. The
manifest is written last, so an output either exists whole or not at all.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from loadbay.files.location import FileInfo, join
from loadbay.files.workspace import scratch
from loadbay.formats.reading import Reading, Wanted
from loadbay.options.errors import OptionError
from loadbay.options.notation import Notation
from loadbay.options.schema import Field
from loadbay.options.types import MAX_PRECISION, Type
from loadbay.read.document import Document, Upstream
from loadbay.read.intake import Intake
from loadbay.read.pick import Picked
from loadbay.records.batch import Batch
from loadbay.records.convert.values import convert_values
from loadbay.records.names import Names, listed

MANIFEST = "_manifest.json"
VERSION = 1


@dataclass
class Part:
    """One document's share of the output."""

    name: str
    member: str
    sha256: str
    path: str
    uri: str
    date: str | None
    encrypted: bool
    checks: list[str]
    upstream: dict[str, Any]
    cursor: dict[str, Any] | None
    values: dict[str, str | None]
    rows: int = 0
    files: dict[str, str] = field(default_factory=dict)
    """By table."""
    notation: dict[str, Any] = field(default_factory=dict)
    """How the source spelled what is still text."""
    shown_digits: int | None = None


def places_file(data_file: str) -> str:
    folder, slash, name = data_file.rpartition("/")
    return f"{folder}{slash}_places-{name}"


def manifest_text(parts: list[Part], schema: Any) -> str:
    return json.dumps({"version": VERSION, "schema": schema, "parts": [asdict(part) for part in parts]}, indent=1)


class Stored:
    def __init__(self, records: dict[str, Any] | str, intake: Intake) -> None:
        uri = records if isinstance(records, str) else records.get("uri")
        if not isinstance(uri, str):
            raise OptionError("records must be a reader operator's output, or its uri.")
        self.uri, self.intake = uri, intake
        self.location = intake.locations.at(uri, "local")
        with scratch(intake.folder) as folder:
            manifest = json.loads(self._download(MANIFEST, folder / MANIFEST).read_bytes())
        if manifest["version"] > VERSION:
            raise OptionError(f"{uri} was written by a newer Loadbay. Upgrade this worker.")
        self.schema: Any = manifest["schema"]
        self.parts = [Part(**part) for part in manifest["parts"]]

    def pick(self) -> list[Picked]:
        dates = {part.name: datetime.fromisoformat(part.date) if part.date else None for part in self.parts}
        return [Picked(name, FileInfo(self.uri, stamp=self._stamp(name)), date) for name, date in dates.items()]

    def _stamp(self, name: str) -> str:
        """Equal for the same content read in the same way, so that the ledger knows a file that has failed."""
        parts = [(part.member, part.sha256, part.rows) for part in self.parts if part.name == name]
        return hashlib.sha256(json.dumps([parts, self.schema]).encode()).hexdigest()

    @contextmanager
    def open(self, picked: Picked) -> Iterator[list[Document]]:
        with scratch(self.intake.folder) as folder:
            yield [self._document(part, picked, folder) for part in self.parts if part.name == picked.name]

    def documents(self) -> Iterator[Document]:
        """Each is readable until the next is asked for."""
        for picked in self.pick():
            with self.open(picked) as documents:
                yield from documents

    def frame(self, table: str | None) -> pl.DataFrame:
        """All the rows of one table."""
        tables = list(dict.fromkeys(name for part in self.parts for name in part.files)) or [""]
        if table not in tables and (table or len(tables) > 1):
            raise OptionError(f"The output has the tables {listed(tables)}. Choose one as table.")
        batches = (batch for document in self.documents() for batch in document.batches(Reading()))
        frames = [batch.frame for batch in batches if batch.table == (tables[0] if table is None else table)]
        frame = pl.concat(frames, how="diagonal_relaxed") if frames else pl.DataFrame()
        fields = self.schema[table] if isinstance(self.schema, dict) else self.schema
        return frame.with_columns(_as_decimals(frame[f["name"]]) for f in fields if f["type"] == "decimal" and frames)

    def _document(self, part: Part, picked: Picked, folder: Path) -> Document:
        files = {
            table: [self._download(name, folder / name.replace("/", "-")) for name in (data, places_file(data))]
            for table, data in part.files.items()
        }
        notation = Notation.parse(part.notation)
        return Document(
            part.name, partial(_batches, files, part), notation, part.sha256, part.member, part.path, part.uri,
            picked.date, part.encrypted, part.checks, upstream=Upstream(**part.upstream), cursor=part.cursor,
        )  # fmt: skip

    def _download(self, name: str, to: Path) -> Path:
        try:
            return self.location.download(join(self.uri, name), to)
        except FileNotFoundError:
            raise OptionError(
                f"The reader's output {self.uri} is not there. Clear the reader task to write it again; with several "
                "workers, set [loadbay] work_dir to a place that all of them reach."
            ) from None


def _as_decimals(text: pl.Series) -> pl.Series:
    """Decimals with no fixed scale are stored as text, and stay so only if no one scale holds them all."""
    scale = text.str.extract(r"\.([0-9]+)").str.len_bytes().fill_null(0).max() or 0
    if not isinstance(scale, int) or scale > MAX_PRECISION:
        return text
    decimals = convert_values(text, Type("decimal", precision=MAX_PRECISION, scale=scale))
    return decimals if decimals.null_count() == text.null_count() else text


def _batches(files: dict[str, list[Path]], part: Part, reading: Reading) -> Iterator[Batch]:
    import pyarrow.parquet as parquet

    reading.values, reading.columns_vary = part.values, not files
    for table, paths in files.items():
        with parquet.ParquetFile(paths[0]) as data, parquet.ParquetFile(paths[1]) as places:
            for group in range(data.num_row_groups):
                frame, marks = (pl.DataFrame(file.read_row_group(group)) for file in (data, places))
                batch = Batch.marked(frame, marks, table)
                if part.upstream["has_strings"]:
                    _quote_strings(batch, reading.table(table), part.upstream["types"][table])
                batch.plain = dict.fromkeys(frame.columns, True) | batch.plain
                batch.shown_digits, reading.fraction = part.shown_digits, (group + 1) / data.num_row_groups
                yield batch


def _quote_strings(batch: Batch, wanted: Wanted, stated: dict[str, str]) -> None:
    """For the columns that go into JSON ones."""
    from loadbay.records.trees.json_nodes import json_values  # It brings in numpy.

    types, present = Names(wanted.types), Names(batch.plain)
    for each in wanted.fields or map(Field.named, wanted.types):
        type_, name = (
            each.declared_type or wanted.types.get(types.find(each.name) or ""),
            present.find(each.source_name),
        )
        if name and type_ and type_.kind == "json" and stated.get(name, "text") == "text":
            text, plain = batch.frame[name], batch.plain[name]
            quoted = text if plain is True else json_values(text).alias(name)
            batch.frame = batch.frame.with_columns(quoted if isinstance(plain, bool) else text.zip_with(plain, quoted))
