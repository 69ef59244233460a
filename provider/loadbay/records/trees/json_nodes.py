"""JSON values as nodes. Each is its own source text, so no number changes."""

from collections.abc import Callable, Sequence
from functools import cached_property

import msgspec
import numpy as np
import polars as pl

from loadbay.records.render import json_lines, only
from loadbay.records.trees.json_marks import cut, joined, line_ends_before, marks_in
from loadbay.records.trees.nodes import Found, Indexes, Mask, Nodes, Scalars, by_name, merged


class JsonNodes(Nodes):
    repeats = False

    def __init__(self, text: pl.Series, locate: Callable[[], Indexes] | None = None) -> None:
        """`text` is valid JSON with no space around it. `locate` gives the lines, which few callers need."""
        self.text, self._locate = text, locate

    def __len__(self) -> int:
        return len(self.text)

    def take(self, indexes: Indexes) -> "JsonNodes":
        locate = self._locate
        return JsonNodes(self.text.gather(indexes), (lambda: locate()[indexes]) if locate else None)

    def join(self, others: Sequence["JsonNodes"]) -> "JsonNodes":
        parts = [self, *others]
        return JsonNodes(pl.concat([p.text for p in parts]), lambda: np.concatenate([p.lines() for p in parts]))

    def lines(self) -> Indexes:
        return self._locate() if self._locate else np.ones(len(self), np.int64)

    def as_json(self) -> pl.Series:
        return only(self.text, self.text != "null")

    def starts_with(self, mark: str) -> Mask:
        return self.text.str.starts_with(mark).to_numpy()

    def is_structured(self) -> Mask:
        return self.starts_with("{")

    def scalars(self) -> Scalars:
        text, never = self.text, np.zeros(len(self), bool)
        is_string = text.str.starts_with('"')
        if is_string.all():
            values, is_broken = _unquoted(text)
            return Scalars(only(values, values != ""), None, never, never, is_broken)
        is_record, is_list, is_broken = self.starts_with("{"), self.starts_with("["), never
        values = only(text, pl.Series(~(is_record | is_list)) & (text != "null"))
        if is_string.any():
            strings, is_broken = _unquoted(only(text, is_string))
            values = only(strings, strings != "").zip_with(is_string, values)
        return Scalars(values, ~is_string, is_record, is_list, is_broken)

    def spread(self) -> Found:
        return self._spread or self.itself()

    @cached_property
    def _spread(self) -> Found | None:
        is_list = self.starts_with("[")
        if not is_list.any():
            return None
        return merged([self.items()] + ([] if is_list.all() else [self.itself().where(~is_list)]))

    def items(self) -> Found:
        """The items of those that are lists."""
        _, rows, items = self._split("[")
        return Found(rows, items, np.ones(len(rows), bool)).where((items.text != "").to_numpy())

    def _children(self) -> dict[str, Found]:
        groups = by_name(*self._split("{"))
        spellings: dict[str, list[Found]] = {}
        for key, found in groups.items():
            spellings.setdefault(_string(key) or key[1:-1], []).append(found)
        items = self.items()
        if len(items.rows):
            places = np.arange(len(items.rows)) - items.rows.searchsorted(items.rows) + 1
            names = "column_" + pl.Series(places).cast(pl.String)
            spellings |= {name: [found] for name, found in by_name(names, items.rows, items.nodes).items()}
        return {name: found for name, parts in spellings.items() if (found := merged(parts))}

    def _split(self, opening: str) -> tuple[pl.Series, Indexes, "JsonNodes"]:
        """The keys, owners and values of what lies directly inside the objects, or the lists."""
        owners = np.flatnonzero(self.starts_with(opening))
        if not len(owners):
            return self.text.clear(), owners, JsonNodes(self.text.clear())
        data, offsets = joined(self.text if len(owners) == len(self) else self.text.gather(owners))
        at, char, depth = marks_in(data)
        bracket = char | 0x20
        is_own = depth + (bracket == ord("}")) == 1
        at, char, is_end = at[is_own], char[is_own], (bracket == ord("}"))[is_own]
        before = np.flatnonzero(char == ord(":") if opening == "{" else ~is_end)
        starts, owner = at[before] + 1, is_end.cumsum()[before]
        keys = cut(data, at[before - 1] + 1, starts - 1) if opening == "{" else self.text.clear()
        outer = self._locate

        def locate() -> Indexes:
            first = (outer()[owners] if outer else 1) - line_ends_before(data, offsets)
            return first[owner] + line_ends_before(data, starts)

        return keys, owners[owner], JsonNodes(cut(data, starts, at[before + 1]), locate)


def _unquoted(strings: pl.Series) -> tuple[pl.Series, Mask]:
    values, is_broken = strings.str.strip_prefix('"').str.strip_suffix('"'), np.zeros(len(strings), bool)
    escaped = strings.str.contains("\\", literal=True).arg_true()
    if len(escaped):
        decoded = pl.Series(list(map(_string, strings.gather(escaped).to_list())), dtype=pl.String)
        is_broken[escaped.filter(decoded.is_null()).to_numpy()] = True
        values = values.scatter(escaped, decoded)
    return values, is_broken


_decode_string = msgspec.json.Decoder(str).decode


def _string(literal: str) -> str | None:
    """None for half of a surrogate pair."""
    try:
        return _decode_string(literal)
    except msgspec.DecodeError:
        return None


def json_values(values: pl.Series) -> pl.Series:
    """Each value as JSON, with null left as it is."""
    wrapped = json_lines(values.to_frame("v")).cast(pl.String)
    return only(wrapped.str.strip_prefix('{"v":').str.strip_suffix("}\n"), values.is_not_null())


def json_objects(members: dict[str, pl.Series]) -> pl.Series:
    """An object for each row of these columns of JSON text."""
    frame = pl.DataFrame({str(at): values for at, values in enumerate(members.values())})
    keys = json_values(pl.Series(list(members)))
    parts = [pl.lit(f"{key}:") + pl.col(str(at)).fill_null("null") for at, key in enumerate(keys)]
    return frame.select("{" + pl.concat_str(parts, separator=",") + "}").to_series()


def json_lists(items: pl.Series, rows: Indexes) -> tuple[Indexes, pl.Series]:
    """Each distinct row, and the list of its items of JSON text."""
    frame = pl.DataFrame({"row": rows, "item": items.fill_null("null")})
    lists = frame.group_by("row", maintain_order=True).agg(pl.col("item").str.join(","))
    return lists["row"].to_numpy(), "[" + lists["item"] + "]"
