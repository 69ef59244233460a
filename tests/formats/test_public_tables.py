"""Other projects' workbooks and DBF tables, against independent readers and their own answer files."""

import io
import re
import warnings
from datetime import date, time, timedelta
from decimal import Decimal
from zipfile import ZipFile

import dbfread
import openpyxl
import pandas
import pytest
import xlrd
import yaml

from loadbay import DataError
from loadbay.formats.excel.workbook import open_workbook
from loadbay.options.policies import Limits
from tests.support.loading import read

REFUSED = {"pass_protected.xlsx": "has a password", "no_memofile.dbf": r"no \.fpt file", "polygon.dbf": "no columns"}

PEER_IS_WRONG = [
    # The peers make 29 February 1900 the 28th, which we reject.
    ("dates-leap-year-1900-xls.xls", ("for_human_eyes", 7, 0), None),
    ("dates-leap-year-1900-xls.xls", ("for_testing", 4, 0), None),
    ("dates-leap-year-1900-xlsx.xlsx", ("for_human_eyes", 7, 0), None),
    ("dates-leap-year-1900-xlsx.xlsx", ("for_testing", 4, 0), None),
    # pandas skips a covered cell's stored value, and takes a time from its shortened display.
    ("covered.ods", ("sheet1", 2, 0), "a3"),
    ("date.ods", ("Sheet1", 3, 0), "10:10:10.123456"),
]


def files(folder, *endings):
    found = sorted(path for path in folder.rglob("*") if path.suffix in endings and path.name not in REFUSED)
    assert found
    return found


def ours(path):
    with open_workbook(path, Limits(), trim=True) as book:
        return {
            (name, row, column): text
            for name in book.names
            for column, cells in book.sheet(name).columns.items()
            for row, (text, _, fault) in enumerate(cells.iter_rows())
            if text is not None and (fault is None or text.startswith("#"))
        }


def is_same(text, value):
    if isinstance(value, bool):
        return text == str(value).lower()
    if isinstance(value, int | float):
        return float(text) == value
    if isinstance(value, timedelta):
        hours, minutes, seconds = map(float, text.split(":"))
        return abs(hours * 3600 + minutes * 60 + seconds - value.total_seconds()) < 0.001
    if isinstance(value, date | time):
        return type(value).fromisoformat(text) == value
    return text == value.strip()


def differences(path, theirs):
    found, theirs = ours(path), {place: v for place, v in theirs.items() if v is not None and str(v).strip()}
    return [
        (path.name, place, found.get(place))
        for place in sorted({*found, *theirs})
        if place not in found or place not in theirs or not is_same(found[place], theirs[place])
    ]


def transitional(path):
    """openpyxl does not know the namespaces of strict OOXML."""
    with ZipFile(path) as strict, ZipFile(saved := io.BytesIO(), "w") as usual:
        for name in strict.namelist():
            pattern = rb"purl\.oclc\.org/ooxml/(spreadsheetml|officeDocument)/"
            usual.writestr(name, re.sub(pattern, rb"schemas.openxmlformats.org/\1/2006/", strict.read(name)))
    return saved


def by_openpyxl(path):
    with warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(transitional(path), data_only=True)
    cells = ((sheet.title, cell) for sheet in book.worksheets for cell in sheet._cells.values())
    values = {(name, cell.row - 1, cell.column - 1): cell.value for name, cell in cells}
    return {
        place: value.replace("_x000D_", "\r") if isinstance(value, str) else value for place, value in values.items()
    }


def by_xlrd(path):
    book, values = xlrd.open_workbook(path), {}
    for sheet in book.sheets():
        for row, cells in enumerate(sheet.get_rows()):
            for column, cell in enumerate(cells):
                value = bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value
                if cell.ctype == xlrd.XL_CELL_DATE:
                    is_duration = path.stem in ("date", "date_1904") and row == 2
                    value = timedelta(value) if is_duration else xlrd.xldate_as_datetime(value, book.datemode)
                values[sheet.name, row, column] = xlrd.error_text_from_code[value] if cell.ctype == 5 else value
    return values


def by_odfpy(path):
    sheets = pandas.read_excel(path, None, header=None, dtype=object, engine="odf", na_filter=False)
    return {(name, *place): value for name, frame in sheets.items() for place, value in frame.stack().items()}


@pytest.mark.parametrize(
    ("endings", "peer"),
    [
        ((".xlsx", ".xlsm"), by_openpyxl),
        ((".xls",), by_xlrd),
        ((".xlsb",), lambda path: by_openpyxl(path.with_suffix(".xlsx"))),
        ((".ods",), by_odfpy),
    ],
    ids=["xlsx", "xls", "xlsb", "ods"],
)
def test_every_cell_agrees_with_an_independent_reader(public_files, endings, peer):
    paths = files(public_files / "excel", *endings)

    assert [cell for path in paths for cell in differences(path, peer(path))] == [
        cell for cell in PEER_IS_WRONG if cell[0].endswith(endings)
    ]


def test_dbf_agrees_with_dbfread(public_files, tmp_path):
    # dbfread knows no varchar, and stops at an invalid date.
    answers = {"dbase_32.dbf": [("Bad Meets Evil",)], "invalid_value.dbf": [("Bob", date(1980, 11, 12))]}
    for path in files(public_files / "dbf", ".dbf"):
        encoding = "utf-8" if "cyrillic" in path.name else "cp437"
        theirs = answers.get(path.name) or [
            tuple(Decimal(str(v)) if isinstance(v, float) else None if v == "" else v for _, v in record)
            for record in dbfread.DBF(path, encoding, recfactory=None)
        ]
        result = read(path, tmp_path, {"kind": "dbf", "encoding": encoding})
        assert result.values == theirs, path.name


def test_dbf_agrees_with_its_answer_files(public_files, tmp_path):
    for path in files(public_files / "dbf", ".txt", ".yml"):
        stem, record = re.fullmatch(r"(.*)_(?:summary|record_(\d+))", path.stem).groups()
        result = read(
            path.with_name(f"{stem}.dbf"), tmp_path, {"kind": "dbf", "encoding": "cp437" if "83" in stem else None}
        )
        if record:
            values = [float(value) if isinstance(value, Decimal) else value for value in result.values[int(record)]]
            assert values == yaml.safe_load(path.read_text())
        else:
            names = re.findall(r"(?m)^(\S+) +[A-Z] +\d", path.read_text())
            assert f"Records: {len(result.rows)}\n" in path.read_text()
            assert [name.partition("#")[0] for name in result.rows[0]] == names


@pytest.mark.parametrize(("name", "words"), REFUSED.items())
def test_a_real_defect_is_named(public_files, tmp_path, name, words):
    with pytest.raises(DataError, match=words):
        read(next(public_files.rglob(name)), tmp_path)
