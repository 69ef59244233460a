"""The options of readers whose records come from a database or a generator."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from loadbay.options.base import OneOrMore, Options
from loadbay.options.schema import Scalar

_Document = dict[str, Any] | str


class SqlQuery(Options):
    """What to ask a SQL database."""

    conn_id: str
    """Any connection of a common.sql provider."""
    table: str | None = None
    """A table or view, as `name` or `schema.name`."""
    sql: str | None = None
    """One query, in place of `table`. `:name` stands for a parameter."""
    parameters: dict[str, Any] = {}
    """The values to bind. A list fills `IN (:name)`."""
    log_plan: bool = False
    """Log the query plan. It can show the values of parameters."""
    count_rows: bool = False
    """Count the rows first, for exact progress. That runs the query once more."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.table is None) == (self.sql is None):
            raise ValueError("give either table or sql")
        return self


class Incremental(Options):
    """Reading only the rows that a table has not received yet."""

    cursor_column: str | None = None
    """A number, date or timestamp that is never lower in a newer row."""
    cursor_start: Scalar | None = None
    """The lowest value that the first read takes. Default: all rows."""
    cursor_key: OneOrMore[str] = []
    """The columns that tell apart rows with one cursor value. Default: all."""
    cursor_overlap: NonNegativeFloat | None = None
    """For an upsert: read again from this many seconds, or units, before the mark."""
    cursor_name: str | None = None
    """The mark's name in the ledger. Default: one made of the connection, the query and the column."""
    destination_conn_id: str | None = None
    """As in the load, whose ledger holds the mark."""
    destination_table: str | None = None
    """As in the load."""
    ledger_table: str = "loadbay_ledger"
    """As in the load."""

    @model_validator(mode="after")
    def _knows_the_ledger(self) -> Self:
        if self.cursor_column and not (self.destination_conn_id and self.destination_table):
            raise ValueError("cursor_column needs the load's destination_conn_id and destination_table")
        if not self.cursor_column and (self.cursor_start is not None or self.cursor_key or self.cursor_name):
            raise ValueError("cursor_column is missing")
        return self


class Lookup(Options):
    """Asking a question for each record of another reader, and joining the answers."""

    records: dict[str, Any] | str | None = None
    """A reader operator's output. Its fields fill the parameters that `parameters` does not give."""
    on_no_match: Literal["keep", "skip", "reject"] = "keep"
    """What becomes of a record with no answer. `keep` leaves the answer's columns null."""
    prefix: str = ""
    """Goes before the name of each column of the answer."""
    async_limit: Annotated[int, Field(ge=0, le=64)] = 0
    """How many queries may be open at once. With 0, each waits for the one before."""


class MongoQuery(Options):
    """What to ask MongoDB. Documents are dicts or JSON text, in which `#(name)#` stands for a parameter's value."""

    conn_id: str
    """A connection of type `mongo`."""
    collection: str
    """The collection or view."""
    database: str | None = None
    """Default: the connection's."""
    operation: Literal["find", "distinct", "size", "aggregate"] = "find"
    """`size` gives one record, with the count in the field `size`."""
    query: _Document = {}
    """Which documents to take."""
    projection: _Document | None = None
    """Which of their fields to take."""
    sort: _Document | None = None
    """Their order, such as `{"placed": -1}`."""
    skip: NonNegativeInt = 0
    """How many to leave out at the start."""
    limit: PositiveInt | None = None
    """How many to take at most. It is part of the query, so the output can be loaded."""
    field: str | None = None
    """The field whose values `distinct` lists."""
    pipeline: list[dict[str, Any]] | str | None = None
    """The stages of `aggregate`. They follow `query`, and come before `sort`, `skip`, `limit` and `projection`."""
    parameters: dict[str, Any] = {}
    """Single values, or lists of them."""

    @model_validator(mode="after")
    def _fits_the_operation(self) -> Self:
        for operation, option in (("distinct", "field"), ("aggregate", "pipeline")):
            if (self.operation == operation) != (getattr(self, option) is not None):
                raise ValueError(f"operation={operation!r} and {option} go together")
        if self.projection and self.operation in ("distinct", "size"):
            raise ValueError(f"{self.operation} takes no projection")
        return self


class Range(Options):
    """The bounds of random values. For text, binary and lists they bound the length."""

    min: Scalar | None = None
    """The smallest."""
    max: Scalar | None = None
    """The largest."""


class RandomData(Options):
    """Random records for a schema."""

    count: NonNegativeInt
    """How many."""
    seed: NonNegativeInt = 0
    """The same seed and options give the same records."""
    ranges: dict[str, Range] = {}
    """By field name, or by type such as `integer`. A field's own `min` and `max` hold too."""
    null_ratio: Annotated[float, Field(ge=0, le=1)] = 0
    """The share of nulls in fields that are not required."""
    sequences: OneOrMore[str] = []
    """Integer fields that count up from their minimum, and so can be keys."""
