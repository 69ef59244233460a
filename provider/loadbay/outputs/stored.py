"""Stores what a reader read, for a later task. `read/stored.py` describes the folder."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from typing import Any
from urllib.parse import quote

from loadbay.files.location import join
from loadbay.files.workspace import scratch
from loadbay.options.errors import OptionError
from loadbay.options.formats.tree import TreeFormat
from loadbay.options.notation import Notation
from loadbay.outputs.parquet import ParquetFile
from loadbay.outputs.reader import Reader
from loadbay.read.document import Document, Upstream
from loadbay.read.intake import digest
from loadbay.read.stored import MANIFEST, Part, manifest_text, places_file
from loadbay.records.ahead import ahead

_SPELLING = set(Notation.model_fields) - {"null_values"}


def store(reader: Reader, documents: Iterable[Document], uri: str, *, allow_plaintext: bool = False) -> dict[str, Any]:
    """Write the documents to a new folder, and give what goes to XCom."""
    if untyped := [f.name for fields in reader.schemas.values() for f in fields if f.format and not f.type]:
        raise OptionError(
            f"The field {untyped[0]!r} has a format, which a reader cannot apply without a type. Add one."
        )
    parts: list[Part] = []
    for document in documents:
        if document.encrypted and not allow_plaintext:
            raise OptionError(f"{document.name} is encrypted, and its rows would lie in work_dir. Set allow_plaintext.")
        if part := _store_part(reader, document, uri, len(parts)):
            parts.append(part)
    with scratch(reader.intake.folder) as folder:
        (folder / MANIFEST).write_text(manifest_text(parts, reader.schema), encoding="utf-8")
        reader.intake.locations.at(uri, "local").upload(folder / MANIFEST, join(uri, MANIFEST))
    reports = reader.reports
    return {
        "uri": uri,
        "schema": reader.schema,
        "read": sum(report.read for report in reports),
        "rows": sum(report.loaded for report in reports),
        "rejected": sum(report.rejected for report in reports),
        "filtered": sum(report.filtered for report in reports),
        "rejects_uri": next((report.rejects_uri for report in reports if report.rejects_uri), None),
        "values": {name: value for report in reports for name, value in report.values.items()},
        "files": [report.as_dict() for report in reports],
    }


def _store_part(reader: Reader, document: Document, uri: str, index: int) -> Part | None:
    names: dict[str, str] = {}
    files: dict[str, ParquetFile] = {}
    stated: dict[str, dict[str, str]] = defaultdict(dict)
    shown_digits = None
    with scratch(reader.intake.folder) as folder:
        with ExitStack() as stack, closing(ahead(reader.batches(document))) as batches:
            for batch in batches:
                subfolder = f"{quote(batch.table, safe='').replace('.', '%2E')}/" if batch.table else ""
                name = names.setdefault(batch.table, f"{subfolder}part-{index:05}.parquet")
                places = (replace(batch, lines=batch.numbers) if batch.lines is None else batch).marks()
                stated[batch.table] |= {column: str(type_) for column, type_ in batch.types.items()}
                shown_digits = batch.shown_digits
                for target, frame in ((name, batch.frame), (places_file(name), places)):
                    if target not in files:
                        files[target] = stack.enter_context(closing(ParquetFile(folder / str(len(files)))))
                    files[target].write(frame)
        for target, file in files.items():
            reader.intake.locations.at(uri, "local").upload(file.path, join(uri, target))
        sha256 = document.sha256 or _identity(document.name, [files[name] for name in names.values()])
    if len(reader.reports) <= index:
        return None
    report = reader.reports[-1]
    earlier = document.upstream
    upstream = Upstream(
        report.rejected, report.filtered, report.rejects_uri or earlier.rejects_uri,
        reader.infers or earlier.inferred, bool(reader.options.limit) or earlier.partial, _declared(reader, stated),
        isinstance(document.notation, TreeFormat) or earlier.has_strings,
    )  # fmt: skip
    return Part(
        document.name, document.member, sha256, document.path, document.uri,
        document.date.isoformat() if document.date else None, document.encrypted, report.checks, asdict(upstream),
        document.cursor, report.values, report.loaded, names, _spelling(document.notation), shown_digits,
    )  # fmt: skip


def _declared(reader: Reader, stated: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
    """By table, the types that the source stated, and over them those of a schema."""
    schemas = {} if reader.infers else reader.schemas
    return {
        table: own | {f.name: f.type for f in schemas.get(table) or schemas.get("", []) if f.type}
        for table, own in stated.items()
    }


def _spelling(notation: Notation) -> dict[str, Any]:
    """The reader has applied `null_values` already."""
    return {name: value for name, value in notation.given().items() if name in _SPELLING}


def _identity(origin: str, files: list[ParquetFile]) -> str:
    """What stands in for a file's hash. Another run's equal rows are new rows; this run's are a repeat."""
    return hashlib.sha256(" ".join([origin, *(digest(file.path, "sha256") for file in files)]).encode()).hexdigest()
