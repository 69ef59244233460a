"""MySQL and MariaDB."""

from loadbay.destinations.mysql.destination import connect

__all__ = ["connect"]
