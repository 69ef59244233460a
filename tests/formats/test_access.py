"""Nothing here can write an Access file, so these tests read Jackcess's."""

import struct
from datetime import date, datetime
from decimal import Decimal

import pytest

from loadbay import DataError, OptionError
from loadbay.formats.access import bits, tools
from tests.support.loading import counts, read, write

ROWS = [
    ("a", "b", 0, 0, 0, 0.0, datetime(1981, 12, 12), Decimal(0), False),
    ("abcdefg", "hijklmnop", 2, 222, 333333333, 444.555, datetime(1974, 9, 21), Decimal("3.5"), True),
]


@pytest.fixture
def sample(public_files):
    return lambda name: next((public_files / "access").rglob(name)).read_bytes()


@pytest.fixture
def table(tmp_path):
    def run(content, name=None, schema=None, **options):
        return read(
            write(tmp_path / "t", content), tmp_path, {"kind": "access", "table": name} | options, schema=schema
        )

    return run


def replaced(content, old, new):
    assert struct.pack("<d", old) in content
    return content.replace(struct.pack("<d", old), struct.pack("<d", new))


@pytest.mark.parametrize("name", ["testV1997.mdb", "testV2003.mdb", "testV2007.accdb", "testV2010.accdb"])
def test_common_types_and_a_wide_empty_table(table, sample, name):
    assert sorted(table(sample(name), "table1").values) == ROWS
    assert len(table(sample(name), "Table2").report.schema) == 89


@pytest.mark.parametrize("name", ["delTestV1997.mdb", "delTestV2000.mdb"])
def test_deleted_rows_stay_deleted(table, sample, name):
    assert table(sample(name)).values == [("z", "y"), ("v", "u")]


def test_fixed_point_numbers(table, sample):
    assert table(sample("fixedNumericTestV2000.mdb")).values == [("some data", 1, 0, 0, 4, -1, 1)]


def test_old_dates(table, sample):
    days = [day for _, day in table(sample("oldDatesV2007.accdb")).values]

    assert days == [datetime(1582, 10, 15), datetime(1582, 10, 14), datetime(1492, 1, 10), datetime(1392, 1, 10)]


@pytest.mark.parametrize("name", ["testV1997.mdb", "testV2010.accdb"])
def test_a_date_before_1900_and_a_float_of_17_digits_are_exact(table, sample, name):
    epoch = date(1899, 12, 30)
    content = replaced(sample(name), (date(1974, 9, 21) - epoch).days, (date(1887, 6, 9) - epoch).days - 0.25)
    result = table(replaced(content, 444.555, -0.1 - 0.2), "Table1", ["F", "G"])

    assert (-0.1 - 0.2, datetime(1887, 6, 9, 6)) in result.values


def test_emoji_are_never_loaded_as_question_marks(table, sample):
    with pytest.raises(DataError, match="80 x encoding"):
        table(sample("testEmoticonsV2010.accdb"))


def test_calculated_columns_are_refused_by_name(table, sample):
    content = sample("calcFieldTestV2010.accdb")

    with pytest.raises(DataError, match=r"'LastFirst' \(calculated\)"):
        table(content)
    assert table(content, schema=["LastName", "Popularity"]).values[:2] == [
        ("Wayne", Decimal("50.325")),
        ("Simpson", Decimal("-36.2222")),
    ]


def test_extended_dates_are_refused_by_name(table, sample):
    content = sample("extDateTestV2019.accdb")

    with pytest.raises(DataError, match=r"'DateExt' \(an extended date\)"):
        table(content)
    assert table(content, schema=["DateNormal"]).values[2] == (datetime(2021, 6, 14, 12, 45),)


def test_the_table_must_be_clear(table, sample):
    with pytest.raises(DataError, match=r"has 4 tables: 'Table1'.*Set table"):
        table(sample("testV2010.accdb"))
    with pytest.raises(DataError, match="no table 'Orders'"):
        table(sample("testV2010.accdb"), "Orders")


def test_a_cut_file_gets_a_message(table, sample):
    with pytest.raises(DataError, match="cut off"):
        table(sample("testV2010.accdb")[:300_000], "Table1")


def test_several_tables_load_together(sqlite_bay, sample):
    sqlite_bay.put("t.accdb", sample("testV2010.accdb"))

    assert counts(sqlite_bay.load(destination_table={"Table1": "t", "Table3": "u"})) == (2, 2, 0)
    assert (sqlite_bay.rows("E"), sqlite_bay.rows(table="u")) == ([(0,), (333333333,)], [])


def test_another_kind_of_file_gets_a_message(table):
    with pytest.raises(DataError, match="not an Access database"):
        table(b"a,b\n")


def test_missing_mdbtools_is_named(table, monkeypatch):
    monkeypatch.setenv("PATH", "")

    with pytest.raises(OptionError, match="Install mdbtools"):
        table(b"\0\1\0\0Standard ACE DB\0")


@pytest.fixture
def retyped(sample, tmp_path):
    """The sample has no column of some types, so one of the same size is declared as such."""

    def declare(column, code):
        path = write(tmp_path / "sample", sample("testV2010.accdb"))
        with path.open("r+b") as file:
            file.seek(list(bits._type_offsets(file, tools.table_pages(path)["Table1"]))["ABCDEFGHI".index(column)])
            file.write(bytes([code]))
        return path.read_bytes()

    return declare


def test_singles_and_large_numbers(table, retyped):
    (single,) = struct.unpack("<f", struct.pack("<i", 333333333))

    assert [struct.pack("<f", value) for (value,) in table(retyped("E", 0x06), "Table1", ["E"]).values] == [
        bytes(4),
        struct.pack("<f", single),
    ]
    assert table(retyped("H", 0x13), "Table1", ["H"]).values == [(0,), (35_000,)]


@pytest.mark.parametrize(("code", "words"), [(0x09, "binary"), (0x12, "an attachment")])
def test_other_types_are_refused_by_name(table, retyped, code, words):
    with pytest.raises(DataError, match=rf"'E' \({words}"):
        table(retyped("E", code), "Table1")
