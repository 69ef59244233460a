"""`strptime` formats as regular expressions, which are stricter than any library's parser and know no locale."""

import re

from loadbay.options.errors import OptionError

MONTHS = [
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
]  # fmt: skip
_MONTH_NAME = f"(?P<month_name>(?i:{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in MONTHS)}|sept))"
_WEEKDAY = "(?i:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?)"
OFFSET = "(?P<offset>[Zz]|UTC|GMT|(?:UTC|GMT)?[+-][0-9]{2}(?::?[0-9]{2}(?::[0-9]{2})?)?)"
CLOCK = (
    r"(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]+))?)?"
    r"(?:\s?(?P<half>[AaPp][Mm]))?"
)
OPTIONAL_TIME = rf"(?:(?:[Tt_]|,?\s+){CLOCK}(?:\s?{OFFSET})?)?"

_NUMBERS = {"d": "day", "e": "day", "m": "month", "H": "hour", "I": "hour", "M": "minute", "S": "second"}
_OTHERS = {
    "Y": "(?P<year>[0-9]{4})",
    "y": "(?P<short_year>[0-9]{2})",
    "j": "(?P<day_of_year>[0-9]{3})",
    "b": _MONTH_NAME,
    "B": _MONTH_NAME,
    "a": _WEEKDAY,
    "A": _WEEKDAY,
    "f": "(?P<fraction>[0-9]+)",
    "p": "(?P<half>[AaPp][Mm])",
    "z": OFFSET,
    "Z": OFFSET,
    "%": "%",
}
_FIXED = {
    "%Y": "[1-9][0-9]{3}",
    "%m": "[01][0-9]",
    "%d": "[0-3][0-9]",
    "%H": "[0-2][0-9]",
    "%M": "[0-5][0-9]",
    "%S": "[0-5][0-9]",
    "%.f": r"(?:\.[0-9]{1,6})?",
    "%#z": "(?:Z|[+-](?:0[0-9]|1[0-4])(?::?[0-5][0-9])?)",
}


def tokens(format_: str) -> list[str]:
    expanded = format_.replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S").replace("%-", "%").replace("%:z", "%z")
    return re.findall(r"%[.#]?.|.", expanded, re.DOTALL)


def has_time(format_: str) -> bool:
    return bool({"%H", "%I"} & set(tokens(format_)))


def groups_pattern(format_: str) -> str:
    """A named group for each part of the value."""
    parts = tokens(format_)
    if "%I" in parts and "%p" not in parts:
        raise OptionError(f"The format {format_!r} has a 12-hour clock and no %p. Use %H, or add %p.")
    numeric = [part[1:] in {*_NUMBERS, "Y", "y", "j"} for part in ["", *parts, ""]]
    pattern = "".join(_group(part, format_, numeric[at] or numeric[at + 2]) for at, part in enumerate(parts))
    try:
        re.compile(pattern)
    except re.error:
        raise OptionError(f"The format {format_!r} names one part twice.") from None
    return pattern


def fixed_pattern(format_: str) -> str | None:
    """The values that polars' own parser reads exactly, or None where the format is not only fixed-width numbers."""
    parts = tokens(format_)
    if "".join(parts) != format_ or any(len(part) > 1 and part not in _FIXED for part in parts):
        return None
    return "".join(_FIXED.get(part) or re.escape(part) for part in parts)


def _group(part: str, format_: str, touches_number: bool) -> str:
    if len(part) == 1:
        return r"\s+" if part == " " else re.escape(part)
    if name := _NUMBERS.get(part[1:]):
        # Without separators, 2024111 could be January or November.
        return f"(?P<{name}>[0-9]{{{'2' if touches_number else '1,2'}}})"
    if part[1:] not in _OTHERS:
        known = " ".join(f"%{letter}" for letter in [*_NUMBERS, *_OTHERS])
        raise OptionError(f"The format {format_!r} uses {part}, which is not supported. Choose from: {known}.")
    return _OTHERS[part[1:]]
