"""DuckDB."""

from loadbay.destinations.duckdb.destination import connect

__all__ = ["connect"]
