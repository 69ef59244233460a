from datetime import UTC, datetime

import pytest

from loadbay import DataError, RssReaderOperator
from tests.formats import test_xml
from tests.support.loading import read, write
from tests.support.sources import run

RSS = """<rss version="2.0" xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:media="http://search.yahoo.com/mrss/">
<channel><title>News</title>
<item><media:title>Photo</media:title><title>A &amp; B</title><guid isPermaLink="false">007</guid>
  <link>https://example.org/a</link><description><![CDATA[<p>Hi</p>]]></description><dc:creator>Ada</dc:creator>
  <pubDate>Fri, 14 Mar 2025 09:00:00 +0100</pubDate><category>x</category><category>y, z</category>
  <enclosure url="https://example.org/a.mp3"/></item>
<item><title>Later</title><pubDate>soon</pubDate></item>
</channel></rss>"""
ATOM = """<feed xmlns="http://www.w3.org/2005/Atom" xml:base="https://example.org/"><title>News</title>
<entry><id>007</id><title>A &amp; B</title><link rel="enclosure" href="a.mp3"/><link href="a"/>
  <summary type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml"><p>Hi</p></div></summary>
  <published>2025-03-14T09:00:00+01:00</published><author><name>Ada</name><email>ada@example.org</email></author>
  <category term="x"/><category term="y, z"/></entry></feed>"""
ITEM = {
    "id": "007",
    "title": "A & B",
    "link": "https://example.org/a",
    "description": "<p>Hi</p>",
    "published": "2025-03-14T09:00:00+01:00",
    "updated": None,
    "author": "Ada",
    "categories": '["x", "y, z"]',
    "enclosure_url": "https://example.org/a.mp3",
}


class TestContract(test_xml.TestContract):
    name = "a.rss"
    file_format = {"kind": "rss", "root": "item"}

    def content(self, rows):
        return (
            super()
            .content(rows)
            .replace("<rows>", "<rss><channel>")
            .replace("</rows>", "</channel></rss>")
            .replace("row>", "item>")
        )


def feed(tmp_path, content, root=None, **options):
    return read(write(tmp_path / "a.xml", content), tmp_path, {"kind": "rss", "root": root}, **options)


@pytest.mark.parametrize("content", [RSS, ATOM], ids=["rss", "atom"])
def test_rss_and_atom_give_the_same_columns(tmp_path, content):
    assert feed(tmp_path, content).rows[0] == ITEM


def test_a_bad_date_rejects_its_item_into_a_feed(tmp_path):
    schema = ["title", {"name": "published", "type": "timestamptz"}]

    result = feed(tmp_path, RSS, schema=schema)

    assert (result.values, result.faults) == ([("A & B", datetime(2025, 3, 14, 8, tzinfo=UTC))], [(7, "conversion")])
    corrected = result.rejected.replace(b"soon", b"1 Jan 25 00:00 EST")
    assert feed(tmp_path, corrected, schema=schema).values == [("Later", datetime(2025, 1, 1, 5, tzinfo=UTC))]


def test_the_operator_reads_a_feed_from_its_address(web_server, connect, monkeypatch, tmp_path):
    monkeypatch.setenv("AIRFLOW__LOADBAY__WORK_DIR", str(tmp_path / "work"))
    write(web_server.root / "news", RSS)
    connect("news", web_server.connection)

    assert run(RssReaderOperator, source_conn_id="news", path="news", settle_seconds=0)["rows"] == 2


def test_every_child_of_a_chosen_node(tmp_path):
    assert feed(tmp_path, RSS, "item").rows[0]["guid.isPermaLink"] == "false"
    assert feed(tmp_path, RSS, "channel").rows[0]["title"] == "News"
    assert feed(tmp_path, ATOM, "/feed/entry/author").rows == [{"name": "Ada", "email": "ada@example.org"}]


def test_a_feed_with_no_items_is_no_records(tmp_path):
    assert feed(tmp_path, "<rss><channel><title>News</title></channel></rss>").report.read == 0


def test_a_web_page_is_no_feed(tmp_path):
    with pytest.raises(DataError, match="neither rss"):
        feed(tmp_path, "<html><body/></html>")
