"""Workbooks. calamine reads the values; `xlsx`, `xls`, `xlsb` and `ods` add what it leaves out."""

from loadbay.formats.excel.reader import read

__all__ = ["read"]
