"""A query whose parameters are written `:name`, whatever the driver's own style."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from loadbay.options.errors import OptionError

_COMMON = r"""--[^\n]* | /\*.*?\*/ | `[^`]*` | (?<![:\w\]]):(?P<name>[A-Za-z_]\w*) | (?P<end>;)"""
_STANDARD = r"""\b[Ee]'(?:[^'\\]|\\.|'')*' | '[^']*' | "[^"]*" | (?<!\w)(?P<tag>\$(?:[A-Za-z_]\w*)?\$).*?(?P=tag)"""
_BACKSLASHED = r"""'(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*" | \#[^\n]*"""


@dataclass(frozen=True)
class Query:
    text: str
    parameters: Mapping[str, Any] = field(default_factory=dict)
    backslashes: bool = False
    """A backslash escapes a quote, as in MySQL."""

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(_pieces(self.text, self.backslashes)[1::2]))

    def check(self) -> None:
        if missing := [name for name in self.names if name not in self.parameters]:
            raise OptionError(f"The query has :{missing[0]}, which parameters does not give.")
        if unused := [name for name in self.parameters if name not in self.names]:
            raise OptionError(f"The query does not use the parameter {unused[0]!r}. Write :{unused[0]}, unquoted.")

    def within(self, before: str, after: str = "", **parameters: Any) -> "Query":
        """This query as part of another. The line break ends a comment."""
        pieces = _pieces(self.text, self.backslashes)
        own = "".join(f":{piece}" if at % 2 else piece for at, piece in enumerate(pieces))
        return replace(self, text=f"{before}{own}\n{after}", parameters={**self.parameters, **parameters})

    def select(self, columns: str, clauses: str = "", **parameters: Any) -> "Query":
        return self.within(f"SELECT {columns} FROM (", f") q {clauses}", **parameters)

    def bound(self, marker: Callable[[int], str]) -> tuple[str, list[Any]]:
        """The text with the driver's markers, and a value for each."""
        parts: list[str] = []
        values: list[Any] = []
        for at, piece in enumerate(_pieces(self.text, self.backslashes)):
            if not at % 2:
                parts.append(piece.replace("%", "%%") if marker(1) == "%s" else piece)
                continue
            items = self.parameters[piece] if isinstance(self.parameters[piece], list) else [self.parameters[piece]]
            if not items:
                raise OptionError(f"The parameter {piece!r} is an empty list, which SQL cannot write.")
            parts.append(", ".join(marker(len(values) + n) for n in range(1, len(items) + 1)))
            values += items
        return "".join(parts), values


@lru_cache(maxsize=32)
def _pieces(text: str, backslashes: bool) -> list[str]:
    """SQL and parameter names in turn, without a closing semicolon."""
    tokens = re.compile(f"{_BACKSLASHED if backslashes else _STANDARD} | {_COMMON}", re.VERBOSE | re.DOTALL)
    pieces, start, end = [], 0, len(text)
    for token in tokens.finditer(text):
        if token["name"]:
            pieces += [text[start : token.start()], token["name"]]
            start = token.end()
        if token["end"]:
            if tokens.sub("", text[token.end() :]).strip():
                raise OptionError("sql holds several statements. Give one query.")
            end = token.start()
            break
    return [*pieces, text[start:end]]
