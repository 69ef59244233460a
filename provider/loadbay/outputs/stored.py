"""Stores what a reader read, for a later task. `read/stored.py` describes the folder."""

import hashlib
from collections.abc import Iterable
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from typing import Any
from urllib.parse import quote

from loadbay.files.location import join
from loadbay.files.workspace import scratch
from loadbay.options.errors import OptionError
from loadbay.outputs.parquet import ParquetFile
from loadbay.outputs.reader import Reader
from loadbay.read.document import Document, Upstream
from loadbay.read.intake import digest
from loadbay.read.stored import MANIFEST, Part, manifest_text, places_file
from loadbay.records.ahead import ahead


def store(reader: Reader, documents: Iterable[Document], uri: str, *, allow_plaintext: bool = False) -> dict[str, Any]:
    """Write the documents to a new folder, and give what goes to XCom."""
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
    with scratch(reader.intake.folder) as folder:
        with ExitStack() as stack, closing(ahead(reader.batches(document))) as batches:
            for batch in batches:
                subfolder = f"{quote(batch.table, safe='').replace('.', '%2E')}/" if batch.table else ""
                name = names.setdefault(batch.table, f"{subfolder}part-{index:05}.parquet")
                places = (replace(batch, lines=batch.numbers) if batch.lines is None else batch).places()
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
        reader.infers or earlier.inferred, bool(reader.options.limit) or earlier.partial, _declared(reader, names),
    )  # fmt: skip
    return Part(
        document.name, document.member, sha256, document.path, document.uri,
        document.date.isoformat() if document.date else None, document.encrypted, report.checks, asdict(upstream),
        document.cursor, report.values, report.loaded, names, document.notation.timezone,
    )  # fmt: skip


def _declared(reader: Reader, tables: Iterable[str]) -> dict[str, dict[str, str]]:
    schemas = {} if reader.infers else reader.schemas
    return {t: {f.name: f.type for f in schemas.get(t) or schemas.get("", []) if f.type} for t in tables}


def _identity(origin: str, files: list[ParquetFile]) -> str:
    """What stands in for a file's hash. Another run's equal rows are new rows; this run's are a repeat."""
    return hashlib.sha256(" ".join([origin, *(digest(file.path, "sha256") for file in files)]).encode()).hexdigest()
