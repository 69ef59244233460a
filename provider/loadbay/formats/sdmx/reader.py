"""Reads a row for each observation, with the values of its series, groups and data set."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import chain, pairwise
from pathlib import Path

import polars as pl
from lxml import etree

from loadbay.formats.reading import Envelope, Reading
from loadbay.formats.sdmx.components import Groups, Values, data_set_values, deletes, values_of
from loadbay.formats.sdmx.message import check_header, check_kind, check_remark
from loadbay.formats.sizes import rows_for
from loadbay.formats.text import trimmed
from loadbay.formats.trees.xml_file import XmlFile
from loadbay.formats.trees.xml_nodes import Element, line_of, local, markup
from loadbay.options.errors import DataError
from loadbay.options.formats.sdmx import Sdmx
from loadbay.options.policies import Limits
from loadbay.records.batch import Batch, numbered

_GROUPS = ("Group", "Atts")
_ROOT = '<m:StructureSpecificData xmlns:m="http://www.sdmx.org/resources/sdmxml/schemas/v2_1/message">'
_ALWAYS = ("TIME_PERIOD", "OBS_VALUE")


def read(path: Path, options: Sdmx, reading: Reading) -> Iterator[Batch]:
    file = XmlFile(path, options.encoding, reading)
    check_kind(file)
    reading.columns_vary = True
    head, tail = file.encode(f"{_ROOT}<m:DataSet>\n"), file.encode("</m:DataSet></m:StructureSpecificData>\n")
    reading.envelope = Envelope(file.prolog() + head, b"", tail)
    observations, count, has_lines = _Message(file).observations(), 0, file.has_lines
    for rows, lines, names in _runs(observations, reading.limits):
        yield _batch(file, rows, names, count, pl.Series(lines) if has_lines else numbered(count + 1, len(rows)))
        count += len(rows)


def _runs(
    observations: Iterator[tuple[Values, int]], limits: Limits
) -> Iterator[tuple[list[Values], list[int], Values]]:
    """The rows of each batch, their lines, and as keys the names that they state."""
    while True:
        rows, lines, names, most = [], [], Values(), rows_for(0)
        for row, line in observations:
            rows.append(row)
            lines.append(line)
            if not row.keys() <= names.keys():
                names, most = names | row, rows_for(len(names | row))
                if len(names) > limits.columns:
                    raise DataError(f"It has over {limits.columns:,} columns. Check the file, or raise limits.columns.")
            if len(rows) >= most:
                break
        if not rows:
            return
        yield rows, lines, names


def _batch(file: XmlFile, rows: list[Values], names: Values, before: int, lines: pl.Series) -> Batch:
    if None in names:
        raise DataError("A value has no id. Ask for the message again.")
    stated = pl.from_dicts(rows, schema=dict.fromkeys([*names, *_ALWAYS], pl.String))
    frame = pl.DataFrame([trimmed(column, "none") for column in stated])
    return Batch(frame, numbered(before + 1, len(rows)), partial(_flat_observations, file, frame), lines=lines)


def _flat_observations(file: XmlFile, frame: pl.DataFrame, rows: pl.Series) -> pl.Series:
    """Each states all its values, so that it stands alone in a reject file."""
    stated = ({name: value for name, value in row.items() if value} for row in frame[rows].to_dicts())
    return pl.Series([file.encode(markup(etree.Element("Obs", row)) + "\n") for row in stated], dtype=pl.Binary)


class _Message:
    def __init__(self, file: XmlFile) -> None:
        self.file = file
        self.groups = self._all_groups()
        self.at_observation: dict[str | None, str] = {}
        """By structure, the dimension that generic observations state without its name."""
        self.sets = self.bare_series = 0

    def observations(self) -> Iterator[tuple[Values, int]]:
        parent, shared, dimension, groups = None, dict[str, str](), "", Groups()
        for element in self.file.ends(("Obs", "Series", "DataSet", "Header", "Message", "ErrorMessage", *_GROUPS)):
            name, owner = local(element.tag), element.getparent()
            if name != "Obs":
                self._see(name, element, is_bare=element is not parent)
            else:
                if owner is not parent:
                    parent, groups, (shared, dimension) = owner, self.groups[self.sets], self._inherited(owner)
                row = shared | values_of(element, dimension)
                yield groups.applied(row) if groups else row, line_of(element)
            self._move_past(element)
        if self.bare_series:
            self.file.reading.notes.append(f"{self.bare_series:,} series with no observation gave no row")

    def _see(self, name: str, element: Element, is_bare: bool) -> None:
        if name == "Header":
            check_header(element)
            if element.findtext("{*}DataSetAction", "").strip() == "Delete":
                raise deletes()
            structures = element.iterfind("{*}Structure")
            self.at_observation = {s.get("structureID"): s.get("dimensionAtObservation") for s in structures}
        elif name in ("Message", "ErrorMessage"):
            check_remark(element)
        self.sets += name == "DataSet"
        self.bare_series += name == "Series" and is_bare

    def _inherited(self, owner: Element) -> tuple[Values, str]:
        data_set = next(_data_sets(owner), None)
        if data_set is None:
            raise DataError(f"line {owner.sourceline}: an observation lies outside any data set. Check the file.")
        own = {} if owner is data_set else values_of(owner)
        wider = {name: value for name, value in data_set_values(data_set).items() if name not in own}
        return own | wider, self.at_observation.get(data_set.get("structureRef")) or "TIME_PERIOD"

    def _all_groups(self) -> dict[int, Groups]:
        """By data set. A group can follow its series, so they are collected in a pass before."""
        groups: dict[int, Groups] = defaultdict(Groups)
        blocks = (block.replace(b"\0", b"") for block in chain([b""], self.file.blocks()))
        # Compact 2.0 messages name a group's element after the group.
        is_compact = local(self.file.root_tag) in ("CompactData", "MessageGroup")
        if not is_compact and not any(name.encode() in a[-16:] + b for a, b in pairwise(blocks) for name in _GROUPS):
            return groups
        sets = 0
        for element in self.file.ends(["*"] if is_compact else ["Obs", "Series", "DataSet", *_GROUPS]):
            name, owner = local(element.tag), element.getparent()
            sets += name == "DataSet"
            if name in ("Obs", "Series"):
                self._move_past(element)
            elif owner is not None and local(owner.tag) == "DataSet":
                groups[sets].add(values_of(element))
                self._move_past(element)
        return groups

    def _move_past(self, element: Element) -> None:
        self.file.has_moved_on, previous = True, element.getprevious()
        if previous is not None and (previous.tag == element.tag or local(previous.tag) in ("Obs", "Series", "Group")):
            element.getparent().remove(previous)


def _data_sets(element: Element) -> Iterator[Element]:
    return (each for each in (element, *element.iterancestors()) if local(each.tag) == "DataSet")
