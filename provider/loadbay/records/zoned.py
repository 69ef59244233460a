"""Numbers as record layouts spell them: implied decimals, separate and overpunched signs, packed and binary."""

import polars as pl

from loadbay.options.schema import Field
from loadbay.records.convert.patch import each, whole
from loadbay.records.render import only

_DIGITS = "0123456789"


def is_coded(field: Field) -> bool:
    """Its text is not a number as people write it."""
    return bool(field.storage or field.implied_decimals or "overpunch" in (field.sign or ""))


def is_ebcdic(encoding: str) -> bool:
    return " ".encode(encoding) == b"\x40"


def punches(encoding: str) -> tuple[str, str]:
    """The characters for the digits 0 to 9 with a plus, and with a minus. EBCDIC code pages differ in the zeros."""
    zeros = b"\xc0\xd0".decode(encoding, "replace") if is_ebcdic(encoding) else "{}"
    return f"{zeros[0]}ABCDEFGHI", f"{zeros[1]}JKLMNOPQR"


def from_text(text: pl.Series, field: Field, encoding: str) -> pl.Series:
    """Plain numbers, with null for each value that is not spelled as the field says."""
    if "overpunch" in (field.sign or ""):
        digits, is_negative = _unpunched(text, field.sign == "leading_overpunch", encoding)
    elif text.str.contains(whole("[0-9]+")).all():
        digits, is_negative = text, text.is_null()
    else:
        digits = only(text, text.str.contains(whole("[+-] *[0-9]+|[0-9]+ *[+-]?"))).str.strip_chars("+- ")
        is_negative = text.str.contains("-", literal=True)
    return _plain(digits, is_negative, field)


def from_hex(text: pl.Series, field: Field) -> pl.Series:
    """The same for packed and binary fields, given as the hex of their bytes."""
    if field.storage == "packed":
        digits = only(text, text.str.contains(whole("[0-9]+[a-f]"))).str.head(-1)
        return _plain(digits, text.str.contains(r"[bd]\z"), field)
    size, is_signed = field.length or 0, field.storage == "binary"
    text = only(text, text.str.len_bytes() == 2 * size)
    if size > 8:
        numbers = each(text, lambda value: str(int.from_bytes(bytes.fromhex(value), signed=is_signed)), pl.String())
    else:
        extension = text.str.contains(r"\A[89a-f]" if is_signed else r"\Ax").replace_strict({True: "ff", False: "00"})
        wide = (pl.select(pl.concat_str([extension] * (8 - size) + [text])).to_series()).str.decode("hex")
        numbers = wide.bin.reinterpret(dtype=pl.Int64 if is_signed else pl.UInt64, endianness="big").cast(pl.String)
    return _plain(numbers.str.strip_prefix("-"), numbers.str.starts_with("-"), field)


def to_text(numbers: pl.Series, field: Field, encoding: str) -> pl.Series:
    """The reverse of `from_text`, padded with zeros. Null for each number that the field cannot spell."""
    digits, is_negative, length = *_unscaled(numbers, field), field.length or 0
    if "overpunch" in (field.sign or ""):
        digits, is_leading = digits.str.pad_start(length, "0"), field.sign == "leading_overpunch"
        digit = digits.str.head(1) if is_leading else digits.str.tail(1)
        plus, minus = (digit.str.replace_many(list(_DIGITS), list(marks)) for marks in punches(encoding))
        punch = minus.zip_with(is_negative, plus)
        return punch + digits.str.slice(1) if is_leading else digits.str.head(-1) + punch
    sign, rest = is_negative.replace_strict({True: "-", False: "+"}), digits.str.pad_start(length - 1, "0")
    if field.sign:
        return sign + rest if field.sign == "leading" else rest + sign
    return (sign + rest).zip_with(is_negative, digits.str.pad_start(length, "0"))


def to_hex(numbers: pl.Series, field: Field) -> pl.Series:
    """The reverse of `from_hex`."""
    digits, is_negative, size = *_unscaled(numbers, field), field.length or 0
    if field.storage == "packed":
        return digits.str.pad_start(2 * size - 1, "0") + is_negative.replace_strict({True: "d", False: "c"})

    def spelled(value: str) -> str | None:
        try:
            return int(value).to_bytes(size, signed=field.storage == "binary").hex()
        except OverflowError:
            return None

    return each(("-" + digits).zip_with(is_negative, digits), spelled, pl.String())


def _unscaled(numbers: pl.Series, field: Field) -> tuple[pl.Series, pl.Series]:
    scale = field.implied_decimals or 0
    parts = numbers.str.extract_groups(whole(rf"-?([0-9]+)(?:\.([0-9]{{0,{scale}}})0*)?")).struct.unnest()
    digits = parts[:, 0] + parts[:, 1].fill_null("").str.pad_end(scale, "0")
    return digits.str.strip_chars_start("0").str.pad_start(1, "0"), numbers.str.starts_with("-").fill_null(False)


def _unpunched(text: pl.Series, is_leading: bool, encoding: str) -> tuple[pl.Series, pl.Series]:
    plus, minus = punches(encoding)
    # ASCII COBOL compilers write a negative digit as p to y.
    minus += "" if is_ebcdic(encoding) else "pqrstuvwxy"
    punch = text.str.head(1) if is_leading else text.str.tail(1)
    digit = punch.str.replace_many(list(plus + minus), list(_DIGITS * 3)[: len(plus + minus)])
    digits = digit + text.str.slice(1) if is_leading else text.str.head(-1) + digit
    return only(digits, digits.str.contains(whole("[0-9]+"))), punch.is_in(list(minus))


def _plain(digits: pl.Series, is_negative: pl.Series, field: Field) -> pl.Series:
    scale = field.implied_decimals or 0
    digits = digits.str.strip_chars_start("0")
    is_negative = (is_negative & (digits != "")).fill_null(False)
    number = digits.str.pad_start(scale + 1, "0")
    if scale:
        number = number.str.head(-scale) + "." + number.str.tail(scale)
    return ("-" + number).zip_with(is_negative, number) if is_negative.any() else number
