"""Applies the declared `fields` of a record or list to its JSON text, through the converter itself."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import polars as pl

from loadbay.options.schema import Field
from loadbay.records.batch import Batch, numbered
from loadbay.records.codes import Code
from loadbay.records.convert.patch import patch
from loadbay.records.render import only
from loadbay.records.trees.columns import NESTED, Taker, fill, placed
from loadbay.records.trees.json_marks import BLANK
from loadbay.records.trees.json_nodes import JsonNodes, json_lists, json_objects, json_values
from loadbay.records.trees.nodes import Found

Convert = Callable[[Batch, list[Field]], Batch]
"""Types a batch whose columns are named by the fields' sources."""
_NO_RECORD = "an item is not a record; to take plain items, name a field 'item'"


def convert_nested(
    values: pl.Series, field: Field, convert: Convert, *, plain: bool = False
) -> tuple[pl.Series, pl.DataFrame, Counter[str]]:
    """The values with only their declared fields, typed; the reasons of the bad ones, by `row`; what policies did.

    In a list, the field `item` stands for an item itself. `plain` says that no string is in the source's notation.
    """
    fields = [_typed(inner) for inner in field.fields or ()]
    present = values.is_not_null().arg_true()
    nodes = JsonNodes(values.gather(present).str.strip_chars(BLANK))
    found = nodes.items() if field.type == "list" else nodes.itself()
    is_null = found.nodes.as_json().is_null().to_numpy()
    records = found.where(~is_null)
    batch = _batch(records, fields)
    if plain:
        batch.plain = dict.fromkeys(batch.frame.columns, True)
    typed = convert(batch, fields)
    members = {f.name: typed.frame[f.name] if f.type in NESTED else json_values(typed.frame[f.name]) for f in fields}
    kept = np.flatnonzero(~is_null)[typed.numbers.to_numpy()]
    text = placed(json_objects(members), kept, len(found.rows))
    if field.type == "list":
        owners, lists = json_lists(text, found.rows)
        text = placed(lists, owners, len(nodes)).fill_null("[]")
    reasons = pl.concat([typed.rejects.select("number", "code", "message", "value", "column"), _unread(records, batch)])
    reasons = reasons.select(
        present.gather(records.rows[reasons["number"].to_numpy()]).alias("row"),
        "code",
        "message",
        "value",
        column=pl.concat_str(pl.lit(field.name), "column", separator=".", ignore_nulls=True),
        detail=pl.lit(None, pl.String),
    )
    is_good = ~pl.int_range(len(values), dtype=pl.UInt32, eager=True).is_in(reasons["row"].implode())
    return only(patch(values, present, text), is_good), reasons, typed.adjusted


def _typed(field: Field) -> Field:
    """A field with no type keeps its JSON value, unless a constraint needs it as text."""
    is_bare = field.model_fields_set <= {"name", "source", "required", "type"}
    return field if field.type else field.model_copy(update={"type": "json" if is_bare else "text"})


def _batch(records: Found, fields: list[Field]) -> Batch:
    taker, nodes = Taker(fields, JsonNodes, "item"), records.nodes
    columns = {f.source_name: column for f in fields if (column := taker.take(nodes, f, f.source_name))}
    return fill(Batch(pl.DataFrame(), numbered(0, len(nodes)), raw=lambda rows: rows.cast(pl.String)), columns)


def _unread(records: Found, batch: Batch) -> pl.DataFrame:
    """Plain items that no field takes would silently become empty records."""
    text = records.nodes.as_json()
    is_lost = ~text.str.starts_with("{") & (text != '""')
    for column in batch.frame:
        is_lost &= column.is_null()
    lost = pl.DataFrame({"number": batch.numbers, "value": text}).filter(is_lost)
    code, message = pl.lit(Code.CONVERSION.value), pl.lit(_NO_RECORD)
    return lost.select("number", code=code, message=message, value="value", column=pl.lit(None, pl.String))
