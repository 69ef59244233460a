"""SQLite."""

from loadbay.destinations.sqlite.destination import connect

__all__ = ["connect"]
