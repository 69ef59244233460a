"""Frames to a Parquet file, one row group at a time."""

from pathlib import Path

import polars as pl
import pyarrow.parquet as parquet


class ParquetFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._writer: parquet.ParquetWriter | None = None

    def write(self, frame: pl.DataFrame) -> None:
        table = frame.to_arrow()
        if self._writer is None:
            # Dictionaries and statistics would double the time, for a file that is read once and whole.
            quick = {"use_dictionary": False, "write_statistics": False, "compression": "lz4"}
            self._writer = parquet.ParquetWriter(self.path, table.schema, **quick)
        self._writer.write_table(table, row_group_size=max(frame.height, 1))

    def close(self) -> None:
        if self._writer:
            self._writer.close()
