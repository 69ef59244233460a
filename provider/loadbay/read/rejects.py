"""Collects one document's rejects on the private disk, and sums them up without their values."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from loadbay.options.errors import DataError
from loadbay.options.policies import OnError, Rejects
from loadbay.records.codes import Code
from loadbay.records.names import shape

_EXAMPLES, _GROUPS = 5, 50


@dataclass
class Reason:
    """The rejects that share a code, a column and a message."""

    code: str
    column: str | None
    message: str
    table: str = ""
    count: int = 0
    lines: list[int] = field(default_factory=list)
    shapes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        more = ", …" if self.count > len(self.lines) else ""
        where = f"line{'s' * (self.count > 1)} {', '.join(map(str, self.lines))}{more}"
        column = f", column {self.column!r}" if self.column else ""
        table = f"{self.table}: " if self.table else ""
        like = f" (like {', '.join(self.shapes)})" if self.shapes else ""
        return f"{self.count:,} x {self.code}, {table}{where}{column}: {self.message}{like}"


class RejectLog:
    def __init__(self, folder: Path, on_error: OnError, limits: Rejects | None) -> None:
        self.folder, self.on_error, self.limits = folder, on_error, limits
        self.count = 0
        """Records, each of which can have several reasons."""
        self.roots: set[int] = set()
        self.remark: str | None = None
        """Words about the whole file that may hold values."""
        self._reasons: dict[tuple[str, ...], Reason] = {}
        self._parts: list[Path] = []
        self._in_order = True

    def add(self, table: str, rejects: pl.DataFrame) -> None:
        """Raises `DataError` if a policy, or the lack of a place for rejects, fails the file at once."""
        if not rejects.is_empty():
            self._in_order &= not table
            self._store(table, rejects)
            self._enforce()

    def add_late(self, rejects: dict[str, pl.DataFrame]) -> None:
        """By table, those that were found once the whole document had been read."""
        self._in_order = False
        for table, frame in rejects.items():
            self._store(table, frame)
        self._enforce()

    def _store(self, table: str, rejects: pl.DataFrame) -> None:
        rejects = rejects.with_columns(pl.col("line").fill_null(pl.col("number")), table=pl.lit(table))
        rejects = rejects.sort("number", maintain_order=True)
        self.count += rejects["number"].n_unique()
        self.roots.update(rejects["root"].drop_nulls().unique())
        self._parts.append(self.folder / f"rejects-{len(self._parts)}.arrow")
        rejects.write_ipc(self._parts[-1])
        self._sum_up(table, rejects)

    def _enforce(self) -> None:
        for reason in self._reasons.values():
            if getattr(self.on_error, option := Code(reason.code).policy_name, None) == "fail":
                raise DataError(f"on_error.{option} is 'fail', and a record has that fault.")
        if self.limits is None:
            raise DataError("It has bad records. Fix them, or set rejects to load the good ones and keep the bad.")

    @property
    def reasons(self) -> list[Reason]:
        return sorted(self._reasons.values(), key=lambda reason: -reason.count)[:_GROUPS]

    def frames(self) -> Iterator[pl.DataFrame]:
        """All rejects, in the order of the source."""
        parts = (pl.read_ipc(part.read_bytes()) for part in self._parts)
        if self._in_order or not self._parts:
            yield from parts
        else:
            yield pl.concat(parts).sort(pl.coalesce("root", "line"), "line", "table", "number", maintain_order=True)

    def _sum_up(self, table: str, rejects: pl.DataFrame) -> None:
        groups = rejects.group_by("code", "column", "message", maintain_order=True).agg(
            pl.len(), pl.col("line").head(_EXAMPLES), shape(pl.col("value").head(_EXAMPLES)).drop_nulls()
        )
        for code, column, message, count, lines, shapes in groups.iter_rows():
            reason = self._reasons.setdefault((table, code, column, message), Reason(code, column, message, table))
            reason.count += count
            reason.lines = sorted(reason.lines + lines)[:_EXAMPLES]
            reason.shapes = list(dict.fromkeys(reason.shapes + shapes))[:3]


def check_limits(rejected: int, total: int, limits: Rejects | None, *, strict: bool = False) -> None:
    """Fail a file that has too many bad records among `total`. `strict` makes both limits default to zero."""
    if not rejected:
        return
    if rejected == total:
        raise DataError(f"All {total:,} record(s) are bad. Fix the file or the feed's options.")
    count, ratio = (0, 0.0) if strict else (10, 0.05)
    if limits:
        count = count if limits.max_count is None else limits.max_count
        ratio = ratio if limits.max_ratio is None else limits.max_ratio
    # Whoever asks for no rejects at all does not mean "unless they are under 5%".
    if rejected > count and (rejected > ratio * total or (limits and limits.max_count == 0 and not limits.max_ratio)):
        raise DataError(
            f"{rejected:,} of {total:,} records are bad: more than max_count={count} and max_ratio={ratio} allow. "
            "Fix the file, or raise the limits in rejects."
        )
