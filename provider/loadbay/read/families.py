"""Keeps families whole in a read that has no database to stage them in."""

from collections import defaultdict
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path

import polars as pl

from loadbay.options.types import Type
from loadbay.read.typed import TypedRead
from loadbay.records.batch import Batch, reject_frame
from loadbay.records.codes import FAMILY_MESSAGE, Code


def whole_families(typed: TypedRead, folder: Path) -> Generator[Batch, None, None]:
    """The good rows, less the relatives of bad ones. Related tables wait on the disk, as a bad child can come last."""
    held: list[tuple[str, dict[str, Type]]] = []
    for batch in typed.batches():
        if batch.roots is None:
            yield batch
            continue
        batch.frame.write_ipc(folder / f"rows-{len(held)}")
        batch.marks().write_ipc(folder / f"marks-{len(held)}")
        held.append((batch.table, batch.types))
    broken = pl.col("root").is_in(pl.Series(list(typed.rejects.roots), dtype=pl.Int64).implode())
    relatives = defaultdict(list)
    for at, (table, types) in enumerate(held):
        rows, where = (pl.read_ipc((folder / f"{part}-{at}").read_bytes()) for part in ("rows", "marks"))
        is_broken = where.select(broken).to_series()
        relatives[table].append(where.filter(is_broken).select("number"))
        yield replace(Batch.marked(rows, where, table), types=types).filter(~is_broken)
    why = {"code": pl.lit(Code.FAMILY.value), "message": pl.lit(FAMILY_MESSAGE)}
    typed.reject_late({table: reject_frame(pl.concat(parts).with_columns(**why)) for table, parts in relatives.items()})
