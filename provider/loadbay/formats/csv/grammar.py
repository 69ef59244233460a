"""A CSV dialect as regular expressions, which both polars and Python's `re` understand."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

MOST_FIELDS = 1_000_000
"""Past this many, splitting stops: the record is too wide whatever follows."""
END = r"(?:\r\n?|\n)"


@lru_cache(1024)
def literal(text: str) -> str:
    return "".join(f"\\x{ord(char):02x}" if char.isascii() else char for char in text)


@dataclass(frozen=True)
class Grammar:
    delimiter: str
    """One character. The reader swaps a longer delimiter for a stand-in."""
    quote: str | None = '"'
    escape: str | None = None
    trim: str = "both"

    @cached_property
    def blank(self) -> str:
        """The characters that `trim` drops."""
        return " \t".replace(self.delimiter, "")

    @cached_property
    def content(self) -> str:
        """What stands between the quotes of a value."""
        quote, escape = literal(self.quote or ""), literal(self.escape or "")
        return f"(?:[^{quote}{escape}]|{quote}{quote}" + (f"|{escape}(?s:.))*" if escape else ")*")

    @cached_property
    def padding(self) -> str:
        """What may stand around a quoted value."""
        return "" if self.trim == "none" else f"[{literal(self.blank)}]*"

    @cached_property
    def bare(self) -> str:
        """A value that does not open with a quote. It may hold one later on, as in `5" pipe`."""
        stops, escape = literal(f"{self.delimiter}\r\n{self.escape or ''}"), literal(self.escape or "")
        escaped = f"|{escape}(?:\\r\\n|(?s:.))" if escape else ""
        rest = f"(?:[^{stops}]{escaped})*"
        if not self.quote:
            return rest
        not_first = literal(self.quote + (self.blank if self.padding else ""))
        return f"{self.padding}(?:(?:[^{stops}{not_first}]{escaped}){rest})?"

    @cached_property
    def field(self) -> str:
        if not self.quote:
            return self.bare
        quote = literal(self.quote)
        return f"(?:{self.padding}{quote}{self.content}{quote}{self.padding}|{self.bare})"

    @cached_property
    def record(self) -> str:
        """A well-quoted record of any width, with its line end."""
        return f"{self.field}(?:{literal(self.delimiter)}{self.field})*{END}"

    @cached_property
    def empty_record(self) -> str:
        """A line with no value in it."""
        quoted = f"|{self.padding}{literal(2 * self.quote)}{self.padding}" if self.quote else ""
        field = f"(?:[{literal(self.blank)}]*{quoted})"
        return f"{field}(?:{literal(self.delimiter)}{field})*{END}"

    @cached_property
    def piece(self) -> re.Pattern[str]:
        """A record, or else one line."""
        record = self.record.replace(self.content, f"{self.content}+") if self.quote else self.record
        return re.compile(rf"(?>{record})|[^\r\n]*{END}")

    @cached_property
    def unfinished(self) -> str:
        """A record that is still open where the text ends."""
        before = f"(?:{self.field}{literal(self.delimiter)})*"
        ends = [f"{self.padding}{literal(self.quote)}{self.content}"] if self.quote else []
        ends += [f"{self.bare}{literal(self.escape)}{END}"] if self.escape else []
        return f"{before}(?:{'|'.join(ends)})" if ends else r"[^\s\S]"

    def simple(self, width: int, *, padded: bool, one_line: bool = False) -> str:
        """A record that polars is known to read exactly.

        Polars does not say which values were quoted. So either no value needs trimming, or, if `padded`,
        no quoted value would suffer from it.
        """
        quote, escape = literal(self.quote or ""), literal(self.escape or "")
        blank = "" if self.trim == "none" else literal(self.blank)
        stops = literal(f"{self.delimiter}\r\n") + quote + escape
        inner = quote + escape + literal("\r\n") * one_line
        doubled = f"{quote}{quote}" + (f"|{escape}{quote}" if escape else "")
        if padded:
            bare = f"[^{stops}]*"
            content = _between(f"(?:[^{inner}{blank}]|{doubled})", f"(?:[^{inner}]|{doubled})")
        else:
            bare = _between(f"[^{stops}{blank}]", f"[^{stops}]")
            content = f"(?:[^{inner}]|{doubled})*"
        around = self.padding if padded else ""
        field = f"(?:{bare}|{around}{quote}{content}{quote}{around})" if quote else bare
        return f"{field}(?:{literal(self.delimiter)}{field}){{{width - 1}}}" + (r"\r?\n" if one_line else END)

    def split(self, record: str) -> list[str | None] | None:
        """One record's values, or None if it is badly quoted. This defines what the quick path must give."""
        values: list[str | None] = []
        position = 0
        while match := self._next_field.match(record, position):
            values.append(self._value(match) or None)
            position = match.end()
            if len(values) > MOST_FIELDS:
                return values
            if match["more"] is None:
                return values if position == len(record) else None
        return None

    @cached_property
    def _next_field(self) -> re.Pattern[str]:
        quote = literal(self.quote or "")
        quoted = f"{self.padding}{quote}(?P<quoted>{self.content}+){quote}{self.padding}|" if quote else ""
        return re.compile(f"(?:{quoted}(?P<bare>{self.bare}))(?:(?P<more>{literal(self.delimiter)})|{END})")

    def _value(self, match: re.Match[str]) -> str:
        if (bare := match["bare"]) is None:
            return self._unescape(match["quoted"], f"{literal(self.quote or '')}(.)|")
        if self.trim in ("both", "left"):
            bare = bare.lstrip(self.blank)
        if self.trim in ("both", "right"):
            kept = bare.rstrip(self.blank)
            is_escaped = self.escape and (len(kept) - len(kept.rstrip(self.escape))) % 2
            bare = bare[: len(kept) + 1] if is_escaped else kept
        # Database exports write null as \N, which null_values can then name.
        return bare if not self.escape or bare == f"{self.escape}N" else self._unescape(bare, "")

    def _unescape(self, text: str, doubled: str) -> str:
        if not self.escape:
            return text.replace(2 * (self.quote or ""), self.quote or "")
        return re.sub(f"(?s){doubled}{literal(self.escape)}(.)", lambda match: match[match.lastindex or 0], text)


def _between(edge: str, inner: str) -> str:
    return f"(?:{edge}(?:{inner}*{edge})?)?"
