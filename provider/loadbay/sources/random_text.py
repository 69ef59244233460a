"""Random text for a regular expression, a column at a time."""

import re
import string
from functools import reduce
from operator import add
from re import _parser  # type: ignore[attr-defined]
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

_PRINTABLE = string.ascii_letters + string.digits + string.punctuation + " "
_CLASSES = {"DIGIT": r"\d", "WORD": r"\w", "SPACE": r"\s", "NOT_DIGIT": r"\D", "NOT_WORD": r"\W", "NOT_SPACE": r"\S"}
_OPEN_REPEATS = 8


def matching(pattern: str, count: int, random: np.random.Generator) -> pl.Series:
    """Look-arounds and back-references are ignored, so the caller checks the result."""
    return _sequence(_parser.parse(pattern), count, random)


def words(lengths: Any, random: np.random.Generator) -> pl.Series:
    """Lower-case letters, with these lengths."""
    ends = np.concatenate([[0], np.cumsum(lengths)])
    letters = random.integers(ord("a"), ord("z") + 1, ends[-1], dtype=np.uint8)
    return pl.Series(pa.LargeStringArray.from_buffers(len(lengths), pa.py_buffer(ends), pa.py_buffer(letters)))


def _sequence(nodes: Any, count: int, random: np.random.Generator) -> pl.Series:
    parts = (_node(str(kind), value, count, random) for kind, value in nodes)
    return reduce(add, parts, pl.repeat("", count, eager=True))


def _node(kind: str, value: Any, count: int, random: np.random.Generator) -> pl.Series:
    if kind == "SUBPATTERN":
        return _sequence(value[3], count, random)
    if kind == "BRANCH":
        every = pl.concat([_sequence(branch, count, random) for branch in value[1]])
        return every.gather(random.integers(0, len(value[1]), count) * count + np.arange(count))
    if kind.endswith("_REPEAT"):
        least, most = value[0], value[0] + _OPEN_REPEATS if value[1] == _parser.MAXREPEAT else value[1]
        times, text = random.integers(least, most + 1, count), _sequence([], count, random)
        for turn in range(most):
            text = (text + _sequence(value[2], count, random)).zip_with(pl.Series(times > turn), text)
        return text
    choices = _characters(kind, value) or [""]
    return pl.Series(choices).gather(random.integers(0, len(choices), count))


def _characters(kind: str, value: Any) -> list[str]:
    match kind:
        case "LITERAL":
            return [chr(value)]
        case "RANGE":
            return [chr(code) for code in range(value[0], min(value[1], value[0] + 255) + 1) if code >> 11 != 27]
        case "CATEGORY":
            return re.findall(_CLASSES[str(value).removeprefix("CATEGORY_")], _PRINTABLE)
        case "ANY" | "NOT_LITERAL":
            return [letter for letter in string.ascii_letters if ord(letter) != value]
        case "IN":
            listed = [character for item, own in value for character in _characters(str(item), own)]
            return [c for c in _PRINTABLE if c not in listed] if str(value[0][0]) == "NEGATE" else listed
    return []
