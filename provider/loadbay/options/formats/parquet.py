"""The options of record files, which carry their own schema."""

from typing import Literal

from loadbay.options.formats.base import FileFormat


class Parquet(FileFormat):
    """Parquet, or Arrow IPC as a file (Feather) or a stream."""

    kind: Literal["parquet"] = "parquet"
