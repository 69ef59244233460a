"""Other projects' XML, JSON, feed and SDMX files, against their expected results or the standard library."""

import json
import re
from collections import Counter
from xml.etree import ElementTree

import pytest

from loadbay import DataError
from tests.support.loading import read


def name_of(element):
    return element.tag.rpartition("}")[2]


def leaves(value, path=""):
    """Every value of parsed JSON with its path, as text."""
    if isinstance(value, dict):
        return [leaf for key, item in value.items() for leaf in leaves(item, f"{path}.{key}")]
    if isinstance(value, list):
        return [leaf for item in value for leaf in leaves(item, path)]
    text = json.dumps(value) if isinstance(value, bool) else value
    return [(path.removesuffix(".#text"), text)] if text else []


def exact_json(text):
    return json.loads(text, parse_float=str, parse_int=str)


def read_leaves(path, folder, file_format):
    result = read(path, folder, file_format)
    assert not result.reasons
    schema = read(path, folder, file_format, schema="infer").report.schema
    nested = {field["name"] for field in schema if field["type"] in ("list", "json")}
    return [leaves({k: exact_json(v) if v and k in nested else v for k, v in row.items()}) for row in result.rows]


def element_leaves(element, path=""):
    own = [(f"{path}.{name}", value) for name, value in element.items() if "{" not in name]
    own += [(path, text)] if (text := (element.text or "").strip()) else []
    return own + [leaf for child in element for leaf in element_leaves(child, f"{path}.{name_of(child)}")]


def test_the_cd_catalogue(public_files, tmp_path):
    expected = json.loads((public_files / "xml/jc/xml-cd_catalog.json").read_text())["CATALOG"]["CD"]

    assert read(public_files / "xml/jc/xml-cd_catalog.xml", tmp_path).rows == expected


def test_bank_messages_lose_no_value(public_files, tmp_path):
    paths = [*public_files.glob("xml/genkgo-camt/*.xml"), *public_files.glob("xml/sepa-king/*.xml")]
    assert len(paths) == 10
    for path in paths:
        root = ElementTree.parse(path).getroot()
        parent = next(e for e in root.iter() if name_of(e) in ("Stmt", "Rpt", "Ntfctn", "PmtInf"))
        entry = next(name_of(e) for e in parent if name_of(e) in ("Ntry", "CdtTrfTxInf", "DrctDbtTxInf"))
        for steps in ([name_of(root[0])], [name_of(root[0]), name_of(parent), entry]):
            expected = [Counter(element_leaves(e)) for e in root.iterfind("/".join("{*}" + step for step in steps))]
            found = read_leaves(path, tmp_path, {"kind": "xml", "record": "/".join(["", "Document", *steps])})
            assert list(map(Counter, found)) == expected, path.name


@pytest.mark.parametrize(
    ("name", "kind", "record"),
    [
        ("vega-datasets/penguins.json", "json", None),
        ("vega-datasets/unemployment-across-industries.json", "json", None),
        ("vega-datasets/earthquakes.json", "json", "features"),
        ("frictionless/table.keyed.json", "json", None),
        ("frictionless/table.jsonl", "jsonl", None),
        ("lnav/logfile_json.json", "jsonl", None),
        ("lnav/logfile_mongodb.0", "jsonl", None),
        ("lnav/logfile_otel_collector.jsonl", "jsonl", None),
    ],
)
def test_json_tables(public_files, tmp_path, name, kind, record):
    path = public_files / "json" / name
    text = path.read_text()
    expected = exact_json(text) if kind == "json" else [exact_json(line) for line in text.split("\n") if line.strip()]

    found = read_leaves(path, tmp_path, {"kind": kind, "record": record})

    assert list(map(Counter, found)) == [Counter(leaves(row)) for row in (expected[record] if record else expected)]


def test_json_rows_that_are_lists(public_files, tmp_path):
    path = public_files / "json/frictionless/table.json"

    assert list(map(list, read(path, tmp_path).values)) == exact_json(path.read_text())


def test_all_valid_json_is_accepted(public_files, tmp_path):
    paths = list(public_files.glob("json/jsontestsuite/y_*.json"))
    assert len(paths) == 61
    for path in paths:
        if "duplicated_key" in path.name:
            with pytest.raises(DataError, match="the key appears twice"):
                read(path, tmp_path)
            continue
        found = [text for row in read_leaves(path, tmp_path, "json") for _, text in row]
        assert found == [text for _, text in leaves(exact_json(path.read_bytes()))], path.name


FEEDS = {
    "atom/entry_issued": ("published", "2004-01-01T19:48:21+00:00"),
    "atom/entry_title": ("title", "Example Atom"),
    "atom10/entry_author_name": ("author", "Example author"),
    "atom10/entry_content_base64": ("description", "Example <b>Atom</b>"),
    "atom10/entry_content_inline_markup": ("description", "Example <b>Atom</b>"),
    "atom10/entry_id": ("id", "http://example.com/"),
    "atom10/entry_link_multiple": ("link", "http://www.example.com/"),
    "atom10/entry_link_no_rel": ("link", "http://www.example.com/"),
    "atom10/entry_summary": ("description", "Example Atom"),
    "atom10/entry_title": ("title", "Example Atom"),
    "rdf/rdf_item_rdf_about": ("id", "http://example.org/1"),
    "rdf/rdf_item_title": ("title", "Example title"),
    "rss/channel_title": ("title", "Example feed", "channel"),
    "rss/item_category_multiple": ("categories", '["Example category 1", "Example category 2"]'),
    "rss/item_content_encoded": ("description", "<p>Example content</p>"),
    "rss/item_dc_subject": ("categories", '["Example category"]'),
    "rss/item_description_escaped_markup": ("description", "<p>Example description</p>"),
    "rss/item_enclosure_multiple": ("enclosure_url", "http://example.com/1"),
    "rss/item_guid": ("id", "http://guid.example.com/"),
    "rss/item_guid_isPermaLink_map_link": ("link", "http://guid.example.com/"),
    "rss/item_link": ("link", "http://example.com/"),
    "rss/item_pubDate": ("published", "2004-01-01T19:48:21+00:00"),
    "rss/item_pubDate_map_updated_parsed": ("published", "2004-01-01T19:48:21+00:00"),
    "rss/item_title": ("title", "Item 1 title"),
}


def test_feedparsers_feeds(public_files, tmp_path):
    paths = list(public_files.glob("feed/feedparser/*/*.xml"))
    assert len(paths) == len(FEEDS)
    for path in paths:
        column, expected, root = (*FEEDS[f"{path.parent.name}/{path.stem}"], None)[:3]
        assert [row[column] for row in read(path, tmp_path, {"kind": "rss", "root": root}).rows] == [expected], path


def test_gofeeds_feeds(public_files, tmp_path):
    def columns(item):
        subjects = [each["value"] for each in item.get("extensions", {}).get("dc", {}).get("subject", [])]
        content = item.get("content", {})
        # gofeed escapes text that has an XML media type a second time.
        text = content.get("value", "").replace("&lt;", "<").replace("&gt;", ">") or item.get("description")
        author = item.get("itunesExt", {}).get("author") or item.get("authors", [{}])[0].get("name")
        return (
            item.get("title"),
            text,
            author,
            json.dumps(subjects) if subjects else None,
            item.get("enclosure", {}).get("url"),
        )

    paths = list(public_files.glob("feed/gofeed/parser/*/*.xml"))
    assert len(paths) == 4
    for path in paths:
        expected = json.loads(path.with_suffix(".json").read_text())
        found = read(path, tmp_path, "rss", schema=["title", "description", "author", "categories", "enclosure_url"])
        assert found.values == list(map(columns, expected.get("items") or expected["entries"])), path


def stated(element):
    """An SDMX element's own values, by a walk that knows no dialect."""
    values = {name: value for name, value in element.items() if re.fullmatch("[A-Z_0-9]+|geo|indic_de", name)}
    for child in element:
        if name_of(child) not in ("Obs", "Series", "Group"):
            values |= {v.get("id") or v.get("concept"): v.get("value") for v in child if name_of(v) == "Value"}
            values |= {"OBS_VALUE": child.get("value")} if name_of(child) == "ObsValue" else {}
    return values


def plain_observations(element, above=()):
    if name_of(element) == "Obs":
        return [dict(above) | stated(element)]
    return [row for child in element for row in plain_observations(child, dict(above) | stated(element))]


def sdmx_rows(path, folder):
    return [{name: value for name, value in row.items() if value} for row in read(path, folder, "sdmx").rows]


def test_every_sdmx_message(public_files, tmp_path):
    paths, refused = list(public_files.glob("sdmx/**/*.xml")), {"footer.xml": "too large", "error_304.xml": "error 304"}
    assert len(paths) == 32
    for path in paths:
        root = ElementTree.parse(path).getroot()
        if cause := refused.get(path.name) or ("structure message" if name_of(root) == "Structure" else None):
            with pytest.raises(DataError, match=cause):
                sdmx_rows(path, tmp_path)
            continue
        for row, expected in zip(sdmx_rows(path, tmp_path), plain_observations(root), strict=True):
            assert row.items() >= {name: value for name, value in expected.items() if value}.items(), path
            assert "TIME_PERIOD" in row or path.name == "data_prov_agree_3.0.xml"


@pytest.mark.parametrize(
    "pattern",
    [
        "linked-sdmx/EUROSTAT.tps00001.sdmx*",
        "pandasdmx/ECB_EXR/ng-[ftx]*",
        "pandasdmx/ECB_EXR/sg-ts*",
        "pysdmx/sdmx21/*/*/???_ser.xml",
    ],
)
def test_sdmx_layouts_of_one_table_agree(public_files, tmp_path, pattern):
    tables = {
        p.name: sorted(sorted(row.items()) for row in sdmx_rows(p, tmp_path))
        for p in public_files.glob(f"sdmx/{pattern}")
    }
    first, *others = tables.values()

    assert first and others
    assert all(other == first for other in others), {name: rows[0] for name, rows in tables.items()}
