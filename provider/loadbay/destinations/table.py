"""What a database says about a table."""

import re
from dataclasses import dataclass, field

from loadbay.options.errors import OptionError
from loadbay.options.types import Type


@dataclass(frozen=True)
class Element:
    """What an array or a range is made of."""

    type: Type
    is_clock: bool = False
    """It is the type's time of day and offset, with no date."""


@dataclass(frozen=True)
class Column:
    name: str
    type: Type
    nullable: bool = True
    has_default: bool = False
    is_computed: bool = False
    native: str = ""
    """The database's own name for the type."""
    is_long: bool = False
    """In a new table, its text needs the database's largest type."""
    element: Element | None = None
    """Where the database would not keep each exactly."""

    @property
    def is_mandatory(self) -> bool:
        """A new row must be sent a value for it."""
        return not (self.nullable or self.has_default or self.is_computed)


@dataclass(frozen=True)
class ForeignKey:
    name: str
    columns: list[str]
    parent: str
    """As it is written in SQL."""
    parent_columns: list[str]
    is_deferred: bool = False


@dataclass(frozen=True)
class Check:
    name: str
    condition: str
    columns: list[str]


@dataclass
class Table:
    name: str
    """The one spelling by which the ledger and messages know it."""
    sql: str
    """As it is written in SQL."""
    columns: list[Column] = field(default_factory=list)
    """Empty if the table does not exist."""
    primary_key: list[str] = field(default_factory=list)
    unique: dict[str, list[str]] = field(default_factory=dict)
    """The plain unique keys by name, the primary one included."""
    checks: list[Check] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    cascades_to: list[str] = field(default_factory=list)
    """The tables, as written in SQL, whose rows change when a row of this one is deleted."""
    rewrites_rows: bool = False
    """A trigger or rule may change a row before the constraints see it."""
    may_defer: bool = True
    """A write to it can leave a check for the commit."""
    takes_bulk: bool = True
    """`write` can fill it directly."""

    @property
    def exists(self) -> bool:
        return bool(self.columns)

    def column(self, name: str) -> Column:
        return next(column for column in self.columns if column.name == name)

    def is_unique(self, names: list[str]) -> bool:
        return any(set(key) <= set(names) for key in self.unique.values())


def split_name(name: str) -> tuple[str | None, str]:
    """A schema, if there is one, and a name. A part that holds a dot goes in double quotes."""
    part = r'"(?:[^"]|"")+"|[^.]+'
    if not (match := re.fullmatch(rf"(?:({part})\.)?({part})", name, re.DOTALL)):
        raise OptionError(
            f'{name!r} is not a table name. Write table or schema.table, and "a.b" for a name with a dot.'
        )
    schema, table = (_unquoted(part) if part else None for part in match.groups())
    return schema, table or ""


def _unquoted(part: str) -> str:
    return part[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")+"', part) else part
