"""Why values did not convert, and which option would read them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

import polars as pl

from loadbay.options.notation import Notation
from loadbay.options.types import Type
from loadbay.records.codes import Code
from loadbay.records.convert.numbers import NUMBER_LIKE, POINT_OR_THOUSANDS, plain_number
from loadbay.records.convert.patch import whole
from loadbay.records.convert.values import as_utf8, convert_values
from loadbay.records.names import TOTAL_LABEL
from loadbay.records.render import as_text

Test = str | Callable[[pl.Series], pl.Series] | None
"""A regular expression, a function that gives a mask, or None for every value."""
Cause = tuple[Test, Code, str]

_NULL_WORDS = whole(r"(?i)\s*(?:n/?a|null|none|nil|nan|#n/a|\\N|-+)\s*")
_WITH_UNIT = whole(r"[\s(+-]*(?:\p{Sc}|[A-Z]{3})[\s0-9.,')+-]+|[\s0-9.,'(+-]+(?:\p{Sc}|%|[A-Z]{3})[\s)]*")
_BAD = Code.CONVERSION


def explain(values: pl.Series, type_: Type, notation: Notation, format_: str | None) -> pl.DataFrame:
    """A `code` and a `message` for each value, from the first cause that applies to it."""
    text = as_text(values)
    causes = _causes(type_, notation, format_)
    if values.dtype == pl.Binary and type_.kind not in ("binary", "uuid"):
        text = as_utf8(values)
        causes = chain([(pl.Series.is_null, _BAD, "is bytes that are not UTF-8 text; load it as binary")], causes)
    rows = pl.int_range(len(text), dtype=pl.UInt32, eager=True)
    chosen = pl.zeros(len(text), pl.UInt32, eager=True)
    reasons: list[tuple[str, str]] = []
    for test, code, message in causes:
        if test is None:
            applies = text.is_not_null()
        else:
            applies = text.str.contains(test) if isinstance(test, str) else test(text)
        if applies.any():
            chosen.scatter(rows.filter(applies), len(reasons))
            reasons.append((code.value, f"the value {message}"))
            text, rows = text.filter(~applies), rows.filter(~applies)
        if text.is_empty():
            break
    return pl.DataFrame(reasons, schema=["code", "message"], orient="row")[chosen]


def _causes(type_: Type, notation: Notation, format_: str | None) -> Iterator[Cause]:
    if type_.kind == "text" and (length := type_.length):
        yield lambda text: text.str.len_chars() > length, Code.TRUNCATION, f"is too long for {type_}"
    if type_.labels is not None:
        yield None, Code.NOT_ALLOWED, "is not one of the column's labels"
    if type_.unique_keys:
        is_valid = _converts(replace(type_, unique_keys=False), notation, format_)
        yield is_valid, _BAD, "has a key twice in one object, and a column of this type would keep only one"
    if type_.altered:
        is_valid = _converts(replace(type_, altered=None), notation, format_)
        yield is_valid, _BAD, "cannot be stored exactly in a column of this type"
    yield _NULL_WORDS, _BAD, f"is not {_named(type_)}; if it means no value, add it to null_values"
    yield TOTAL_LABEL, _BAD, f"is not {_named(type_)}; if the row holds totals, leave it out with skip_footer or keep"
    yield whole(r"#[A-Z/0]+[!?]"), _BAD, "is a spreadsheet's error; correct the formula there"
    if type_.kind in ("integer", "decimal", "float"):
        yield from _number_causes(type_, notation)
    if type_.kind in ("date", "timestamp", "timestamptz"):
        yield from _date_causes(type_, notation, format_)
    advice = "; set true_values and false_values if it is one" if type_.kind == "boolean" else ""
    yield None, _BAD, f"is not {_named(type_)}{advice}"


def _number_causes(type_: Type, notation: Notation) -> Iterator[Cause]:
    yield _WITH_UNIT, _BAD, "has a currency or percent sign, which a number would lose; read it as text"
    yield lambda text: ~text.str.contains(NUMBER_LIKE), _BAD, f"is not {_named(type_)}"
    if not (notation.decimal or notation.thousands):
        whole_thousands = "is ambiguous; if the point groups thousands set thousands='.', and if not, decimal='.'"
        yield whole(r"\s*[+-]?[1-9][0-9]{0,2}\.000\s*"), _BAD, whole_thousands
        advice = "if the point groups thousands, set thousands='.'"
        yield whole(POINT_OR_THOUSANDS), _BAD, f"would be rounded to fit {_named(type_)}; {advice}"
    yield _is_number(notation), _BAD, f"does not fit {_named(type_)} without being rounded or cut"
    other = "," if notation.decimal_mark == "." else "."
    if not notation.thousands:
        one_group = whole(rf"\s*[+-]?[1-9][0-9]{{0,2}}[{other}][0-9]{{3}}\s*")
        yield one_group, _BAD, f"is ambiguous; set thousands={other!r} or decimal={other!r}"
    swapped = notation.model_copy(update={"decimal": other, "thousands": notation.decimal_mark})
    yield _is_number(swapped), _BAD, f"seems to have the decimal mark {other!r}; if so, set decimal={other!r}"
    yield whole(r"[\s+-]*[0-9][0-9.,' ]*"), _BAD, "is not a number: its digits are wrongly grouped"


def _date_causes(type_: Type, notation: Notation, format_: str | None) -> Iterator[Cause]:
    given = format_ or notation.date_format or notation.timestamp_format
    missing_day = f"is not {_named(type_)} that exists"
    if type_.kind == "date":
        if not given:
            yield whole("[0-9]{4}-[0-9]{2}-[0-9]{2}"), _BAD, missing_day
        reason = "has a time of day or an offset, which a date would lose"
    elif not notation.timezone and type_.fraction >= 6:
        has = "has an offset, which the column would lose" if type_.kind == "timestamp" else "has no offset"
        reason = f"{has}; set timezone to the zone that is meant"
    else:
        reason = "is a time that the zone skips or repeats, has no zone to go by, or is finer than the column holds"
    yield _converts(Type("timestamptz"), notation.model_copy(update={"timezone": "UTC"}), format_), _BAD, reason
    yield r":[0-9]{2}[.,][0-9]{6}0*[1-9]", _BAD, "is finer than a microsecond"
    if given:
        yield None, _BAD, f"is not {_named(type_)} in the format {given!r}"
    yield r"\A\s*[0-9]{4}-[0-9]{2}-[0-9]{2}", _BAD, missing_day
    yield whole(r"[0-9]{5}(?:[.,][0-9]+)?"), _BAD, "looks like a spreadsheet's day number; save the column as dates"
    for mark in "./-":
        for year, digits in (("%Y", 4), ("%y", 2)):
            either = " or ".join(repr(mark.join([*order, year])) for order in (("%d", "%m"), ("%m", "%d")))
            shape = rf"\A\s*[0-9]{{1,2}}[{mark}][0-9]{{1,2}}[{mark}][0-9]{{{digits}}}\b"
            yield shape, _BAD, f"could be day or month first; set date_format to {either}"
    yield None, _BAD, f"is not {_named(type_)}; set date_format if it is one"


def _converts(type_: Type, notation: Notation, format_: str | None) -> Test:
    return lambda text: convert_values(text, type_, notation, format_).is_not_null()


def _is_number(notation: Notation) -> Test:
    return lambda text: plain_number(text, notation).is_not_null()


def _named(type_: Type) -> str:
    if type_.kind == "integer":
        return "an integer" if type_.bits == 64 else f"a {type_.bits}-bit integer"
    return {"json": "JSON", "binary": "hex or base64 that fits"}.get(type_.kind, f"a {type_}")
