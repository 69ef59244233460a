"""Cuts fields out of records."""

import polars as pl

from loadbay.formats.fixed.records import RecordFile
from loadbay.formats.text import trimmed
from loadbay.formats.typed_files import fault_frame
from loadbay.options.schema import Field
from loadbay.records import zoned
from loadbay.records.batch import Batch
from loadbay.records.codes import Code
from loadbay.records.convert.patch import failed, whole
from loadbay.records.positions import start_of
from loadbay.records.render import only


def kind_of(field: Field) -> str | None:
    return field.declared_type.kind if field.declared_type else None


def is_binary(field: Field) -> bool:
    return bool(field.storage) or (kind_of(field) == "binary" and not field.format)


def cut(file: RecordFile, records: pl.Series, fields: list[Field], batch: Batch) -> None:
    """Add the fields to the batch, as columns of text."""
    columns = {f.source_name: _column(file, records.str.slice(start_of(f), f.length), f, batch) for f in fields}
    batch.frame = pl.DataFrame(batch.frame.to_dict() | columns)


def _column(file: RecordFile, part: pl.Series, field: Field, batch: Batch) -> pl.Series:
    options = file.options
    if is_binary(field):
        text = trimmed(file.hex(part), "none")
        if field.storage == "packed":
            text = only(text, ~text.str.contains(whole("(?:00)+|(?:20)+|(?:40)+")))
        return _numbers(text, zoned.from_hex(text, field), field, batch) if field.storage else text
    is_text = kind_of(field) in (None, "text") and not zoned.is_coded(field) and not field.sign
    text = trimmed(file.decoded(part), options.trim if is_text else "both", file.filler)
    if file.checks_fields and (is_damaged := file.undecodable(text)).any():
        advice = f"{file.encoding_advice}, or check that no character lies across the field's edge"
        _add_faults(batch, field, is_damaged, Code.ENCODING, advice, None)
    if zoned.is_coded(field):
        text = only(text, ~text.is_in(options.null_values).fill_null(False))
        return _numbers(text, zoned.from_text(text, field, options.encoding), field, batch)
    return text.str.replace(r"\A([+-]) +| +([+-])\z", "$1$2") if field.sign else text


def _numbers(text: pl.Series, numbers: pl.Series, field: Field, batch: Batch) -> pl.Series:
    batch.plain[field.source_name] = True
    if numbers.null_count() > text.null_count():
        spelling = "digits with an overpunched sign" if "overpunch" in (field.sign or "") else "digits with no point"
        message = f"it is not {f'a {field.storage} number' if field.storage else spelling}; check the layout"
        _add_faults(batch, field, failed(text, numbers), Code.CONVERSION, message, text)
    return numbers


def _add_faults(batch: Batch, field: Field, mask: pl.Series, code: Code, why: str, values: pl.Series | None) -> None:
    batch.faults = pl.concat([batch.faults, fault_frame(field.source_name, batch.numbers, mask, code, why, values)])
