"""A quick proof that no key of an upsert repeats."""

import polars as pl

from loadbay.destinations.table import Table

_MOST_HASHES = 4_000_000


class KeyHashes:
    """Proves a file's keys distinct as they go by, which is far quicker than asking the database."""

    def __init__(self, table: Table, keys: list[str]) -> None:
        self._keys = keys
        # Text that differs here can be equal under the database's collation.
        is_exact = all(table.column(key).type.kind in ("integer", "date") for key in self._keys)
        self._hashes = pl.Series(dtype=pl.UInt64) if self._keys and is_exact else None

    def see(self, frame: pl.DataFrame) -> None:
        if self._hashes is not None:
            self._hashes.append(pl.DataFrame([frame[key] for key in self._keys]).hash_rows())
            if len(self._hashes) > _MOST_HASHES:
                self._hashes = None

    @property
    def are_distinct(self) -> bool:
        if self._hashes is None:
            return False
        ordered = self._hashes.sort()
        return not (ordered.slice(1) == ordered.head(-1)).any()
