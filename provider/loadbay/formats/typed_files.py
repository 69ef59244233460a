"""What the readers of files with their own columns share."""

import polars as pl

from loadbay.formats.reading import Wanted
from loadbay.records.batch import NO_REJECTS, reject_frame
from loadbay.records.codes import Code
from loadbay.records.names import Names


def chosen_columns(present: list[str], wanted: Wanted) -> list[str]:
    """Those that the schema takes. All where it asks for one that is absent, so that the message can list them."""
    names = Names(present)
    taken = {names.find(field.source_name) for field in wanted.fields or ()}
    return [name for name in present if name in taken] if taken and None not in taken else present


def fault_frame(
    column: str,
    numbers: pl.Series,
    where: pl.Series,
    code: Code,
    message: str | pl.Series,
    shown: pl.Series | None = None,
) -> pl.DataFrame:
    """`Batch.faults` for the rows in which one column's value could not be read."""
    if not where.any():
        return NO_REJECTS
    faults = pl.DataFrame({"number": numbers, "code": code.value, "message": message, "column": column, "value": shown})
    return reject_frame(faults.filter(where))
