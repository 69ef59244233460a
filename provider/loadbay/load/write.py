"""Writes one document's rows to its tables, inside the caller's transaction."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain, groupby

import polars as pl

from loadbay.destinations.base import Refused
from loadbay.destinations.merge import Merge
from loadbay.destinations.stage import NUMBER, ROOT, Stage
from loadbay.load.overlap import Opening
from loadbay.load.tables import Tables
from loadbay.options.errors import DataError
from loadbay.read.rejects import check_limits
from loadbay.read.typed import TypedRead
from loadbay.records.ahead import ahead
from loadbay.records.batch import Batch, Reject, reject_frame

Late = dict[str, dict[int, Reject]]
"""By table and number, the rejects that were found after their batch had gone by."""


class Writer:
    def __init__(self, tables: Tables, start: Callable[[], TypedRead], opening: Opening) -> None:
        """`start` begins a fresh pass over the document."""
        self.tables, self.db, self.feed = tables, tables.db, tables.feed
        self.start, self.opening = start, opening
        self.typed = start()
        self.late: Late = defaultdict(dict)

    def write(self) -> Counter[str]:
        """The rows by what the database did with them."""
        if self._can_skip_stage():
            # Most files have no row that the database refuses. One that has is read again, through a stage.
            with suppress(Refused), self.db.transaction():
                return self._direct()
            self.typed = self.start()
        with self.finding_late_rejects():
            return self._staged()

    def batches(self) -> Iterator[Batch]:
        for batch in self.typed.batches():
            self.opening.see(batch)
            if len(batch.numbers):
                yield batch
        self.opening.check()
        self.check_limits(0)

    def check_limits(self, late: int) -> None:
        typed, upstream = self.typed, self.typed.document.upstream
        rejected, total = (
            typed.rejects.count + upstream.rejected + late,
            typed.read - typed.filtered + upstream.rejected,
        )
        has_nowhere_to_go = late and not self.feed.rejects
        check_limits(rejected, total, self.feed.rejects, strict=self.feed.mode == "replace" or bool(has_nowhere_to_go))

    @contextmanager
    def finding_late_rejects(self) -> Iterator[None]:
        """They go to the reject log afterwards, also when they fail the file."""
        try:
            yield
        except DataError:
            self._add_late_rejects()
            raise
        self._add_late_rejects()

    def _add_late_rejects(self) -> None:
        self.typed.reject_late({table: reject_frame(found.values()) for table, found in self.late.items()})

    def _can_skip_stage(self) -> bool:
        (name, table), *others = self.tables.tables.items()
        upsert = self.tables.upsert(name)
        if others or not table.takes_bulk:
            return False
        return upsert is None or (table.is_unique(upsert.keys) and not table.rewrites_rows and self.db.is_empty(table))

    def _direct(self) -> Counter[str]:
        (table,) = self.tables.tables.values()
        with closing(ahead(self.batches())) as batches:
            inserted = self.db.write(table, (batch.frame for batch in batches))
        self.db.check_deferred([table])
        return Counter(inserted=inserted)

    def _staged(self) -> Counter[str]:
        stages: dict[str, Stage] = {}
        with closing(ahead(self.batches())) as batches:
            for name, run in groupby(batches, lambda batch: batch.table):
                first = next(run)
                if name not in stages:
                    table, upsert = self.tables.tables[name], self.tables.upsert(name)
                    in_family = first.roots is not None and len(self.tables.tables) > 1
                    stages[name] = Stage(self.db, table, first.frame.columns, upsert, in_family)
                self._fill(stages[name], chain([first], run))  # noqa: B031
        with self.typed.progress.stage("merge"):
            counts = self._merge({name: stages[name] for name in self.tables.tables if name in stages})
        for stage in stages.values():
            self.db.drop(stage.rows)
        return counts

    def _fill(self, stage: Stage, batches: Iterator[Batch]) -> None:
        def numbered(batch: Batch) -> pl.DataFrame:
            stage.keys.see(batch.frame)
            return batch.frame.with_columns(
                **{NUMBER: batch.numbers} | ({ROOT: batch.roots} if stage.unit == ROOT else {})
            )

        try:
            stage.fill(map(numbered, batches))
        except Refused as refusal:
            self.typed.rejects.remark = refusal.detail
            raise DataError(f"The database cannot hold one of its values: {refusal}.") from None

    def _merge(self, stages: dict[str, Stage]) -> Counter[str]:
        family = [stage for stage in stages.values() if stage.unit == ROOT]
        groups = [family if stage in family else [stage] for stage in stages.values() if stage not in family[1:]]
        names = {stage: name for name, stage in stages.items()}
        counts: Counter[str] = Counter()
        for group in groups:
            before = sum(map(len, self.late.values()))
            merge = Merge(self.db, group, lambda found, before=before: self.check_limits(before + found))  # type: ignore[misc]
            try:
                merge.run(self.typed.rejects.roots)
            finally:
                self.late |= {names[stage]: rejects for stage, rejects in merge.rejects.items() if rejects}
            counts += merge.counts
        return counts
