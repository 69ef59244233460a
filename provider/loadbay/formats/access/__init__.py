"""Access databases, through the programs of mdbtools."""

from loadbay.formats.access.reader import read

__all__ = ["read"]
