"""The one converter: it types every source's batches, by column, and parts good rows from rejects."""

from loadbay.records.convert.converter import Converter, Mapping
from loadbay.records.convert.values import convert_values, dtype_of, type_of

__all__ = ["Converter", "Mapping", "convert_values", "dtype_of", "type_of"]
