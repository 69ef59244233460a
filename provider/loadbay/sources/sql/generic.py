"""Any other DB-API connection: ODBC, SQL Server, Oracle."""

import re
import sys
from collections.abc import Sequence
from datetime import datetime, time
from decimal import Decimal
from typing import Any

import polars as pl

from loadbay.destinations import Database
from loadbay.options.errors import OptionError, ServiceError
from loadbay.options.types import Type
from loadbay.sources.sql.engine import Engine, Selected
from loadbay.sources.sql.query import Query
from loadbay.sources.values import Types

_AS_TEXT = "CAST({} AS VARCHAR(64))"
_MARKERS = {"qmark": "?", "format": "%s", "pyformat": "%s"}
_DESCRIBE = "SELECT name, system_type_name FROM sys.dm_exec_describe_first_result_set(:sql, NULL, 0)"
_ORACLE_FORMATS = (
    "ALTER SESSION SET NLS_TIMESTAMP_FORMAT = 'YYYY-MM-DD HH24:MI:SS.FF' "
    "NLS_TIMESTAMP_TZ_FORMAT = 'YYYY-MM-DD HH24:MI:SS.FFTZH:TZM'"
)


def connect(database: Database) -> "Generic":
    if database.connect is None:
        raise OptionError(f"There is no driver for {database.dialect} URLs. Give a connection id.")
    engine = {"oracle": Oracle, "mssql": SqlServer}.get(database.dialect, Generic)(None)
    with engine.translated():
        engine.connection = database.connect()
        engine.prepare()
    return engine


class Generic(Engine):
    @property
    def driver(self) -> Any:
        return sys.modules[type(self.connection).__module__.partition(".")[0]]

    def prepare(self) -> None:
        """Set the session up."""

    def marker(self, position: int) -> str:
        return _MARKERS.get(getattr(self.driver, "paramstyle", "qmark"), f":{position}")

    def selected(self, description: Any) -> Selected:
        # Drivers drop a time's fraction, a timestamp's offset, and all digits after the sixth.
        if description[1] is time:
            return Selected(description[0], Type("time"), _AS_TEXT)
        if description[1] is datetime and (description[5] or 0) > 3:
            return Selected(description[0], None, _AS_TEXT)
        return super().selected(description)

    def frame(self, chunks: Sequence[Any], columns: list[Selected]) -> tuple[pl.DataFrame, Types]:
        frame, types = super().frame(chunks, columns)
        for name in (c.name for c in columns if c.exact == _AS_TEXT and not c.type and types[c.name]):
            has_offset = frame[name].str.contains(r":.*[+-][0-9:]+\z").any()
            has_date = frame[name].str.contains(r"\A[0-9]{4}-").any()
            types[name] = Type("time" if not has_date else "timestamptz" if has_offset else "timestamp")
        return frame, types

    def _structure(self, query: Query) -> list[Selected]:
        try:
            return super()._structure(query)
        except ServiceError as error:
            advice = "The query must be valid as a subquery: on SQL Server, put WITH or ORDER BY in a view."
            raise ServiceError(f"{error} {advice}") from None


class SqlServer(Generic):
    name = "SQL Server"

    def marker(self, position: int) -> str:
        # By position, pymssql would also fill a %s inside a string.
        return f"%(loadbay{position})s"

    def arguments(self, values: list[Any]) -> Any:
        return {f"loadbay{position}": value for position, value in enumerate(values, 1)}

    def _structure(self, query: Query) -> list[Selected]:
        # pymssql's own description does not tell which columns it would cut.
        asked = Query(_DESCRIBE, {"sql": query.bound(lambda _: "NULL")[0]})
        cut = {name for name, type_ in self.rows(asked) if re.match(r"datetime2|datetimeoffset|time\(", type_ or "")}
        return [Selected(c.name, None, _AS_TEXT) if c.name in cut else c for c in super()._structure(query)]


class Oracle(Generic):
    name = "Oracle"

    def prepare(self) -> None:
        self.connection.outputtypehandler = self._exact_variable
        with self.cursor(Query(_ORACLE_FORMATS)):
            pass

    def table_sql(self, name: str) -> str:
        return super().table_sql(name if '"' in name else name.upper())

    def selected(self, description: Any) -> Selected:
        is_timestamp = "TIMESTAMP" in description[1].name
        return Selected(description[0], None, _AS_TEXT if is_timestamp else "{}")

    def _exact_variable(self, cursor: Any, column: Any) -> Any:
        """Without it, numbers come as floats and large objects as handles."""
        driver = self.driver
        forms = {driver.DB_TYPE_NUMBER: Decimal, driver.DB_TYPE_BLOB: driver.DB_TYPE_LONG_RAW}
        forms |= {driver.DB_TYPE_CLOB: driver.DB_TYPE_LONG, driver.DB_TYPE_NCLOB: driver.DB_TYPE_LONG_NVARCHAR}
        return cursor.var(forms[column.type_code], arraysize=cursor.arraysize) if column.type_code in forms else None
