"""Parquet and Arrow IPC: only the chosen columns, a batch at a time."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as parquet

from loadbay.formats.arrow_columns import from_arrow
from loadbay.formats.reading import Reading
from loadbay.formats.sizes import rows_for
from loadbay.formats.typed_files import chosen_columns, fault_frame
from loadbay.options.errors import DataError
from loadbay.options.formats.parquet import Parquet
from loadbay.options.types import TEXT
from loadbay.records.batch import NO_REJECTS, Batch, numbered
from loadbay.records.codes import Code

_PARQUET, _ARROW_FILE, _ARROW_STREAM = b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"
_BATCH_BYTES = 32 << 20


def read(path: Path, options: Parquet, reading: Reading) -> Iterator[Batch]:
    with pa.OSFile(str(path)) as file, _readable():
        start = file.read(6)
        file.seek(0)
        if start.startswith(_PARQUET):
            yield from _parquet(file, reading)
        elif start.startswith((_ARROW_FILE, _ARROW_STREAM)):
            yield from _arrow(file, reading, is_stream=start != _ARROW_FILE)
        else:
            raise DataError("The file is neither unencrypted Parquet nor Arrow IPC. Check it, and file_format.")


def _parquet(file: Any, reading: Reading) -> Iterator[Batch]:
    about = parquet.ParquetFile(file)
    names = _chosen(about.schema_arrow, reading)
    # In nanoseconds, Spark's timestamps wrap around outside the years 1677 to 2262.
    source = parquet.ParquetFile(
        file,
        metadata=about.metadata,
        coerce_int96_timestamp_unit="us",
        buffer_size=min(1 << 20, _BATCH_BYTES // len(names)),
        pre_buffer=False,
        page_checksum_verification=True,
    )
    size = _batch_size(source, names)
    wide = [column.path for column in source.schema if column.physical_type == "INT96" and column.path in names]
    finer = about.iter_batches(size, columns=wide) if wide else None
    done, total = 0, source.metadata.num_rows
    for records in source.iter_batches(size, columns=names) if total else [source.schema_arrow.empty_table()]:
        batch = _batch(records.select(names), done)
        if finer and total:
            batch.faults = pl.concat([batch.faults, _lost_nanoseconds(batch, next(finer))])
        done += records.num_rows
        reading.fraction = done / (total or 1)
        yield batch


def _batch_size(source: Any, names: list[str]) -> int:
    """The stated sizes show long values anywhere. A first few rows show those that a dictionary holds only once."""
    groups = map(source.metadata.row_group, range(source.num_row_groups))
    sizes = [group.total_byte_size // group.num_rows for group in groups if group.num_rows]
    sizes += [first.nbytes // first.num_rows for first in islice(source.iter_batches(16, columns=names), 1)]
    return min(rows_for(len(names)), _BATCH_BYTES // max([1, *sizes]) + 1)


def _arrow(file: Any, reading: Reading, *, is_stream: bool) -> Iterator[Batch]:
    source = pa.ipc.open_stream(file) if is_stream else pa.ipc.open_file(file)
    names, done = _chosen(source.schema, reading), 0
    yield _batch(source.schema.empty_table().select(names), 0)
    for records in source if is_stream else map(source.get_batch, range(source.num_record_batches)):
        chosen = records.select(names)
        chosen.validate(full=True)
        reading.fraction = file.tell() / file.size() if is_stream else reading.fraction + 1 / source.num_record_batches
        for start in range(0, records.num_rows, size := rows_for(len(names))):
            yield _batch(chosen.slice(start, size), done + start)
        done += records.num_rows
    # A stream that is cut between two batches reads without an error.
    if is_stream and file.read_at(8, file.size() - 8) != _ARROW_STREAM + bytes(4):
        raise DataError("The Arrow stream has no end mark, so it may be cut off. Ask for the file again.")


def _chosen(schema: Any, reading: Reading) -> list[str]:
    names = chosen_columns(schema.names, reading.table())
    if len(names) > reading.limits.columns:
        raise DataError(f"The file has {len(names):,} columns. Choose some in a schema, or raise limits.columns.")
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"Two columns are named {twice[0]!r}. Rename one, or leave both out in a schema.")
    if not names:
        raise DataError("The file has no columns. Ask for it again.")
    return names


def _batch(records: Any, done: int) -> Batch:
    numbers, columns, faults = numbered(done + 1, records.num_rows), [], [NO_REJECTS]
    for field, stored in zip(records.schema, records.columns, strict=True):
        values, is_lost = from_arrow(field.name, stored)
        why = "the time is not within a day" if values.dtype == pl.Time else "the year is not within 1 to 9999"
        faults.append(fault_frame(field.name, numbers, is_lost, Code.CONVERSION, why))
        columns.append(values)
    plain: dict[str, pl.Series | bool] = {f.name: True for f in records.schema if pa.types.is_decimal(f.type)}
    types = {values.name: TEXT for values in columns if values.dtype == pl.String and values.name not in plain}
    return Batch(pl.DataFrame(columns), numbers, faults=pl.concat(faults), plain=plain, types=types)


def _lost_nanoseconds(batch: Batch, finer: Any) -> pl.DataFrame:
    """Both sides wrap around alike, so they differ only by what microseconds cannot hold."""
    message = "the timestamp has nanoseconds, which would be cut off"
    is_finer = {
        name: pl.Series(finer[name]).cast(pl.Int64) != batch.frame[name].cast(pl.Int64) * 1000
        for name in finer.schema.names
    }
    faults = (fault_frame(name, batch.numbers, where, Code.CONVERSION, message) for name, where in is_finer.items())
    return pl.concat([NO_REJECTS, *faults])


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise DataError("The file needs more memory than there is, or is damaged. Take fewer columns.") from None
    except (pa.ArrowException, OSError, pl.exceptions.PolarsError):
        raise DataError("The file is damaged or cut off. Ask for it again.") from None
