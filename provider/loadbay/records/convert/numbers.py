"""Text to integers, decimals and floats. A value that would be rounded becomes null."""

import math
import re
import struct
from decimal import Context, Decimal

import polars as pl

from loadbay.options.notation import Notation
from loadbay.options.types import MAX_PRECISION, Type
from loadbay.records.convert.patch import each, first_of, whole
from loadbay.records.render import only, without_padding

POINT_OR_THOUSANDS = r"\s*[+-]?[1-9][0-9]{0,2}\.[0-9]{3}\s*"
NUMBER_LIKE = whole(r"[\s0-9eE.,'’()+\u2212-]+")
_SPACES = " \u00a0\u202f\u2009"
_PLAIN = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?"
_EXPONENT = r"(?:[eE][+-]?[0-9]{1,3})?"
_INTEGERS = {8: pl.Int8(), 16: pl.Int16(), 32: pl.Int32(), 64: pl.Int64()}
_SAFE_DIGITS = {32: 6, 64: 15}
_NOT_FINITE = whole(r"(?i)nan|[+-]?inf(?:inity)?")


def integer_dtype(type_: Type) -> pl.DataType:
    return _INTEGERS[type_.bits]


def decimal_dtype(type_: Type) -> pl.DataType:
    if type_.precision is None or type_.precision > MAX_PRECISION:
        return pl.String()
    return pl.Decimal(type_.precision, type_.scale or 0)


def to_integer(text: pl.Series, type_: Type, notation: Notation) -> pl.Series:
    dtype = integer_dtype(type_)

    def spelled(rest: pl.Series) -> pl.Series:
        return _unpadded(rest, notation, 0).cast(dtype, strict=False)

    values = first_of(text, lambda every: every.cast(dtype, strict=False), spelled, worth=NUMBER_LIKE)
    return only(values, values.is_between(*type_.bounds)) if type_.bounds else values


def to_decimal(text: pl.Series, type_: Type, notation: Notation) -> pl.Series:
    dtype = decimal_dtype(type_)
    if type_.precision is None:
        return plain_number(text, notation)
    scale = type_.scale or 0
    digits = type_.precision - scale
    fits = whole("-?" + (f"[0-9]{{1,{digits}}}" if digits else "0") + (rf"(?:\.[0-9]{{1,{scale}}})?" if scale else ""))

    def exact(plain: pl.Series) -> pl.Series:
        return only(plain, plain.str.contains(fits)).cast(dtype, strict=False)

    def quick(every: pl.Series) -> pl.Series:
        return exact(_with_point(every, notation))

    def spelled(rest: pl.Series) -> pl.Series:
        return exact(plain_number(rest, notation))

    return first_of(text, quick, spelled, lambda rest: exact(_unpadded(rest, notation, scale)), worth=NUMBER_LIKE)


def to_float(text: pl.Series, type_: Type, notation: Notation) -> pl.Series:
    """A float is exact when it prints back as the number that was written, to as many digits."""
    dtype = pl.Float32() if type_.bits == 32 else pl.Float64()

    def short(plain: pl.Series) -> pl.Series:
        is_safe = plain.str.contains(whole(_PLAIN)) & (plain.str.len_bytes() <= _SAFE_DIGITS[type_.bits])
        values = plain.cast(dtype, strict=False)
        return only(values, is_safe) if is_safe.all() else only(values, is_safe | (values.cast(pl.String) == plain))

    def long(rest: pl.Series) -> pl.Series:
        return each(_unmarked(rest, notation), lambda value: _exact_float(value, type_.bits), dtype)

    def not_finite(rest: pl.Series) -> pl.Series:
        return only(rest, rest.str.contains(_NOT_FINITE)).cast(dtype, strict=False)

    return first_of(
        text,
        lambda every: short(_with_point(every, notation)),
        lambda rest: short(_unmarked(rest, notation)),
        long,
        not_finite,
        worth=f"{NUMBER_LIKE}|{_NOT_FINITE}",
    )


def plain_number(text: pl.Series, notation: Notation) -> pl.Series:
    """Each number as `-123.45`: no marks, no exponent, no leading zeros."""

    def if_plain(values: pl.Series) -> pl.Series:
        return only(values, values.str.contains(whole(_PLAIN)))

    def expanded(rest: pl.Series) -> pl.Series:
        return each(rest, lambda value: format(Decimal(value), "f"), pl.String())

    def without_zeros(rest: pl.Series) -> pl.Series:
        return if_plain(rest.str.replace(r"\A(-?)0+([0-9])", "$1$2"))

    def spelled(rest: pl.Series) -> pl.Series:
        return first_of(_unmarked(rest, notation), if_plain, without_zeros, expanded)

    return first_of(text, lambda every: if_plain(_with_point(every, notation)), spelled, worth=NUMBER_LIKE)


def _unpadded(text: pl.Series, notation: Notation, scale: int) -> pl.Series:
    if not (scale or notation.decimal or notation.thousands):
        # In a column of whole numbers, 2.000 is as likely to be two thousand as two.
        text = only(text, ~text.str.contains(whole(POINT_OR_THOUSANDS)))
    return without_padding(plain_number(text, notation))


def _with_point(text: pl.Series, notation: Notation) -> pl.Series:
    if notation.decimal_mark == ".":
        return text
    return only(text, ~text.str.contains(".", literal=True)).str.replace(",", ".", literal=True)


def _unmarked(text: pl.Series, notation: Notation) -> pl.Series:
    """Each well-formed number as Python's `Decimal` reads it."""
    grammar, marks = _grammar(notation)

    def strip_marks(values: pl.Series) -> pl.Series:
        valid = only(values, values.str.contains(grammar))
        return valid.str.replace_many(marks, [""]).str.replace(",", ".", literal=True)

    def signed(rest: pl.Series) -> pl.Series:
        rest = rest.str.strip_chars().str.replace("\u2212", "-", literal=True)
        rest = rest.str.replace(whole(r"([^+-]*)([+-])"), "$2$1")
        return strip_marks(rest.str.replace(whole(r"\(([^+-]*)\)"), "-$1"))

    return first_of(text, strip_marks, signed, worth=r"\A\s|[\s)+-]\z|\u2212").str.strip_prefix("+")


def _grammar(notation: Notation) -> tuple[str, list[str]]:
    point = re.escape(notation.decimal_mark)
    other = "," if notation.decimal_mark == "." else "."
    fraction = rf"(?:{point}[0-9]*)?"
    forms = [rf"(?:[0-9]+{fraction}|{point}[0-9]+){_EXPONENT}"]
    forms += [rf"[1-9][0-9]{{0,2}}(?:[{marks}][0-9]{{3}})+{fraction}" for marks in (_SPACES, "'’")]
    mark = re.escape(other)
    if notation.thousands == other:
        forms.append(rf"[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+{fraction}")
    elif not notation.thousands:
        # A second group or a decimal mark leaves only one meaning.
        forms.append(rf"[1-9][0-9]{{0,2}}{mark}[0-9]{{3}}(?:(?:{mark}[0-9]{{3}})+{fraction}|{point}[0-9]+)")
    if other == "," and notation.thousands in (None, ","):
        forms.append(rf"[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}{fraction}")  # Lakhs and crores.
    return whole(f"[+-]?(?:{'|'.join(forms)})"), [*_SPACES, "'", "’", other]


def _exact_float(text: str, bits: int) -> float | None:
    written, value = Decimal(text), float(text)
    if bits == 32:
        try:
            (value,) = struct.unpack("f", struct.pack("f", value))
        except OverflowError:
            return None
    if not math.isfinite(value):
        return None
    digits = len("".join(map(str, written.as_tuple().digits)).rstrip("0")) or 1
    return value if Context(prec=digits).create_decimal_from_float(value) == written else None
