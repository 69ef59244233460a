"""The dimensions, attributes and measures that an element of any SDMX-ML dialect states."""

import json
from dataclasses import dataclass, field
from itertools import chain

from loadbay.formats.trees.xml_nodes import Element, local
from loadbay.options.errors import DataError

Values = dict[str, str]
_HOLDERS = {"SeriesKey", "GroupKey", "ObsKey", "Attributes"}
_ABOUT_THE_SET = {
    "action", "structureRef", "dataScope", "setID", "datasetID", "keyFamilyURI", "dataflowID", "dataflowAgencyID",
    "dataProviderID", "dataProviderSchemeId", "dataProviderSchemeAgencyId", "reportingBeginDate", "reportingEndDate",
    "validFromDate", "validToDate", "publicationYear", "publicationPeriod",
}  # fmt: skip


def values_of(element: Element, at_observation: str = "TIME_PERIOD") -> Values:
    """Structure-specific messages use XML attributes; generic ones, child elements."""
    values = {name: value for name, value in element.items() if name[0] != "{" and name != "type"}
    for child in element:
        name = local(child.tag)
        if name in _HOLDERS:
            values |= {item.get("id") or item.get("concept"): item.get("value") for item in child}
        elif name == "ObsValue":
            values["OBS_VALUE"] = child.get("value")
        elif name == "ObsDimension":
            values[child.get("id") or at_observation] = child.get("value")
        elif name == "Time":
            values["TIME_PERIOD"] = (child.text or "").strip()
        elif name == "Comp":
            values[child.get("id")] = _complex(child)
        elif name in ("Obs", "Series"):
            break
    return values


def data_set_values(element: Element) -> Values:
    if any(local(name) == "action" and value == "Delete" for name, value in element.items()):
        raise deletes()
    return {name: value for name, value in values_of(element).items() if name not in _ABOUT_THE_SET}


def deletes() -> DataError:
    return DataError("Its data set has the action Delete, so its observations are not data to load.")


def _complex(component: Element) -> str:
    """SDMX 3 allows several values, and several languages. More than one make a JSON list."""
    values = [text for value in component.iterfind("{*}Value") for text in map(str.strip, value.itertext()) if text]
    return json.dumps(values, ensure_ascii=False) if len(values) > 1 else "".join(values)


@dataclass
class Groups:
    """One data set's groups. Without the structure, a group's key is the part of it that a row states too."""

    _by_names: dict[frozenset[str], list[Values]] = field(default_factory=dict)
    _indexes: dict[tuple[str, ...], list[tuple[list[str], dict[tuple[str, ...], Values]]]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self._by_names)

    def add(self, values: Values) -> None:
        self._by_names.setdefault(frozenset(values), []).append(values)

    def applied(self, row: Values) -> Values:
        names = tuple(row)
        if names not in self._indexes:
            self._indexes[names] = [self._index(groups, row) for groups in self._by_names.values()]
        found = [index.get(tuple(map(row.__getitem__, key)), {}) for key, index in self._indexes[names] if key]
        return row | dict(chain.from_iterable(values.items() for values in found))

    @staticmethod
    def _index(groups: list[Values], row: Values) -> tuple[list[str], dict[tuple[str, ...], Values]]:
        key = [name for name in groups[0] if name in row]
        return key, {tuple(map(group.__getitem__, key)): group for group in groups}
