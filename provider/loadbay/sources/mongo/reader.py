"""One question to MongoDB: as a source, or as the answers of a lookup."""

from collections.abc import Iterator, Sequence, Sized
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from typing import Any

import bson
import polars as pl
from pymongo import MongoClient, errors

from loadbay.formats.reading import Reading
from loadbay.options.errors import DataError, OptionError, ServiceError, TransientError
from loadbay.options.policies import Limits
from loadbay.options.sources import MongoQuery
from loadbay.records.ahead import ahead
from loadbay.records.batch import BATCH_ROWS, Batch, numbered, reject_frame
from loadbay.sources.base import Source
from loadbay.sources.mongo.documents import Columns, as_json_lines
from loadbay.sources.mongo.scan import Block
from loadbay.sources.mongo.template import filled, names_in, parsed
from loadbay.sources.values import Types, settled

_PASSING = {6, 7, 43, 50, 89, 91, 175, 189, 237, 262, 9001, 11600, 11601, 11602}
"""The codes of lost hosts and cursors, time limits and shutdowns."""


class Question:
    def __init__(self, client: MongoClient[Any], options: MongoQuery, limits: Limits) -> None:
        self.options, self.columns = options, Columns(limits.columns)
        self._parts = {n: parsed(getattr(options, n), n) for n in ("query", "projection", "sort", "pipeline")}
        used = dict.fromkeys(names_in(list(self._parts.values())))
        self.names = [name for name in used if name not in options.parameters]
        if unused := [name for name in options.parameters if name not in used]:
            raise OptionError(f"The query does not use the parameter {unused[0]!r}. Write #({unused[0]})#.")
        if any({"$out", "$merge"} & set(stage) for stage in self._parts["pipeline"] or ()):
            raise OptionError("The pipeline writes with $out or $merge, which a reader does not do. Remove that stage.")
        with translated():
            self.collection = _collection(client, options)

    def source(self) -> Source:
        if self.names:
            raise OptionError(f"The query has #({self.names[0]})#, which parameters does not give.")

        # The wait for the first documents can be long, and only this thread hears of a timeout.
        blocks = self._blocks({})
        first = list(islice(blocks, 1))

        def batches(reading: Reading) -> Iterator[Batch]:
            fields, total, done = reading.table().fields, self._estimate(), 0
            if fields:
                self.columns.take_only(fields)
            reading.columns_vary = reading.case_sensitive = True
            for block in ahead(chain(first, blocks)):
                frame, faults = self.columns.frame(block)
                source.types.update(settled(self._types()))
                reading.fraction = min((done + len(block)) / total, 0.99) if total else 0
                batch = Batch(frame, numbered(done + 1, len(block)), partial(as_json_lines, block) if fields else None)
                batch.faults = reject_frame(fault._replace(number=done + 1 + fault.number) for fault in faults)
                yield batch
                done += len(block)
            if fields and not done:
                yield Batch(pl.DataFrame(schema={"_id": pl.Null}), numbered(1, 0))

        source = Source(batches, varies=True)
        return source

    def expect(self, samples: dict[str, Any]) -> None:
        """Only the answers themselves tell their fields."""

    def ask(self, parameters: dict[str, Any]) -> list[Sized]:
        return list(self._blocks(parameters))

    def frame(self, chunks: Sequence[Any]) -> tuple[pl.DataFrame, Types]:
        if not chunks:
            return pl.DataFrame(), {}
        frame, faults = self.columns.frame(Block(b"".join(block.data for block in chunks)))
        if faults:
            raise DataError(f"In the field {faults[0].column!r} of an answer, {faults[0].message}. Leave it out.")
        return frame, dict.fromkeys(frame.columns) | self._types()

    def _types(self) -> Types:
        return {name: shape.type for name, shape in self.columns.shape.fields.items()}

    def _estimate(self) -> int | None:
        if self.options.operation != "find" or self._parts["query"] or self.options.skip:
            return self.options.limit
        with translated():
            return min(self.collection.estimated_document_count(), self.options.limit or 2**63)

    def _blocks(self, parameters: dict[str, Any]) -> Iterator[Block]:
        with translated(), self._cursor(self.options.parameters | parameters) as cursor:
            blocks = filter(len, map(Block, cursor))
            if self.options.operation == "size":
                yield next(blocks, Block(bson.encode({"size": 0})))
            yield from blocks

    def _cursor(self, values: dict[str, Any]) -> Any:
        options = self.options
        query, sort = (filled(self._parts[name], values) for name in ("query", "sort"))
        projection, stages = (filled(self._parts[n], values, is_expression=True) for n in ("projection", "pipeline"))
        if options.operation == "find":
            projection = _for_find(self._parts["projection"], values)
            window = {"sort": sort or None, "skip": options.skip, "limit": options.limit or 0}
            return self.collection.find_raw_batches(query, projection or None, batch_size=BATCH_ROWS, **window)
        stages = _distinct(options.field) if options.field else stages or []
        last = {"$sort": sort, "$skip": options.skip, "$limit": options.limit, "$project": projection}
        last["$count"] = "size" if options.operation == "size" else None
        pipeline = [*[{"$match": query}] * bool(query), *stages, *({k: value} for k, value in last.items() if value)]
        return self.collection.aggregate_raw_batches(pipeline, allowDiskUse=True, batchSize=BATCH_ROWS)


def _for_find(projection: Any, values: dict[str, Any]) -> Any:
    """There `$elemMatch` and `$slice` take values, and all else is an expression."""

    def entry(item: Any) -> Any:
        is_expression = not (isinstance(item, dict) and set(item) & {"$elemMatch", "$slice"})
        return filled(item, values, is_expression=is_expression)

    return {name: entry(item) for name, item in (projection or {}).items()}


def _distinct(path: str) -> list[dict[str, Any]]:
    """What the distinct command gives, without its limit of 16 MB."""
    parts, name = path.split("."), path.replace(".", "_")
    prefixes = [".".join(parts[:end]) for end in range(1, len(parts) + 1)]
    return [
        *({"$unwind": {"path": f"${prefix}", "preserveNullAndEmptyArrays": True}} for prefix in prefixes),
        {"$match": {path: {"$exists": True}}},
        {"$group": {"_id": f"${path}"}},
        {"$sort": {"_id": 1}},
        {"$replaceRoot": {"newRoot": {name: "$_id"}}},
    ]


def _collection(client: MongoClient[Any], options: MongoQuery) -> Any:
    try:
        database = client[options.database] if options.database else client.get_default_database()
    except errors.ConfigurationError:
        raise OptionError("The connection names no database. Set its Default DB, or database.") from None
    # A misspelt name would read as an empty collection, and then empty a replaced table.
    names = database.list_collection_names(authorizedCollections=True)
    if options.collection not in names:
        raise OptionError(f"The database {database.name} has no collection {options.collection!r}.")
    return database[options.collection]


@contextmanager
def translated() -> Iterator[None]:
    """The server's words can hold values, so only their code is passed on."""
    try:
        yield
    except errors.ConnectionFailure as error:
        raise TransientError(f"MongoDB does not answer ({type(error).__name__}). Check the connection.") from None
    except errors.OperationFailure as error:
        words = f"MongoDB refused the query: {(error.details or {}).get('codeName')} ({error.code})."
        raise (TransientError if error.code in _PASSING else ServiceError)(words) from None
    except (errors.PyMongoError, bson.errors.BSONError, OverflowError) as error:
        raise OptionError(f"The MongoDB driver refused the call ({type(error).__name__}). Check the query.") from None
