"""SQL databases as sources: a module for each engine, behind the class in `engine.py`."""

from typing import TYPE_CHECKING

from loadbay.destinations import Database
from loadbay.options.errors import import_extra

if TYPE_CHECKING:
    from loadbay.sources.sql.engine import Engine

_MODULES = {"postgresql": "postgres", "mariadb": "mysql"} | {n: n for n in ("postgres", "mysql", "sqlite", "duckdb")}


def open_engine(database: Database) -> "Engine":
    module = _MODULES.get(database.dialect, "generic")
    engine: Engine = import_extra(f"{__name__}.{module}", module).connect(database)
    return engine
