"""Key-value files."""

from loadbay.formats.keyvalue.reader import read

__all__ = ["read"]
