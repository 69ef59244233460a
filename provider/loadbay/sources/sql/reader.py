"""A table or a query as a source."""

import logging
from collections.abc import Iterator
from itertools import chain, islice

from loadbay.formats.reading import Reading
from loadbay.options.sources import SqlQuery
from loadbay.records.batch import Batch, numbered
from loadbay.sources.base import Source
from loadbay.sources.sql.engine import Engine, Selected
from loadbay.sources.sql.incremental import Cursor
from loadbay.sources.values import Types, settled, widen

log = logging.getLogger(__name__)


def structure(engine: Engine, options: SqlQuery) -> list[Selected]:
    query = engine.query(options.table, options.sql, options.parameters)
    query.check()
    return engine.structure(query)


def sql_source(engine: Engine, options: SqlQuery, cursor: Cursor | None = None) -> Source:
    columns, own = structure(engine, options), engine.query(options.table, options.sql, options.parameters)
    key = engine.primary_key(options.table) if cursor and options.table else []
    query = cursor.query(engine, own, columns, key) if cursor else engine.exact(own, columns)
    if options.log_plan:
        log.info("The query plan:\n%s", engine.plan(query))
    total = engine.count(query) if options.count_rows else engine.estimate(query, None if cursor else options.table)
    types: Types = {column.name: column.type for column in columns}

    # The wait for the first rows can be long, and only this thread hears of a timeout.
    answer = engine.chunks(query)
    first = list(islice(answer, 1))

    def batches(reading: Reading) -> Iterator[Batch]:
        done = 0
        # The empty frame at the end gives an empty answer its columns.
        for chunks in chain(([chunk] for chunk in chain(first, answer)), [[]]):
            frame, seen = engine.frame(chunks, columns)
            widen(types, seen)
            source.types.update(settled(types))
            frame = cursor.unseen(frame, seen[cursor.column]) if cursor else frame
            if cursor and not chunks:
                cursor.finish()
            reading.fraction = min((done + frame.height) / total, 0.99) if total else 0
            if frame.height or not (chunks or done):
                yield Batch(frame, numbered(done + 1, frame.height))
            done += frame.height

    source = Source(batches, settled(types), not all(types.values()), cursor.state if cursor else None)
    return source
