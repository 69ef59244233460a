"""PostgreSQL."""

from loadbay.destinations.postgres.destination import connect

__all__ = ["connect"]
