"""Merges stages into their tables, and turns each row that the database refuses into a reject."""

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress

import polars as pl

from loadbay.destinations.base import Destination, Refused
from loadbay.destinations.duplicates import find_duplicates
from loadbay.destinations.screens import Screen, screens
from loadbay.destinations.stage import NUMBER, ROOT, Stage
from loadbay.options.errors import ServiceError
from loadbay.records.batch import Reject
from loadbay.records.codes import FAMILY_MESSAGE, Code


class Merge:
    """One table's stage, or those of tables whose rows form families, parents first."""

    def __init__(self, db: Destination, stages: list[Stage], check_limits: Callable[[int], None]) -> None:
        """`check_limits` is given the number of rejects so far, and raises once the file is lost anyway."""
        self.db, self.stages, self.check_limits = db, stages, check_limits
        self.unit = stages[0].unit
        self.counts: Counter[str] = Counter()
        self.rejects: dict[Stage, dict[int, Reject]] = {s: {r.number: r for r in s.refused} for s in stages}

    def run(self, broken_roots: Iterable[int] = ()) -> None:
        for stage in self.stages:
            if stage.upsert:
                self.db.respell_keys(stage.rows, stage.table, stage.upsert.keys)
            self.db.analyze(stage.rows)
        if self.unit == ROOT:
            self._take_families([*broken_roots, *(r.root or 0 for stage in self.stages for r in stage.refused)])
        for stage in self.stages:
            if stage.upsert and not stage.keys.are_distinct:
                self._settle_duplicates(stage)
        for stage in self.stages:
            for screen in screens(stage, self.stages):
                while self._screen(stage, screen) and screen.repeats:
                    pass
        self._check_limits()
        if self._attempt("1 = 1"):
            self._isolate()

    def _settle_duplicates(self, stage: Stage) -> None:
        superseded, conflicts = find_duplicates(stage)
        self.counts["superseded"] += len(stage.take_out(NUMBER, superseded))
        key = ", ".join(stage.upsert.keys if stage.upsert else ())
        message = "records with this key differ; send one, or set on_duplicate_key to 'first' or 'last'"
        self._take(
            stage,
            [Reject(n, Code.DUPLICATE_KEY, message, column=key, detail=f"first: {first}") for n, first in conflicts],
        )

    def _screen(self, stage: Stage, screen: Screen) -> bool:
        numbers = []
        # A screen that cannot run, say for want of the right to read a parent table, only costs time.
        with suppress(Refused, ServiceError), self.db.transaction():
            numbers = self.db.query(screen.sql)
        message, column = f"it breaks the constraint {screen.constraint}", ", ".join(screen.columns)
        self._take(stage, [Reject(int(number), screen.code, message, column=column) for (number,) in numbers])
        return bool(numbers)

    def _take(self, stage: Stage, rejects: list[Reject]) -> None:
        self.rejects[stage] |= {reject.number: reject for reject in rejects}
        taken = stage.take_out(NUMBER, (reject.number for reject in rejects))
        if self.unit == ROOT:
            self._take_families(taken.values())

    def _take_families(self, roots: Iterable[int]) -> None:
        roots = list(roots)
        for stage in self.stages:
            for number in stage.take_out(ROOT, roots):
                self.rejects[stage].setdefault(number, Reject(number, Code.FAMILY, FAMILY_MESSAGE))

    def _attempt(self, condition: str) -> Refused | None:
        try:
            with self.db.transaction():
                counts = [stage.merge(condition) for stage in self.stages]
                self.db.check_deferred([stage.table for stage in self.stages])
        except Refused as refusal:
            return refusal
        for count in counts:
            self.counts += count
        return None

    def _isolate(self) -> None:
        """Merge runs of rows in order: longer after each that passes, shorter after each that does not."""
        for stage in self.stages:
            self.db.index(stage.rows, [self.unit])
        units = pl.Series([unit for stage in self.stages for unit in stage.select(self.unit)]).unique().sort()
        orphans: list[int] = []
        start, size = 0, 256
        while start < len(units):
            run = units.slice(start, size)
            refusal = self._attempt(self._between(run[0], run[-1]))
            if refusal and len(run) > 1:
                size = max(len(run) // 4, 1)
                continue
            if refusal and refusal.code is Code.FOREIGN_KEY and self._refers_to_itself:
                orphans.append(run[0])
            elif refusal:
                self._refuse(run[0], refusal)
            start, size = start + len(run), size if refusal else size * 2
        self._retry(orphans)

    def _retry(self, orphans: list[int]) -> None:
        """A row can come before its parent."""
        while orphans:
            refused = {unit: why for unit in reversed(orphans) if (why := self._attempt(self._between(unit, unit)))}
            if len(refused) == len(orphans):
                for unit, refusal in refused.items():
                    self._refuse(unit, refusal)
                return
            orphans = list(refused)

    @property
    def _refers_to_itself(self) -> bool:
        tables = {stage.table.sql for stage in self.stages}
        return any(key.parent in tables for stage in self.stages for key in stage.table.foreign_keys)

    def _refuse(self, unit: int, refusal: Refused) -> None:
        for stage in self.stages:
            for number in [unit] if self.unit == NUMBER else stage.select(NUMBER, self._between(unit, unit)):
                self.rejects[stage][number] = refusal.of(number)
        self._check_limits()

    def _check_limits(self) -> None:
        self.check_limits(sum(map(len, self.rejects.values())))

    def _between(self, first: int, last: int) -> str:
        return f"s.{self.db.quote(self.unit)} BETWEEN {first} AND {last}"
