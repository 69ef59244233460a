"""Delimited text."""

from loadbay.formats.csv.reader import read

__all__ = ["read"]
