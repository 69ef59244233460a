"""Reads XML."""

from collections.abc import Iterator
from pathlib import Path

from loadbay.formats.reading import Reading
from loadbay.formats.trees.tables import read_tables
from loadbay.formats.trees.xml_tree import XmlTree
from loadbay.options.formats.xml import Xml
from loadbay.records.batch import Batch


def read(path: Path, options: Xml, reading: Reading) -> Iterator[Batch]:
    return read_tables(XmlTree(path, options, reading), options, reading)
