"""Matching column names, and showing values without giving them away."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

import polars as pl

from loadbay.options.errors import DataError

TOTAL_WORD = r"(?i:(?:grand |sub-?)?(?:totals?|totaal|totale|sum|summe|suma|gesamt|razem))"
TOTAL_LABEL = rf"\A\s*{TOTAL_WORD}\s*:?\s*\z"


@lru_cache(4096)
def folded(name: str) -> str:
    """A name without its case, its outer spaces and the way its accents are encoded."""
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()


class Names:
    """Finds a wanted name among those present: exactly, else ignoring case and outer spaces."""

    def __init__(self, present: Iterable[str], case_sensitive: bool = False) -> None:
        self._exact = dict.fromkeys(present)
        self._folded: dict[str, list[str]] = {}
        for name in () if case_sensitive else self._exact:
            self._folded.setdefault(folded(name), []).append(name)

    def find(self, wanted: str) -> str | None:
        if wanted in self._exact:
            return wanted
        found = self._folded.get(folded(wanted), [])
        if len(found) > 1:
            raise DataError(f"Both {found[0]!r} and {found[1]!r} match {wanted!r}. Name one exactly in the schema.")
        return found[0] if found else None


def header_names(cells: Sequence[str | None], place: str) -> list[str]:
    """A header's names, with `column_<n>` for each empty one."""
    names = [(cell or "").strip() or f"column_{number}" for number, cell in enumerate(cells, 1)]
    if repeated := next((name for name, count in Counter(names).items() if count > 1), None):
        first, second = [number for number, name in enumerate(names, 1) if name == repeated][:2]
        raise DataError(
            f"Columns {first} and {second} of the header in {place} have the same name. "
            "Rename one, or set header='ignore' and name the columns in a schema."
        )
    return names


def shape(values: pl.Expr) -> pl.Expr:
    """`99.99.9999` for a date, `Aaaa` for a name."""
    masked = values.str.head(24).str.replace_all(r"\p{Lu}", "A").str.replace_all(r"[\p{L}\p{M}&&[^A]]", "a")
    return masked.str.replace_all(r"\p{N}", "9").str.replace_all(r"[^ -~\p{Sc}]", "?")


def listed(names: Iterable[str], most: int = 12) -> str:
    """Some names for a message."""
    every = [repr(name) for name in names]
    return ", ".join(every[:most]) + (f" and {len(every) - most} more" if len(every) > most else "")
