"""Reflects through SQLAlchemy's inspector."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.sql import quoted_name

from loadbay.destinations.generic.link import Link
from loadbay.destinations.generic.types import read_type
from loadbay.destinations.table import Column, ForeignKey, Table
from loadbay.options.types import Type


class AlchemyLink(Link):
    def __init__(self, engine: sa.Engine) -> None:
        # The inspector shares the one connection, so that it sees the open transaction's tables.
        self._engine, self._held = engine, engine.connect()
        self.connection, self.dialect = self._held.connection.dbapi_connection, engine.dialect
        self.paramstyle, self.error = self.dialect.loaded_dbapi.paramstyle, self.dialect.loaded_dbapi.Error

    def reflect(self, schema: str | None, name: str) -> Table:
        inspector = sa.inspect(self._held)
        table = self.named(schema or self._exact(inspector.default_schema_name), name)
        place = quoted_name(name, True), quoted_name(schema, True) if schema else None
        if not inspector.has_table(*place):
            return table
        table.columns = [self._column(column) for column in inspector.get_columns(*place)]
        table.primary_key = self._names(inspector.get_pk_constraint(*place)["constrained_columns"])
        if table.primary_key:
            table.unique["PRIMARY KEY"] = table.primary_key
        for index in inspector.get_indexes(*place):
            is_partial = any(
                value is not None for key, value in index.get("dialect_options", {}).items() if "where" in key
            )
            if index["unique"] and all(index["column_names"]) and not is_partial:
                table.unique[index["name"] or ""] = self._names(index["column_names"])
        for key in inspector.get_foreign_keys(*place):
            own, theirs = self._names(key["constrained_columns"]), self._names(key["referred_columns"])
            table.foreign_keys.append(ForeignKey(key["name"] or "", own, self._parent(inspector, key), theirs))
        for (owner, child), keys in inspector.get_multi_foreign_keys(place[1]).items():
            actions = {k["options"].get("ondelete") for k in keys if self._parent(inspector, k) == table.sql}
            if actions - {None, "NO ACTION", "RESTRICT"}:
                owner = owner or inspector.default_schema_name
                table.cascades_to.append(self.named(self._exact(owner), self._exact(child)).sql)
        return table

    def _column(self, found: Any) -> Column:
        native = found["type"].compile(self.dialect)
        labels = getattr(found["type"], "enums", None)
        type_ = Type("text", labels=tuple(labels)) if labels else read_type(native, self.dialect.name)
        has_default = found["default"] is not None or "identity" in found
        return Column(self._exact(found["name"]), type_, found["nullable"], has_default, "computed" in found, native)

    def _parent(self, inspector: sa.Inspector, key: Any) -> str:
        schema = key["referred_schema"] or inspector.default_schema_name
        return self.named(self._exact(schema), self._exact(key["referred_table"])).sql

    def _names(self, names: list[Any]) -> list[str]:
        return [self._exact(name) for name in names]

    def _exact(self, name: Any) -> str:
        """SQLAlchemy shows Oracle's upper-case names in lower case."""
        return str((self.dialect.denormalize_name(name) if self.dialect.requires_name_normalize else name) or "")

    def close(self) -> None:
        self._held.invalidate()
        self._engine.dispose()
