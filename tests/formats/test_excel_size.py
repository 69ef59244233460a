"""A small workbook that would fill the memory is refused before calamine reads it."""

import io
import re
import struct
import zipfile
from string import ascii_uppercase, digits

import pytest
import xlsxwriter
import xlwt

from loadbay import DataError
from loadbay.formats.excel.xlsx_scan import _after
from loadbay.options.formats.excel import column_letters
from tests.support.loading import read, write
from tests.support.workbooks import edited, ods, xlsx

TEXT = "x" * 30_000


@pytest.fixture
def sheet(tmp_path):
    return lambda content, **limits: read(write(tmp_path / "a", content), tmp_path, "excel", limits=limits)


def with_rows(rows, dimension=b'<dimension ref="A1:B2"/>'):
    content = edited(xlsx([["a", "b"], [1, 2]]), rb"(<dimension[^>]*>)?<sheetViews>", dimension + b"<sheetViews>")
    return edited(content, b"</sheetData>", rows + b"</sheetData>")


def xls(*sheets):
    book = xlwt.Workbook()
    for number, cells in enumerate(sheets):
        page = book.add_sheet(f"S{number}")
        for (row, column), value in cells.items():
            page.write(row, column, value)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def repeated(rows, columns, text="x"):
    cell = f'<table:table-cell office:value-type="string" table:number-columns-repeated="{columns}">'
    content = ods([f"{cell}<text:p>{text}</text:p></table:table-cell>"])
    row = b'<table:table-row table:number-rows-repeated="%d">' % rows
    return edited(content, b"<table:table-row>", row, "content.xml")


def xlsb(cells, texts):
    """Each cell holds the index of a text. The record numbers are those of [MS-XLSB]."""

    def varint(number):
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)

    def record(kind, data=b""):
        return varint(kind) + varint(len(data)) + data

    def wide(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    def links(**targets):
        each = (f'<Relationship Id="{kind}" Type="x/{kind}" Target="{to}"/>' for kind, to in targets.items())
        return f"<Relationships>{''.join(each)}</Relationships>"

    rows = b"".join(
        record(0, struct.pack("<I13x", row)) + record(7, struct.pack("<III", column, 0, index))
        for (row, column), index in cells.items()
    )
    strings = b"".join(record(19, b"\0" + wide(text)) for text in texts)
    parts = {
        "_rels/.rels": links(officeDocument="xl/workbook.bin"),
        "xl/_rels/workbook.bin.rels": links(worksheet="worksheets/sheet1.bin", sharedStrings="sharedStrings.bin"),
        "xl/workbook.bin": record(156, bytes(8) + wide("worksheet") + wide("Data")) + record(144) + record(132),
        "xl/sharedStrings.bin": record(159, struct.pack("<II", len(cells), len(texts))) + strings,
        "xl/worksheets/sheet1.bin": record(148, bytes(16)) + record(145) + rows + record(146) + record(130),
    }
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return saved.getvalue()


FAR = {
    "false dimension": lambda: with_rows(b'<row r="1000000"><c r="CA1000000"><v>1</v></c></row>'),
    "no dimension": lambda: with_rows(b'<row r="1000000"><c r="CA1000000"><v>1</v></c></row>', b""),
    "place last": lambda: with_rows(b"<row r='1000000'><c t='n' r='CA1000000'><v>1</v></c></row>"),
    "no place": lambda: with_rows(b'<row r="1000000">' + b"<c/>" * 78 + b"<c><v>1</v></c></row>"),
    "two cells": lambda: with_rows(b'<row><c r="B1000000"><v>1</v></c><c r="CA3"><v>1</v></c></row>'),
    "ods": lambda: repeated(1_000_000, 79),
    "xlsb": lambda: xlsb({(0, 0): 0, (999_999, 78): 0}, ["a"]),
}


@pytest.mark.parametrize("case", FAR)
def test_a_far_cell(sheet, case):
    with pytest.raises(DataError, match=r"has 79,000,000 cells.*limits\.sheet_cells"):
        sheet(FAR[case]())


def test_the_sheets_of_an_xls_count_together(sheet):
    corners = {(0, 0): "a", (65_535, 255): 1}

    with pytest.raises(DataError, match=r"and the others has 33,554,432 cells.*limits\.sheet_cells"):
        sheet(xls(corners, corners))


def test_a_far_cell_with_only_a_format_does_not_count(sheet):
    assert sheet(with_rows(b'<row r="1000000"><c r="CA1000000" s="0"/></row>')).rows == [{"a": "1", "b": "2"}]


def test_the_limit_is_exact(sheet):
    content = with_rows(b'<row r="50"><c r="B50"><v>1</v></c></row>')

    assert sheet(content, sheet_cells=100).report.read == 2
    with pytest.raises(DataError, match="has 100 cells"):
        sheet(content, sheet_cells=99)


def test_the_pattern_for_what_lies_beyond():
    letters, numbers = list(map(column_letters, range(800))), list(map(str, range(1, 1200)))
    for numerals, alphabet in ((letters, ascii_uppercase), (numbers, digits)):
        for at in (0, 8, 25, 26, 98, 99, 308, 701):
            assert list(filter(re.compile(_after(numerals[at], alphabet)).fullmatch, numerals)) == numerals[at + 1 :]


SHARED = {
    "xlsx": lambda rows: edited(
        shared_xlsx(),
        b"</sheetData>",
        b"".join(b'<row><c r="A%d" t="s"><v>1</v></c></row>' % row for row in range(3, rows + 1)) + b"</sheetData>",
    ),
    "xls": lambda rows: xls({(row, 0): TEXT for row in range(rows)}),
    "xlsb": lambda rows: xlsb({(row, 0): 0 for row in range(rows)}, [TEXT]),
    "ods": lambda rows: repeated(rows, 1, TEXT),
}


def shared_xlsx():
    with xlsxwriter.Workbook(saved := io.BytesIO()) as book:
        book.add_worksheet().write_column(0, 0, ["a", TEXT])
    return saved.getvalue()


@pytest.mark.parametrize("kind", SHARED)
def test_a_text_counts_for_each_cell_that_shows_it(sheet, kind):
    assert sheet(SHARED[kind](20), unpacked_size="1MB").report.read == 19
    with pytest.raises(DataError, match=r"limits\.unpacked_size"):
        sheet(SHARED[kind](40), unpacked_size="1MB")


def test_an_endless_shared_text(sheet):
    content = edited(shared_xlsx(), b"xxx<", b"x" * (9 << 20) + b"<", "xl/sharedStrings.xml")

    with pytest.raises(DataError, match=r"limits\.record_size"):
        sheet(content, record_size="1MB")


def test_blocks_can_end_anywhere(sheet, monkeypatch):
    """The places stop half way, and the merged areas are longer than a record may be."""
    monkeypatch.setattr("loadbay.formats.excel.xlsx_scan._BLOCK_SIZE", 64)
    long = b"<v>9007199254740993</v></c></row>"
    merges = b"".join(b'<mergeCell ref="A%d:B%d"/>' % (row, row) for row in range(3, 300))
    content = with_rows(b'<row r="3"><c r="A3">' + long + b"<row><c>" + long)
    content = edited(content, b"</sheetData>", b"</sheetData><mergeCells>" + merges + b"</mergeCells>")

    assert sheet(content, record_size=2000).rows[1:] == [dict.fromkeys("ab", "9007199254740993")] * 2
