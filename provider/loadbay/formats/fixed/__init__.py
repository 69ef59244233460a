"""Fixed-width records."""

from loadbay.formats.fixed.reader import read

__all__ = ["read"]
