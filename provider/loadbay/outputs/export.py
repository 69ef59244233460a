"""Batches to one file for a person or another program: Parquet, CSV or JSON Lines."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

import polars as pl

from loadbay.options.errors import OptionError
from loadbay.records.ahead import ahead
from loadbay.records.batch import Batch
from loadbay.records.render import as_text, json_lines


def export(batches: Iterable[Batch], path: Path) -> None:
    """The file appears only once it is whole."""
    writers = {".parquet": _write_parquet, ".csv": _write_csv, ".jsonl": write_json_lines, ".ndjson": write_json_lines}
    if path.suffix not in writers:
        raise OptionError(f"The output's name must end in one of: {', '.join(writers)}.")
    partial = path.with_name(f".{path.name}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file, closing(ahead(batches)) as coming:
            writers[path.suffix](coming, file)
        partial.replace(path)
    except OSError as error:
        raise OptionError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        if partial.exists():
            partial.unlink()


def write_json_lines(batches: Iterable[Batch], file: BinaryIO) -> None:
    """A record of a named table has that name under `_table`."""
    for batch in batches:
        frame = batch.frame.select(pl.lit(batch.table).alias("_table"), pl.all()) if batch.table else batch.frame
        if len(batch.numbers):
            file.write(json_lines(frame).cast(pl.String).str.join().cast(pl.Binary)[0])
    file.flush()


def _write_parquet(batches: Iterable[Batch], file: BinaryIO) -> None:
    from loadbay.outputs.parquet import ParquetFile

    with closing(ParquetFile(Path(file.name))) as parquet:
        for frame in _one_table(batches):
            parquet.write(frame)


def _write_csv(batches: Iterable[Batch], file: BinaryIO) -> None:
    for at, frame in enumerate(_one_table(batches)):
        pl.DataFrame([as_text(values) for values in frame]).write_csv(file, include_header=not at)


def _one_table(batches: Iterable[Batch]) -> Iterator[pl.DataFrame]:
    first = None
    for batch in batches:
        first = first or batch
        if batch.table != first.table or dict(batch.frame.schema) != dict(first.frame.schema):
            raise OptionError(
                "The source has several tables, or files with other columns. Write .jsonl, or give a schema."
            )
        yield batch.frame.select(pl.nth(batch.frame.get_column_index(name)) for name in first.frame.columns)
