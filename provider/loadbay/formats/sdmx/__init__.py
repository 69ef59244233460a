"""SDMX-ML data messages."""

from loadbay.formats.sdmx.reader import read

__all__ = ["read"]
