"""Any other database, through ODBC or SQLAlchemy."""

from loadbay.destinations.generic.destination import connect

__all__ = ["connect"]
