"""JSON values as nodes. Each is its own source text, so no number changes."""

from collections.abc import Callable, Sequence
from functools import cached_property

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from loadbay.records.render import json_lines, only
from loadbay.records.trees.json_marks import cut, joined, line_ends_before, marks_in, past_space, slices
from loadbay.records.trees.nodes import Found, Indexes, Mask, Nodes, Scalars, by_name, merged, merged_by_name


class JsonNodes(Nodes):
    repeats = False

    def __init__(self, text: pl.Series, locate: Callable[[], Indexes] | None = None) -> None:
        """`text` is valid JSON with no space around it. `locate` gives the lines, which few callers need."""
        self._text, self._locate = text, locate

    def __len__(self) -> int:
        return len(self._text)

    @property
    def text(self) -> pl.Series:
        return self._text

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
        data, starts = joined(self.text)
        return _Values.cut(data, starts, np.append(starts[1:], len(data))[: len(starts)], self.lines).scalars()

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
        return Found(rows, items, np.ones(len(rows), bool)).where(
            (items._text != "").to_numpy() | items.starts_with('"')
        )

    def _children(self) -> dict[str, Found]:
        children = merged_by_name((_string(key) or key[1:-1], found) for key, found in by_name(*self._split("{")))
        items = self.items()
        if len(items.rows):
            places = np.arange(len(items.rows)) - items.rows.searchsorted(items.rows) + 1
            children.update(by_name("column_" + pl.Series(places).cast(pl.String), items.rows, items.nodes))
        return children

    def _split(self, opening: str) -> tuple[pl.Series, Indexes, "JsonNodes"]:
        """The keys, owners and values of what lies directly inside the objects, or the lists."""
        owners = np.flatnonzero(self.starts_with(opening))
        if not len(owners):
            return self._text.clear(), owners, JsonNodes(self._text.clear())
        data, offsets = joined(self.text if len(owners) == len(self) else self.text.gather(owners))
        at, char, depth = marks_in(data)
        bracket = char | 0x20
        is_own = depth + (bracket == ord("}")) == 1
        at, char, is_end = at[is_own], char[is_own], (bracket == ord("}"))[is_own]
        before = np.flatnonzero(char == ord(":") if opening == "{" else ~is_end)
        starts, owner = at[before] + 1, is_end.cumsum()[before]
        keys = cut(data, at[before - 1] + 1, starts - 1) if opening == "{" else self._text.clear()
        outer = self._locate

        def locate() -> Indexes:
            first = (outer()[owners] if outer else 1) - line_ends_before(data, offsets)
            lines: Indexes = first[owner] + line_ends_before(data, starts)
            return lines

        return keys, owners[owner], _Values.cut(data, starts, at[before + 1], locate)


class _Values(JsonNodes):
    """Cut from their parents' text. Strings are cut inside their quotes, which is how nearly all are wanted."""

    def __init__(
        self, text: pl.Series, locate: Callable[[], Indexes], first: NDArray[np.uint8], has_escape: Mask
    ) -> None:
        super().__init__(text, locate)
        self._first, self._has_escape = first, has_escape

    @classmethod
    def cut(cls, data: bytes, starts: Indexes, ends: Indexes, locate: Callable[[], Indexes]) -> "_Values":
        chars = np.frombuffer(data, np.uint8)
        starts = past_space(chars, starts, 1)
        ends = np.maximum(past_space(chars, ends - 1, -1) + 1, starts)
        first = chars[starts]
        quote, has_escape = first == ord('"'), np.zeros(len(starts), bool)
        if len(starts) and b"\\" in data:
            at = np.flatnonzero(chars == ord("\\"))
            owners = ends.searchsorted(at, "right").clip(max=len(ends) - 1)
            has_escape[owners] = quote[owners]
        return cls(slices(data, starts + quote, ends - quote), locate, first, has_escape)

    @property
    def text(self) -> pl.Series:
        is_string = self.starts_with('"')
        return ('"' + self._text + '"').zip_with(pl.Series(is_string), self._text) if is_string.any() else self._text

    def take(self, indexes: Indexes) -> "_Values":
        lines, text = self._locate or self.lines, self._text.gather(indexes)
        return _Values(text, lambda: lines()[indexes], self._first[indexes], self._has_escape[indexes])

    def starts_with(self, mark: str) -> Mask:
        return np.equal(self._first, ord(mark))

    def scalars(self) -> Scalars:
        is_string, is_record, is_list, is_null = map(self.starts_with, '"{[n')
        values, is_broken = self._text, np.zeros(len(self), bool)
        if len(escaped := np.flatnonzero(self._has_escape)):
            decoded = pl.Series([_string(f'"{value}"') for value in values.gather(escaped).to_list()], dtype=pl.String)
            is_broken[escaped] = decoded.is_null().to_numpy()
            values = values.clone().scatter(escaped, decoded)
        values = only(values, pl.Series(~(is_record | is_list | is_null)) & (values != ""))
        return Scalars(values, None if is_string.all() else pl.Series(~is_string), is_record, is_list, is_broken)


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
