"""dBase, Clipper and FoxPro tables, read by column."""

from loadbay.formats.dbf.reader import read

__all__ = ["read"]
