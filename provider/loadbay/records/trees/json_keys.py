"""Finds JSON values in which an object has a key twice. A database that parses them keeps only one."""

import numpy as np
import polars as pl

from loadbay.records.trees.json_marks import cut, joined, marks_in


def repeats_a_key(text: pl.Series) -> pl.Series:
    """Each value is JSON or null."""
    data, starts = joined(text.fill_null("0"))
    marks, repeats = marks_in(data), pl.repeat(False, len(text), eager=True)
    is_colon = marks.char == ord(":")
    if not len(colons := np.flatnonzero(is_colon)):
        return repeats
    keys = cut(data, marks.at[colons - 1] + 1, marks.at[colons])
    if b"\\" in data:
        keys = keys.str.json_decode(pl.String)
    # Among the colons of one depth, those of an object stand together, and the first comes after its brace.
    order = np.argsort(marks.depth[colons], kind="stable")
    objects = np.empty(len(colons), np.uint64)
    objects[order] = (marks.char[colons - 1] == ord("{"))[order].cumsum()
    hashes = np.sort(keys.hash().to_numpy() + objects)
    if (hashes[1:] != hashes[:-1]).all():
        return repeats
    is_repeat = pl.DataFrame({"object": objects, "key": keys}).is_duplicated().to_numpy()
    return repeats.scatter(np.unique(starts.searchsorted(marks.at[colons[is_repeat]], "right") - 1), True)
