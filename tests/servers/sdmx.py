"""An SDMX 2.1 REST service on loopback, with one dataflow of exchange rates."""

from collections import UserDict
from urllib.parse import parse_qs, urlsplit

import pytest

ENTRY = "/ws/public/sdmxapi/rest"
_SCHEMAS = "http://www.sdmx.org/resources/sdmxml/schemas/v2_1"
_NAMESPACES = f'xmlns:m="{_SCHEMAS}/message" xmlns:s="{_SCHEMAS}/structure"'
STRUCTURE = f"""<m:Structure {_NAMESPACES}><m:Structures>
<s:Dataflows><s:Dataflow agencyID="BANK" id="RATES" version="1.2">
  <s:Structure><Ref agencyID="BANK" id="RATES_DSD" version="1.0"/></s:Structure></s:Dataflow></s:Dataflows>
<s:Codelists><s:Codelist agencyID="BANK" id="CL_CURRENCY" version="1.0">
  <s:Code id="CHF"/><s:Code id="JPY"/><s:Code id="NOK"/><s:Code id="USD"/></s:Codelist></s:Codelists>
<s:DataStructures><s:DataStructure agencyID="BANK" id="RATES_DSD" version="1.0"><s:DataStructureComponents>
  <s:DimensionList>
    <s:Dimension id="CURRENCY" position="2"><s:LocalRepresentation><s:Enumeration>
      <Ref agencyID="BANK" id="CL_CURRENCY" version="1.0"/></s:Enumeration></s:LocalRepresentation></s:Dimension>
    <s:Dimension position="1"><s:ConceptIdentity><Ref id="FREQ"/></s:ConceptIdentity></s:Dimension>
    <s:TimeDimension id="TIME_PERIOD" position="3"/>
  </s:DimensionList>
  <s:AttributeList><s:Attribute id="OBS_STATUS"/></s:AttributeList>
  <s:MeasureList><s:PrimaryMeasure id="OBS_VALUE"/></s:MeasureList>
</s:DataStructureComponents></s:DataStructure></s:DataStructures></m:Structures></m:Structure>"""
NO_RESULTS = f'<m:Error {_NAMESPACES}><m:ErrorMessage code="100"/></m:Error>'.encode()
RATES = [
    ("M", "CHF", "2023-12", "0.9441"),
    ("M", "CHF", "2024-01", "0.9370"),
    ("M", "JPY", "2024-01", "159.46"),
    ("M", "USD", "2024-01", "1.0905"),
    ("M", "USD", "2024-02", "NaN"),
    ("A", "USD", "2024", "1.0824"),
]


def _structure(request):
    accepted = request.headers["Accept"] == "application/vnd.sdmx.structure+xml;version=2.1"
    request.answer(*((200, STRUCTURE.encode()) if accepted else (406,)))


def _data(request):
    if "application/vnd.sdmx.structurespecificdata+xml;version=2.1" not in request.headers["Accept"]:
        return request.answer(406)
    url = urlsplit(request.path)
    key, query = url.path.rpartition("/")[2], parse_qs(url.query)
    codes = ["", ""] if key == "all" else key.split(".")
    (start,), (end,) = query.get("startPeriod", ["0"]), query.get("endPeriod", ["9"])
    series = "".join(
        f'<Series FREQ="{row[0]}" CURRENCY="{row[1]}"><Obs TIME_PERIOD="{row[2]}" OBS_VALUE="{row[3]}"/></Series>\n'
        for row in RATES
        if start <= row[2] <= end and all(not c or v in c.split("+") for c, v in zip(codes, row[:2], strict=True))
    )
    message = f"<m:StructureSpecificData {_NAMESPACES}><m:DataSet>{series}</m:DataSet></m:StructureSpecificData>"
    request.answer(*((200, message.encode()) if series else (404, NO_RESULTS)))


class _Routes(UserDict):
    """A route serves every path that starts with it. The one that was added last wins."""

    def get(self, path):
        return next((route for start, route in reversed(self.data.items()) if path.startswith(start)), None)


@pytest.fixture
def registry(web_server):
    web_server.routes = _Routes({f"{ENTRY}/dataflow/{agency}/RATES/": _structure for agency in ("BANK", "all")})
    web_server.routes[f"{ENTRY}/data/BANK,RATES,1.2/"] = _data
    return web_server
