import json
from xml.sax.saxutils import escape

import pytest

from loadbay import DataError, OptionError
from tests.formats.contract import SCHEMA, ReaderContract
from tests.support.loading import read, write


class TestContract(ReaderContract):
    name = "a.xml"
    file_format = {"kind": "xml", "record": "/rows/row"}

    def content(self, rows):
        def element(row):
            named = zip((field["name"] for field in SCHEMA), row, strict=True)
            return "<row>\n" + "".join(f"<{n}>{escape(v)}</{n}>" for n, v in named if v is not None) + "</row>\n"

        return "<rows>\n" + "".join(map(element, rows)) + "</rows>\n"

    def line(self, index):
        return 2 + 2 * index


@pytest.fixture
def xml(tmp_path):
    def run(content, record=None, schema=None, limits=None, **options):
        file_format = {"kind": "xml", "record": record} | options
        return read(write(tmp_path / "a.xml", content), tmp_path, file_format, schema=schema, limits=limits or {})

    return run


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("loadbay.formats.trees.xml_file.BLOCK_SIZE", 1024)


def test_comments_cdata_and_entities_do_not_split_a_value(xml):
    content = '<!-- nightly --><!DOCTYPE o [<!ENTITY e "5">]><o><n>12<!--c-->3<?p?><![CDATA[4]]>&e;&#54;</n></o>'

    assert xml(content, "/o").rows == [{"n": "123456"}]


def test_a_repeated_element_is_a_list_and_no_scalar(xml):
    content = "<r><o><t>a</t><t>b</t></o><o><t>c</t></o></r>"
    lists = [{"t": '["a","b"]'}, {"t": '["c"]'}]

    assert xml(content).rows == xml(content, schema="infer").rows == lists
    assert xml(content, schema=[{"name": "t", "type": "list"}]).rows == lists
    scalar = xml(content, schema=[{"name": "t", "type": "text"}])
    assert (scalar.rows, scalar.faults) == ([{"t": "c"}], [(1, "conversion")])


def test_a_repeat_in_the_last_record_makes_every_value_a_list(xml, small_blocks):
    rows = xml("<r>" + "<o><t>a</t></o>" * 200 + "<o><t>a</t><t>b</t><late>1</late></o></r>").rows

    assert (rows[0], rows[-1]) == ({"t": '["a"]', "late": None}, {"t": '["a","b"]', "late": "1"})


def test_attributes_nested_elements_and_mixed_text(xml):
    content = """<r xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
      <o id="7"><amt ccy="EUR"> 1.50 </amt><to><town>Ayr</town></to><p>a <b>b</b> c</p><x xsi:nil="true"/></o></r>"""

    assert xml(content).rows == [
        {"id": "7", "amt": "1.50", "amt.ccy": "EUR", "to.town": "Ayr", "p": "a b c", "p.b": "b", "x": None}
    ]
    sources = ["@id", "AMT/@ccy", "to/town", "./to.town"]
    assert xml(content, schema=sources).values == [("7", "EUR", "Ayr", "Ayr")]
    assert xml(content, schema=["amt"], trim="none").values == [(" 1.50 ",)]
    assert xml(content, schema="infer").report.rejected == 0


def test_names_that_would_collide_stay_apart(xml):
    assert xml('<r><o id="1"><id>2</id><a>3</a><A>4</A></o><o id="5"><A>6</A></o></r>').rows == [
        {"@id": "1", "id": "2", "a": "3", "A": "4"},
        {"@id": "5", "id": None, "a": None, "A": "6"},
    ]


def test_an_element_that_holds_others_is_no_scalar(xml):
    result = xml("<r><o><a><b>1</b></a></o><o><a>2</a></o></r>", schema=["a"])

    assert (result.values, result.faults) == ([("2",)], [(1, "conversion")])


def test_namespaces_are_ignored_unless_given(xml):
    content = '<r xmlns="urn:a" xmlns:z="http://b.example/1.0"><o><n>1</n><z:n>2</z:n></o><z:o><n>3</n></z:o></r>'
    namespaces = {"a": "urn:a", "b": "http://b.example/1.0"}

    assert xml(content, "/r/o").values == [('["1","2"]',), ('["3"]',)]
    sources = ["a:n", "b:n", "{http://b.example/1.0}n"]
    assert xml(content, "/r/a:o", sources, namespaces=namespaces).values == [("1", "2", "2")]
    with pytest.raises(OptionError, match="namespaces"):
        xml(content, "/r/z:o")


def test_an_ancestors_value_can_follow_its_records(xml, small_blocks):
    def statement(name):
        return f'<s k="{name}"><id>{name}</id>' + "<e><n>1</n></e>" * 150 + f"<e><n>x</n></e><end>{name}!</end></s>"

    schema = ["../@k", "../id", "../end", "../../day", {"name": "n", "type": "integer"}]
    result = xml(f"<r>{statement('A')}{statement('B')}<day>9</day></r>", "/r/s/e", schema)

    assert result.values == 150 * [("A", "A", "A!", "9", 1)] + 150 * [("B", "B", "B!", "9", 1)]
    corrected = xml(result.rejected.replace(b">x<", b">2<"), "/r/s/e", schema)
    assert corrected.values == [("A", "A", "A!", "9", 2), ("B", "B", "B!", "9", 2)]


def test_declared_fields_shape_a_nested_value(xml):
    fields = [{"name": "sku", "source": "@s"}, {"name": "qty", "type": "integer"}, {"name": "tag", "type": "list"}]
    orders = ["<qty>2</qty><tag>t</tag>", "<qty>x</qty>", "<qty>1</qty><qty>2</qty>"]
    content = "<r>" + "".join(f'<o><line s="A">{line}</line></o>' for line in orders) + "</r>"

    result = xml(content, schema=[{"name": "lines", "source": "line", "type": "list", "fields": fields}])

    assert [json.loads(row["lines"]) for row in result.rows] == [[{"sku": "A", "qty": 2, "tag": ["t"]}]]
    assert [(r["line"], r["column"]) for r in result.reasons] == [("2", "lines.qty"), ("3", "lines.qty")]


@pytest.mark.parametrize("record", [None, "/r/order", "/x/list/o"])
def test_a_path_that_matches_nothing_lists_those_that_repeat(xml, record):
    with pytest.raises(DataError, match=r"These paths repeat: '/r/list/o'"):
        xml("<r><head/><list><o/><o/></list></r>", record)


def test_a_second_kind_of_element_is_not_skipped_by_default(xml, small_blocks):
    with pytest.raises(DataError, match="several kinds"):
        xml("<r>" + "<o><n>1</n></o>" * 200 + "<p/></r>")


@pytest.mark.parametrize(("content", "record"), [("<r/>", None), ("<r> </r>", "/r/o"), ("<r><l/></r>", "/r/l/o")])
def test_an_empty_list_is_no_records(xml, content, record):
    assert xml(content, record, ["n"]).report.read == 0


def test_a_schema_that_no_record_knows_fails(xml):
    with pytest.raises(DataError, match=r"No record has any field.*'o'"):
        xml("<r><l><o><n>1</n></o></l></r>", "/r/l", ["n"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("<r>\n<o>AT&T secret</o></r>", "line 2: .*&amp;"),
        ("<r>\n<o>secret</o>\n<o>1", "line 3: .*ends before"),
        ("<r><o>secret</p></r>", "end tag"),
        ("<r><o>secret</o></r><r/>", "follows the root"),
        (b"<r><o>secret\xe9</o></r>", "set encoding"),
    ],
)
def test_broken_xml_fails_without_showing_values(xml, content, cause):
    with pytest.raises(DataError, match=cause) as error:
        xml(content, "/r/o")
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    ("encoding", "declared", "option"),
    [
        ("utf-16", "UTF-16", None),
        ("cp1252", "windows-1252", None),
        ("cp1252", "UTF-8", "cp1252"),
        ("utf-8-sig", "UTF-8", None),
        ("utf-16", "UTF-8", "utf-16"),
    ],
)
def test_encodings_and_their_reject_files(xml, encoding, declared, option):
    content = f'<?xml version="1.0" encoding="{declared}"?><r><o><n>é€</n></o><o><n>äää</n></o></r>'.encode(encoding)

    result = xml(content, schema=[{"name": "n", "type": "text(2)"}], encoding=option)

    assert result.values == [("é€",)]
    assert xml(result.rejected, encoding=option).values == [("äää",)]


def test_blank_lines_above_the_declaration(xml):
    assert xml('\n\n<?xml version="1.0"?>\n<r><o>1</o></r>').rows == [{"o": "1"}]


@pytest.mark.parametrize("doctype", ['[<!ENTITY e SYSTEM "{}/secret.txt">]', 'SYSTEM "{}/secret.dtd"'])
def test_external_entities_are_refused(xml, tmp_path, doctype):
    write(tmp_path / "secret.txt", "hidden")
    write(tmp_path / "secret.dtd", '<!ENTITY e "hidden">')

    with pytest.raises(DataError, match="entity"):
        xml(f"<!DOCTYPE r {doctype.format(tmp_path.as_uri())}><r><o>a&e;b</o></r>")


def test_entities_that_multiply_are_refused(xml):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(7))

    with pytest.raises(DataError, match="expand"):
        xml(f'<!DOCTYPE r [<!ENTITY e0 "0123456789">{entities}]><r><o>&e7;</o></r>')


@pytest.mark.parametrize(
    ("inner", "limit", "size"),
    [
        ("<a>" * 9 + "</a>" * 9, "depth", 10),
        ("<a>1</a>" * 2000, "record_size", 4096),
        ("<a/>" * 2000, "record_values", 500),
        ("<a/><b/><c/>", "columns", 2),
        ("<a><x/><y/></a><b><x/><y/></b>", "columns", 3),
    ],
    ids=lambda value: str(value)[:20],
)
def test_limits(xml, inner, limit, size):
    content = f"<r><o>{inner}</o></r>"

    assert xml(content, "/r/o").report.read == 1
    with pytest.raises(DataError, match=f"limits.{limit}"):
        xml(content, "/r/o", limits={limit: size})
