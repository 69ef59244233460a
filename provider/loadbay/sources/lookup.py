"""Query-response: a question for each distinct key of some records, and the answers joined to them."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, time
from decimal import Decimal
from itertools import chain
from math import nan
from typing import Any, Protocol

import polars as pl

from loadbay.options.errors import DataError, OptionError
from loadbay.options.sources import Lookup
from loadbay.options.types import Type
from loadbay.records.batch import BATCH_ROWS, Batch, numbered, reject_frame
from loadbay.records.codes import Code
from loadbay.records.names import Names, folded, listed
from loadbay.sources.values import Types, stacked, widen

_ROW, _ANSWER, _FAULT = "loadbay row", "loadbay answer", "loadbay fault"
_KEYS_AT_ONCE = 2000
_SAMPLES = {
    "integer": 1, "float": 0.5, "boolean": True, "date": date(2000, 1, 1), "time": time(),
    "timestamp": datetime(2000, 1, 1), "timestamptz": datetime(2000, 1, 1, tzinfo=UTC),
}  # fmt: skip


class Responder(Protocol):
    names: list[str]
    """The parameters that each record must fill."""

    def expect(self, samples: dict[str, Any]) -> None:
        """Called first, with a value of each parameter's type."""

    def ask(self, parameters: dict[str, Any]) -> list[Sized]:
        """The answer's rows, in chunks. Threads call it. `DataError` means that this key is bad."""

    def frame(self, chunks: Sequence[Any]) -> tuple[pl.DataFrame, Types]: ...


class Join:
    """First `ask` for all records, so that the answers' columns are known; then `joined`."""

    def __init__(self, responder: Responder, options: Lookup, columns: dict[str, Type]) -> None:
        self.responder, self.options, self.columns = responder, options, columns
        self.keys = [_key_column(name, columns) for name in responder.names]
        if not self.keys:
            raise OptionError("The query has no parameter that the records fill. Name one of their fields in it.")
        responder.expect({name: _sample(columns[key]) for name, key in zip(responder.names, self.keys, strict=True)})
        self.types: Types = {}
        """Of the answers."""
        self._places: dict[tuple[Any, ...], range | str] = {}
        """By key, its rows among the answers, or why it has none."""
        self._frames: list[pl.DataFrame] = []
        self._add([])

    @property
    def asked(self) -> int:
        return len(self._places)

    def ask(self, batch: Batch) -> None:
        keys = [key for key in dict.fromkeys(self._keys_of(batch)) if key not in self._places]
        threads = ThreadPoolExecutor(max(self.options.async_limit, 1), thread_name_prefix="loadbay")
        try:
            for start in range(0, len(keys), _KEYS_AT_ONCE):
                some = keys[start : start + _KEYS_AT_ONCE]
                self._keep(some, list((threads.map if self.options.async_limit > 1 else map)(self._answer, some)))
        finally:
            threads.shutdown(cancel_futures=True)

    def joined(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        answers, done = stacked(self._frames), 0
        self._frames = [answers]
        for batch in batches:
            pairs = self._pairs(batch)
            for start in range(0, max(pairs.height, 1), BATCH_ROWS):
                yield self._batch(batch, pairs.slice(start, BATCH_ROWS), answers, done + start + 1)
            done += pairs.height

    def _keys_of(self, batch: Batch) -> Iterator[tuple[Any, ...]]:
        rows = zip(*(batch.frame[name].to_list() for name in self.keys), strict=True)
        if any(batch.frame[name].dtype.is_float() for name in self.keys):
            # NaN equals nothing, so only one and the same object can be found again.
            return (tuple(value if value == value else nan for value in row) for row in rows)
        return rows

    def _answer(self, key: tuple[Any, ...]) -> list[Sized] | str:
        # A decimal with no fixed scale travels as text.
        values = (
            Decimal(value) if value and self.columns[name].kind == "decimal" else value
            for name, value in zip(self.keys, key, strict=True)
        )
        try:
            return self.responder.ask(dict(zip(self.responder.names, values, strict=True)))
        except DataError as error:
            return str(error)

    def _keep(self, keys: list[tuple[Any, ...]], answers: list[list[Sized] | str]) -> None:
        end = sum(frame.height for frame in self._frames)
        for key, answer in zip(keys, answers, strict=True):
            start, end = end, end + (0 if isinstance(answer, str) else sum(map(len, answer)))
            self._places[key] = answer if isinstance(answer, str) else range(start, end)
        self._add(list(chain.from_iterable(answer for answer in answers if not isinstance(answer, str))))

    def _add(self, chunks: list[Sized]) -> None:
        frame, types = self.responder.frame(chunks)
        names = {name: self.options.prefix + name for name in frame.columns}
        if both := [name for name in names.values() if folded(name) in map(folded, self.columns)]:
            raise OptionError(f"The records and the answer both have {listed(both)}. Leave it out, or set prefix.")
        self._frames.append(frame.rename(names))
        widen(self.types, {names[name]: type_ for name, type_ in types.items()})

    def _pairs(self, batch: Batch) -> pl.DataFrame:
        """A line for each record and answer; one with no answer for a record that has none."""
        places = [self._places[key] for key in self._keys_of(batch)]
        spans = [range(0) if isinstance(place, str) else place for place in places]
        starts, stops = (pl.Series([getattr(s, end) for s in spans], dtype=pl.Int64) for end in ("start", "stop"))
        faults = pl.Series([place if isinstance(place, str) else None for place in places], dtype=pl.String)
        pairs = pl.DataFrame({_ANSWER: pl.int_ranges(starts, stops, eager=True), _FAULT: faults})
        return pairs.with_row_index(_ROW).explode(_ANSWER, empty_as_null=True)

    def _batch(self, batch: Batch, pairs: pl.DataFrame, answers: pl.DataFrame, first: int) -> Batch:
        found = [column.gather(pairs[_ANSWER]) if len(column) else column.clear(pairs.height) for column in answers]
        lines = (batch.numbers if batch.lines is None else batch.lines).gather(pairs[_ROW])
        result = Batch(batch.frame[pairs[_ROW]].hstack(found), numbered(first, pairs.height), lines=lines)
        own = {name: rows if isinstance(rows, bool) else rows.gather(pairs[_ROW]) for name, rows in batch.plain.items()}
        result.plain, result.shown_digits = own | dict.fromkeys(answers.columns, True), batch.shown_digits
        is_missing, is_refused = pairs[_ANSWER].is_null(), pairs[_FAULT].is_not_null()
        is_out = is_refused if self.options.on_no_match == "keep" else is_missing
        if not is_out.any():
            return result
        bad = (is_missing if self.options.on_no_match == "reject" else is_refused).arg_true()
        faults = pairs[_FAULT].gather(bad)
        code = pl.when(faults.is_null()).then(pl.lit(Code.MISSING.value)).otherwise(pl.lit(Code.REFUSED.value))
        rejects = result.identify(bad).with_columns(code=code, message=faults.fill_null("the lookup has no answer"))
        kept = result.filter(~is_out)
        kept.rejects, kept.filtered = reject_frame(rejects), int(is_out.sum()) - len(bad)
        return kept


def _sample(type_: Type) -> Any:
    if type_.kind == "decimal":
        precision, scale = (type_.precision, type_.scale or 0) if type_.precision else (30, 10)
        return Decimal((0, (1,) * precision, -scale))
    return _SAMPLES.get(type_.kind)


def _key_column(name: str, columns: dict[str, Type]) -> str:
    if found := Names(columns).find(name):
        return found
    raise OptionError(f"Neither parameters nor the records give {name!r}. The records have {listed(columns)}.")
