"""A document's two reject files: the bad records as they came, and the reasons."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import polars as pl

from loadbay.files.location import join
from loadbay.formats.reading import Envelope
from loadbay.options.errors import ServiceError
from loadbay.read.document import Document
from loadbay.read.intake import Intake
from loadbay.read.rejects import RejectLog
from loadbay.records.render import defused

_REJECTED, _REASONS = ".rejected", ".reasons.csv"
_COLUMNS = ("line", "column", "code", "message", "value")
_CELL_SIZE = 32_000


def publish_rejects(
    log: RejectLog, envelope: Envelope, document: Document, load_id: str, intake: Intake
) -> tuple[str | None, str | None]:
    """Write both files durably, and give their URIs."""
    options = intake.options.rejects
    if options is None or not (log.count or log.remark):
        return None, None
    location, uris = intake.locations.at(options.path, options.conn_id), []
    records, reasons = (log.folder / f"outgoing{ending}" for ending in (_REJECTED, _REASONS))
    _write_records(records, log, envelope)
    _write_reasons(reasons, log)
    for local, ending in ((records, _REJECTED), (reasons, _REASONS)):
        if document.encrypted:
            local, sealed = intake.unwrapper.seal(local)
            ending += sealed
        path = join(options.path, _stem(document, load_id) + ending)
        location.upload(local, path)
        uris.append(location.uri(path))
    return uris[0], uris[1]


def withdraw_rejects(document: Document, load_id: str, intake: Intake) -> None:
    """Remove what a failed attempt wrote, once the same content has loaded cleanly."""
    if options := intake.options.rejects:
        location = intake.locations.at(options.path, options.conn_id)
        for ending in (_REJECTED, _REASONS):
            for sealed in (".pgp", ".zip") if document.encrypted else ("",):
                # A drop box takes files, and allows no delete.
                with suppress(ServiceError):
                    location.delete(join(options.path, _stem(document, load_id) + ending + sealed))


def _stem(document: Document, load_id: str) -> str:
    name = "".join("_" if char in "/\\" or char < " " else char for char in document.label).lstrip(".")
    return f"{name.encode()[-180:].decode(errors='ignore')}.{load_id}"


def _write_records(path: Path, log: RejectLog, envelope: Envelope) -> None:
    with path.open("wb") as file:
        file.write(envelope.head)
        for at, records in enumerate(_raw_records(log)):
            file.write(envelope.separator * bool(at) + envelope.separator.join(records))
        file.write(envelope.tail)


def _raw_records(log: RejectLog) -> Iterator[list[bytes]]:
    for frame in log.frames():
        if records := frame.drop_nulls("raw").unique(["table", "number"], maintain_order=True)["raw"].to_list():
            yield records


def _write_reasons(path: Path, log: RejectLog) -> None:
    message = pl.concat_str(
        pl.when(pl.col("table") != "").then("table"), "message", pl.format("({})", "detail"),
        separator=" ", ignore_nulls=True,
    )  # fmt: skip
    with path.open("wb") as file:
        # The byte order mark makes Excel read it as UTF-8.
        pl.DataFrame(schema=_COLUMNS).write_csv(file, include_bom=True)
        frames = (frame.with_columns(message=message) for frame in log.frames())
        for frame in frames:
            _as_cells(frame).write_csv(file, include_header=False)
        if log.remark:
            remark = pl.DataFrame(dict.fromkeys(_COLUMNS) | {"code": "failed", "message": log.remark})
            _as_cells(remark).write_csv(file, include_header=False)


def _as_cells(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.select("line", defused(pl.col(_COLUMNS[1:]).cast(pl.String).str.head(_CELL_SIZE)))
