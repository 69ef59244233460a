"""`loadbay infer` on files that it has never seen."""

import pytest
import yaml

from tests.support.loading import cli, write


def test_infer_prints_a_feed_that_loads_the_file(sqlite_bay):
    bay = sqlite_bay
    content = "Kundenliste\nNr;Name;PLZ;Umsatz;Seit\n1;Müller;01067;1.234,50;01.02.2024\n2;Groß;80331;7,00;31.12.2023\n"
    done = cli("infer", bay.put("Kunden.csv", content.encode("cp1252")))
    feed = write(bay.folder / "feed.yaml", done.stdout)

    assert "Müller" in done.stderr
    assert "DOUBT: the file is not UTF-8" in done.stdout
    assert cli("load", "--feed", feed, "--to", bay.db.url, cwd=bay.folder).returncode == 0
    assert bay.rows(table="kunden") == [
        (1, "Müller", "01067", "1234.50", "2024-02-01"),
        (2, "Groß", "80331", "7.00", "2023-12-31"),
    ]


def test_infer_marks_doubts_and_does_not_guess(tmp_path):
    printed = cli(
        "infer", write(tmp_path / "a.csv", "id;day;weight;n;cc\n1;01.02.2024;2.500;N/A;NA\n2;03.04.2024;12;5;DE\n")
    ).stdout

    assert [field["type"] for field in yaml.safe_load(printed)["schema"]] == ["integer", "text", "text", "text", "text"]
    _, day, weight, n, country = printed.splitlines()[-5:]
    assert "DOUBT" in day and "%d.%m.%Y" in day and "%m.%d.%Y" in day
    assert "DOUBT" in weight and "thousands" in weight
    assert "DOUBT" in n and "null_values" in n
    assert "DOUBT" not in country


@pytest.fixture
def onboard(sqlite_bay):
    """Gives the printed feed, and the rows that it loads unchanged."""

    def onboard(name, content):
        printed = cli("infer", sqlite_bay.put(name, content), check=True).stdout
        sqlite_bay.load(**yaml.safe_load(printed) | {"destination_table": "t", "rejects": {}})
        return printed, sqlite_bay.rows()

    return onboard


SETTLED = {
    "spaced.csv": ("n;amount\n1;1 234,50\n2;12,00\n", [(1, "1234.50"), (2, "12.00")]),
    "phones.csv": ("phone;amount\n600 123 456;1,50\n", [("600 123 456", "1.50")]),
    "two_orders.csv": ("a,b\n13/01/2024,01/13/2024\n", [("2024-01-13", "2024-01-13")]),
    "years.csv": ("land,2023,2024\nAT,15,16\n", [("AT", 15, 16)]),
    "lines.json": ('{"a": 1}\n{"a": 2}\n', [(1,), (2,)]),
}


@pytest.mark.parametrize("name", SETTLED)
def test_what_the_file_settles_is_taken_on(onboard, name):
    printed, rows = onboard(name, SETTLED[name][0])

    assert rows == SETTLED[name][1]
    assert "DOUBT" not in printed


DOUBTFUL = {
    "headerless.csv": ("1,Ann,2024-03-01\n2,Bo,2024-03-02\n", "taken for a record", 2),
    "names.fwf": ("ITEM  QTY\nbolt   12\nnut   450\n", "taken for names", 2),
    "units.csv": ("place,rain\n,mm\nAyr,3\nRye,4\n", "header_rows: 2", 3),
    "total.csv": ("item,n\nbolt,1\nnut,2\nTotal,3\n", "line 4 looks like a total", 3),
    "trailer.csv": ("id|a|b\n1|x|y\nTRAILER|1\n", "skip_footer", 1),
    "aligned.txt": ("ITEM  QTY\nbolt   12\n", "--format fixed", 1),
    "oracle.csv": ("id,day\n1,05-JAN-24\n", "'%d-%b-%y'", 1),
    "lists.json": ('{"a": [{"n": 1}, {"n": 2}], "b": [{"n": 3}, {"n": 4}]}', "the record 'a' was chosen", 2),
}


@pytest.mark.parametrize("name", DOUBTFUL)
def test_what_it_leaves_open_is_a_doubt(onboard, name):
    content, doubt, count = DOUBTFUL[name]
    printed, rows = onboard(name, content)

    assert doubt in printed.partition("DOUBT")[2]
    assert len(rows) == count


def test_no_feed_is_printed_for_a_file_that_cannot_be_read(tmp_path):
    done = cli("infer", write(tmp_path / "a.csv", "数量,単価\n1,2\n".encode("cp932")))

    assert (done.returncode, done.stdout) == (1, "")
    assert "set encoding" in done.stderr
