"""A dataflow's dimensions, measures and attributes, from an SDMX-ML 2.1 structure message."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loadbay.formats.reading import Reading
from loadbay.formats.trees.xml_file import XmlFile
from loadbay.formats.trees.xml_nodes import Element, local
from loadbay.options.errors import OptionError, ServiceError
from loadbay.records.names import listed


@dataclass
class Structure:
    dataflow: str
    """As `agency,id,version`."""
    dimensions: dict[str, list[str] | None]
    """In the order of the key, each with its codes if it has a code list."""
    time: list[str]
    measures: list[str]
    attributes: list[str]

    @property
    def columns(self) -> list[str]:
        return [*self.dimensions, *self.time, *self.measures, *self.attributes]

    def describe(self) -> dict[str, Any]:
        return vars(self) | {"dimensions": list(self.dimensions)}


def read_structure(path: Path, dataflow: str) -> Structure | None:
    """None if the message has no such dataflow."""
    flows, structures, codes = [], {}, {}
    for element in XmlFile(path, None, Reading()).ends(("Dataflow", "DataStructure", "Codelist", "Code", "Concept")):
        name = local(element.tag)
        if name == "Dataflow" and element.get("id") == dataflow.split(",")[1]:
            flows.append(element)
        elif name == "DataStructure":
            structures[_identity(element)] = element
        elif name == "Codelist":
            codes[_identity(element)] = [code.get("id") for code in element.iterfind("{*}Code")]
        elif name in ("Code", "Concept"):
            del element[:]
    if len(flows) > 1:
        raise OptionError(f"Several dataflows match: {listed(map(_identity, flows))}. Name one in dataflow.")
    if not flows:
        return None
    if (structure := structures.get(_identity(flows[0].find("{*}Structure/{*}Ref")))) is None:
        raise ServiceError("The service did not send the dataflow's data structure. Check the login's rights.")
    keyed = [d for d in structure.iterfind("*/{*}DimensionList/*") if local(d.tag) in ("Dimension", "MeasureDimension")]
    dimensions = sorted(keyed, key=lambda dimension: int(dimension.get("position", 0)))
    return Structure(
        _identity(flows[0]),
        {_id(d): codes.get(_identity(d.find("{*}LocalRepresentation/{*}Enumeration/{*}Ref"))) for d in dimensions},
        *([_id(each) for each in structure.iterfind(f"*/*/{{*}}{kind}")] for kind in _OTHER_COMPONENTS),
    )


_OTHER_COMPONENTS = ("TimeDimension", "PrimaryMeasure", "Attribute")


def _identity(element: Element) -> str:
    return "" if element is None else f"{element.get('agencyID')},{element.get('id')},{element.get('version', '1.0')}"


def _id(component: Element) -> str:
    """A component with no id has its concept's."""
    return str(component.get("id") or component.find("{*}ConceptIdentity/{*}Ref").get("id"))
