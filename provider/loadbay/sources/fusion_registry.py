"""A dataflow from a service that speaks the SDMX 2.1 REST API, such as Fusion Registry."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlencode

import polars as pl

from loadbay.files.web import Web
from loadbay.formats import sdmx
from loadbay.formats.reading import Reading
from loadbay.options.base import choices
from loadbay.options.errors import DataError, OptionError, ServiceError
from loadbay.options.formats.sdmx import Sdmx
from loadbay.options.fusion_registry import DataflowQuery
from loadbay.options.types import TEXT
from loadbay.records.batch import Batch, numbered
from loadbay.records.names import Names, listed
from loadbay.sources.base import Source
from loadbay.sources.dataflow_structure import Structure, read_structure

_STRUCTURE = "application/vnd.sdmx.structure+xml;version=2.1"
_DATA = (
    "application/vnd.sdmx.structurespecificdata+xml;version=2.1, application/vnd.sdmx.genericdata+xml;version=2.1;q=0.9"
)


class Registry:
    def __init__(self, web: Web, query: DataflowQuery, folder: Path) -> None:
        self.web, self.query, self.folder = web, query, folder

    def structure(self) -> Structure:
        """Asked for first, since the service answers 404 both for no such dataflow and for no data."""
        dataflow = self.query.dataflow
        resource = f"dataflow/{dataflow.replace(',', '/')}?references=descendants"
        path = self._fetch(resource, _STRUCTURE, "structure.xml")
        try:
            structure = read_structure(path, dataflow) if path else None
        except DataError as error:
            raise ServiceError(f"The answer is not an SDMX structure. Check the URL and the login. {error}") from None
        if structure is None:
            raise OptionError(
                f"{self.web.uri(self.query.entry_point)} has no dataflow {dataflow}. "
                "Check dataflow, entry_point and the login's rights."
            )
        return structure

    def source(self, structure: Structure) -> Source:
        resource = f"data/{structure.dataflow}/{self._key(structure)}"
        periods = {"startPeriod": self.query.start_period, "endPeriod": self.query.end_period}
        if parameters := urlencode({name: period for name, period in periods.items() if period}):
            resource += f"?{parameters}"

        def batches(reading: Reading) -> Iterator[Batch]:
            reading.columns_vary = True
            columns = pl.DataFrame(schema=dict.fromkeys(structure.columns, pl.String))
            yield Batch(columns, numbered(1, 0), lines=numbered(1, 0))
            if not self.query.structure_only and (path := self._fetch(resource, _DATA, "data.xml")):
                yield from sdmx.read(path, Sdmx(), reading)

        return Source(batches, dict.fromkeys(structure.columns, TEXT))

    def _key(self, structure: Structure) -> str:
        """A wrong name or code is refused here: the service would answer it with no rows."""
        names, chosen = Names(structure.dimensions), dict[str, list[str]]()
        for name, codes in self.query.filters.items():
            if (dimension := names.find(name)) is None:
                advice = (
                    "Use start_period and end_period."
                    if name in structure.time
                    else choices(name, structure.dimensions)
                )
                raise OptionError(f"The dataflow has no dimension {name!r} to filter by. {advice}")
            known = structure.dimensions[dimension]
            if known and (wrong := [code for code in codes if code not in known]):
                raise OptionError(f"{dimension} has no code {listed(wrong)}. It has {listed(known)}.")
            chosen.setdefault(dimension, []).extend(codes)
        return ".".join("+".join(chosen.get(name, ())) for name in structure.dimensions) if chosen else "all"

    def _fetch(self, resource: str, media_types: str, name: str) -> Path | None:
        """None where nothing matches."""
        self.web.accept(media_types)
        try:
            return self.web.download(f"{self.query.entry_point.rstrip('/')}/{resource}", self.folder / name)
        except FileNotFoundError:
            return None
