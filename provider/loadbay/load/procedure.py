"""Procedure mode: fill a staging table, call the user's code, and take back the rows that it flagged."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import groupby

import polars as pl

from loadbay.destinations.base import Destination, Refused
from loadbay.destinations.stage import NUMBER
from loadbay.destinations.table import Column, Table
from loadbay.load.tables import staging_name
from loadbay.load.write import Writer
from loadbay.options.errors import DataError, OptionError
from loadbay.options.feed import Staging
from loadbay.options.types import TEXT, Type
from loadbay.records.ahead import ahead
from loadbay.records.batch import Reject
from loadbay.records.codes import Code
from loadbay.records.convert import dtype_of

FLAG, REASON, USER_ID = "OPTI_REJECTED", "OPTI_REJECTED_REASON", "MAID"
_ENDS_TRANSACTION = re.compile(r"(?i)(?:\A|;)\s*(COMMIT|ROLLBACK)(\s+(WORK|TRAN\w*))?\s*(?:;|\Z)")
_LITERAL_OR_COMMENT = re.compile(r"'[^']*'|--.*|(?s:/\*.*?\*/)")


class StagingTable:
    def __init__(self, db: Destination, options: Staging) -> None:
        self.db, self.options = db, options
        self.has_code = bool(options.procedure or options.sql)
        if any(_ENDS_TRANSACTION.search(_LITERAL_OR_COMMENT.sub(" ", script)) for script in options.sql):
            raise OptionError("Staging's sql runs in the file's transaction. Remove its COMMIT or ROLLBACK.")
        if self.has_code:
            db.guard_transactions()
        self.flag, self.reason = db.unquoted(FLAG), db.unquoted(REASON)
        user_id = USER_ID if options.user_id_column is True else options.user_id_column
        self._own = [
            Column(self.flag, Type("integer", bits=32)),
            Column(self.reason, TEXT),
            Column(NUMBER, Type("integer")),
        ]
        self._user_id = [Column(db.unquoted(user_id), Type("integer"))] if user_id else []
        self.table = self._describe()

    @property
    def columns(self) -> list[Column]:
        """Those that take the source's values."""
        own = {column.name for column in self._own}
        return [column for column in self.table.columns if column.name not in own]

    def prepare(self, columns: Callable[[], list[Column]], *, keeps_rows: bool) -> None:
        """Create it anew, unless it holds rows that nobody has used yet."""
        self.table = self._describe()
        if self.table.exists and keeps_rows:
            return
        sent = [Column(column.name, column.type) for column in columns()]
        user_id = [
            extra for extra in self._user_id if extra.name.lower() not in {column.name.lower() for column in sent}
        ]
        self.db.renew(self.table, sent + user_id + self._own, lasting=self.options.keep or not self.has_code)
        self.table = self._describe()

    def finish(self) -> None:
        if self.has_code and not self.options.keep:
            self.db.drop(self.table)

    def write(self, writer: Writer) -> Counter[str]:
        written = 0
        with writer.finding_late_rejects(), closing(ahead(writer.batches())) as batches:
            unflagged = pl.lit(0, dtype_of(self.table.column(self.flag).type)).alias(self.flag)
            frames = (batch.frame.with_columns(unflagged, batch.numbers.alias(NUMBER)) for batch in batches)
            for turn, run in groupby(_in_turns(frames, self.options.batch_size), lambda item: item[0]):
                if turn:
                    self.db.execute(f"DELETE FROM {self.table.sql}")
                written += self._turn(writer, (frame for _, frame in run))
            writer.check_limits(len(writer.late[""]))
        return Counter(inserted=written - len(writer.late[""]))

    def _turn(self, writer: Writer, frames: Iterable[pl.DataFrame]) -> int:
        db = self.db
        try:
            written = db.write(self.table, frames)
            if not self.has_code:
                return written
            db.analyze(self.table)
            if self.options.procedure:
                db.call(self.options.procedure)
            for statement in self.options.sql:
                db.run(statement)
            db.check_deferred([])
        except Refused as refusal:
            writer.typed.rejects.remark = refusal.detail
            raise DataError(
                f"The procedure failed: {refusal}. The reasons file has the database's own words."
            ) from None
        flagged = f"SELECT {db.quote(NUMBER)}, {db.quote(self.reason)} FROM {self.table.sql}"
        for number, reason in db.query(f"{flagged} WHERE {db.quote(self.flag)} <> 0 AND {db.quote(NUMBER)} > 0"):
            writer.late[""][number] = Reject(number, Code.PROCEDURE, "the procedure rejected it", detail=reason or None)
        return written

    def _describe(self) -> Table:
        table = self.db.describe(staging_name(self.db, self.options))
        if table.exists and not {self.flag, NUMBER} <= {column.name for column in table.columns}:
            raise OptionError(f"{table.name} exists, and is not a staging table of Loadbay's. Choose another name.")
        return table


def _in_turns(frames: Iterable[pl.DataFrame], size: int | None) -> Iterator[tuple[int, pl.DataFrame]]:
    """The frames, cut so that those with one number hold `size` rows."""
    done = 0
    for frame in frames:
        while size and frame.height > (room := size - done % size):
            yield done // size, frame.head(room)
            frame, done = frame.slice(room), done + room
        yield done // size if size else 0, frame
        done += frame.height
