"""The items of arrays and the bounds of ranges. The server would cut them, round them or read them by its settings."""

import polars as pl

from loadbay.destinations.table import Element
from loadbay.records.convert import convert_values
from loadbay.records.convert.patch import whole

_DIMENSIONS = r"\A(?:\s*\[[-+0-9:\s]+\])+\s*="
_ISO = r"(?:[0-9]{4}-[0-9]{2}-[0-9]{2})?(?:[ T]?[0-9]{1,2}:[0-9:.]+(?: ?(?:Z|[+-][0-9]{2}(?::?[0-9]{2}){0,2}))?)?"


def are_inexact(values: pl.Series, element: Element) -> pl.Series:
    """True for each value with an element that a column of the element's type would reject."""
    bare = values.str.replace(_DIMENSIONS, "").str.replace_all(r'["\\]', "")
    items = bare.str.extract_all(r"[^{}\[\](),]+").to_frame("text").with_row_index("row").explode("text")
    items = items.filter(~pl.col("text").str.contains(whole(r"(?i)\s*(?:null|empty)?\s*")))
    text = items["text"].str.strip_chars()
    is_good = convert_values("2000-01-01 " + text if element.is_clock else text, element.type).is_not_null()
    if element.type.kind.startswith(("date", "time")):
        is_good &= text.str.contains(whole(_ISO))
        is_good |= text.str.contains(whole("(?i)-?infinity"))
    return pl.int_range(len(values), dtype=pl.UInt32, eager=True).is_in(items["row"].filter(~is_good).implode())
