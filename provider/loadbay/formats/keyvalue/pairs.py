"""Cuts lines into keys and values, by column."""

import polars as pl

from loadbay.formats.text import trimmed
from loadbay.options.formats.keyvalue import KeyValue
from loadbay.records.convert.patch import patch, whole
from loadbay.records.render import only

SECTION = r"\A[ \t]*\[([^\]]*)\]\s*\z"
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}


class Splitter:
    def __init__(self, options: KeyValue) -> None:
        self.options, self.is_inline = options, options.record_separator == "newline"
        quote, escape = pl.escape_regex(options.quote or ""), pl.escape_regex(options.escape or "")
        self._quoted = f"{quote}(?:[^{quote}{escape}]|{quote}{quote}{f'|{escape}.' if escape else ''})*{quote}"

    def pairs(self, lines: pl.DataFrame) -> pl.DataFrame:
        """The `number`, `line`, `key` and `value` of each pair, and as `fault` what is wrong with it."""
        lines = lines.with_columns(pl.col("text").str.strip_chars_end("\r\n"))
        if self.is_inline:
            lines = lines.with_columns(self._cut(lines["text"])).explode("text")
            lines = lines.filter(pl.col("text").str.strip_chars(" \t") != "")
        key, value = self._split(lines["text"])
        if self.options.record_separator == "section":
            rows = lines["text"].str.contains(SECTION).arg_true()
            key = patch(key, rows, pl.repeat("section", len(rows), eager=True))
            value = patch(value, rows, lines["text"].gather(rows).str.extract(SECTION))
        faults = {
            f"has no {' or '.join(map(repr, self.options.separator))}; check separator, record_separator and comment": (
                value.is_null() & (not self.options.bare_keys)
            ),
            "has a value with no key": (key := key.str.strip_chars()) == "",
        }
        value, faults["has a quote that is not closed, or text after it; check quote and escape"] = self._unquote(value)
        fault = pl.coalesce(
            pl.lit(None, pl.String), *(pl.when(mask).then(pl.lit(why)) for why, mask in faults.items() if mask.any())
        )
        return lines.select("number", "line", key=key, value=value, fault=fault)

    def _cut(self, lines: pl.Series) -> pl.Series:
        """Each line's pairs. A quote counts only at the start of a value, so `5" pipe` is plain text."""
        between, quote = self.options.pair_separator, self.options.quote
        other = "[^" + pl.escape_regex(between or " \t") + "]"
        separator = f"(?:{'|'.join(map(pl.escape_regex, self.options.separator))})"
        gap = " *" if between and between != " " else ""
        if quote and lines.str.contains(separator + gap + pl.escape_regex(quote)).any():
            return lines.str.extract_all(f"{other}*?{separator}(?:{gap}{self._quoted})?{other}*|{other}+")
        return lines.str.split(between) if between else lines.str.extract_all(f"{other}+")

    def _split(self, text: pl.Series) -> tuple[pl.Series, pl.Series]:
        first, *others = self.options.separator
        key, value = text.str.splitn(first, 2).struct.unnest()
        for separator in others:
            if len(rows := key.str.contains(separator, literal=True).arg_true()):
                shorter, rest = text.gather(rows).str.splitn(separator, 2).struct.unnest()
                key, value = patch(key, rows, shorter), patch(value, rows, rest)
        return key, value

    def _unquote(self, values: pl.Series) -> tuple[pl.Series, pl.Series]:
        """The values, and which of them are broken."""
        quote, plain = self.options.quote, trimmed(values, self.options.trim)
        bare = plain if self.options.trim == "both" else trimmed(values, "both")
        is_broken = pl.repeat(False, len(values), eager=True)
        if not quote or (rows := bare.str.starts_with(quote).arg_true()).is_empty():
            return plain, is_broken
        opened = bare.gather(rows)
        is_quoted = opened.str.contains(whole(self._quoted))
        inner = opened.str.slice(1).str.strip_suffix(quote).str.replace_many(self._escapes(quote))
        # In a line of its own, `"a" and "b"` is plain text. Between other pairs it may have swallowed some.
        is_text = opened.str.slice(1).str.contains(quote, literal=True) & (not self.is_inline)
        values = patch(plain, rows, only(inner, inner != "").zip_with(is_quoted, plain.gather(rows)))
        return values, is_broken.scatter(rows, ~is_quoted & ~is_text)

    def _escapes(self, quote: str) -> dict[str, str]:
        escape = self.options.escape if self.options.escape != quote else None
        meanings = _ESCAPED | {quote: quote, escape: escape} if escape else {}
        return {2 * quote: quote} | {f"{escape}{mark}": meaning for mark, meaning in meanings.items()}
