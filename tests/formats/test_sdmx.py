import pytest

from loadbay import DataError
from tests.formats.contract import SCHEMA, ReaderContract
from tests.support.loading import read, write


def message(data, kind="StructureSpecificData", header="", footer=""):
    return f'<m:{kind} xmlns:m="urn:m"><m:Header>{header}</m:Header>\n{data}\n{footer}</m:{kind}>'


class TestContract(ReaderContract):
    name = "a.sdmx"
    file_format = {"kind": "sdmx"}

    def content(self, rows):
        stated = (" ".join(f'{f["name"]}="{v}"' for f, v in zip(SCHEMA, row, strict=True) if v) for row in rows)
        return message("<m:DataSet>" + "".join(f"<Obs {values}/>\n" for values in stated) + "</m:DataSet>")

    def line(self, index):
        return index + 2


def observations(tmp_path, content):
    rows = read(write(tmp_path / "a.sdmx", content), tmp_path).rows
    return [{name: value for name, value in row.items() if value} for row in rows]


def values(holder, attribute="id", **stated):
    return (
        f"<{holder}>" + "".join(f'<Value {attribute}="{n}" value="{v}"/>' for n, v in stated.items()) + f"</{holder}>"
    )


SPECIFIC = """<m:DataSet UNIT="EUR" action="Replace"><Series GEO="NA"><Obs TIME_PERIOD="2024" OBS_VALUE="1.10" S="p"/>
    </Series><Series GEO="NO"/><Group GEO="NO" TITLE="Norway"/><Group GEO="NA" TITLE="Namibia"/></m:DataSet>"""
GENERIC_21 = f"""<m:DataSet structureRef="s">{values("Attributes", UNIT="EUR")}
    <Group type="g">{values("GroupKey", GEO="NA")}{values("Attributes", TITLE="Namibia")}</Group>
    <Series>{values("SeriesKey", TIME_PERIOD="2024")}
    <Obs><ObsDimension value="NA"/><ObsValue value="1.10"/>{values("Attributes", S="p")}</Obs></Series></m:DataSet>"""
GENERIC_20 = f"""<DataSet>{values("Attributes", "concept", UNIT="EUR")}<Group type="g">
    {values("GroupKey", "concept", GEO="NA")}{values("Attributes", "concept", TITLE="Namibia")}
    <Series>{values("SeriesKey", "concept", GEO="NA")}<Obs><Time>2024</Time><ObsValue value="1.10"/>
    {values("Attributes", "concept", S="p")}</Obs></Series></Group></DataSet>"""
VERSION_3 = """<m:DataSet UNIT="EUR"><Atts GEO="NA" TITLE="Namibia"/>
    <Obs GEO="NA" TIME_PERIOD="2024" OBS_VALUE="1.10"><Comp id="S"><Value>p</Value></Comp></Obs></m:DataSet>"""


@pytest.mark.parametrize(
    "content",
    [
        message(SPECIFIC),
        message(SPECIFIC.replace("<Group", "<TitleSet"), "CompactData"),
        message(GENERIC_21, "GenericData", '<m:Structure structureID="s" dimensionAtObservation="GEO"/>'),
        message(GENERIC_20, "GenericData"),
        message(VERSION_3),
    ],
    ids=["specific", "compact", "generic 2.1", "generic 2.0", "3.0"],
)
def test_every_dialect_gives_the_same_row(tmp_path, content):
    assert observations(tmp_path, content) == [
        {"GEO": "NA", "UNIT": "EUR", "TITLE": "Namibia", "TIME_PERIOD": "2024", "OBS_VALUE": "1.10", "S": "p"}
    ]


def test_a_group_stays_in_its_data_set(tmp_path):
    second = '<m:DataSet><Series GEO="NA"><Obs OBS_VALUE="2"/></Series></m:DataSet>'

    assert observations(tmp_path, message(SPECIFIC + second))[1] == {"GEO": "NA", "OBS_VALUE": "2"}


def test_several_values_make_a_list(tmp_path):
    content = message(VERSION_3.replace("</Comp>", "<Value>e</Value></Comp>"))

    assert observations(tmp_path, content)[0]["S"] == '["p", "e"]'


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (message(SPECIFIC, header="<m:Truncated>true</m:Truncated>"), "truncated"),
        (message(SPECIFIC, footer='<Footer><Message code="510"/></Footer>'), "too large"),
        (message(SPECIFIC.replace("Replace", "Delete")), "Delete"),
        (message('<m:ErrorMessage code="150"/>', "Error"), "error 150"),
        (message("", "Structure"), "structure message"),
        (message(SPECIFIC, "CrossSectionalData"), "Only generic"),
    ],
    ids=lambda value: value[:12],
)
def test_what_is_not_whole_data_fails(tmp_path, content, cause):
    with pytest.raises(DataError, match=cause):
        observations(tmp_path, content)
