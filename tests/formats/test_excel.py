"""The values of cells, in every kind of workbook."""

import io
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import accumulate

import pytest
import xlsxwriter
import xlwt
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from loadbay import DataError
from tests.formats.contract import ReaderContract
from tests.support.loading import read, write
from tests.support.workbooks import edited, ods, xlsx


@pytest.fixture
def sheet(tmp_path):
    def run(content, schema=None, limits=None, **file_format):
        path = write(tmp_path / "no_extension", content)
        return read(path, tmp_path, {"kind": "excel"} | file_format, schema=schema, limits=limits or {})

    return run


def typed(**types):
    return [{"name": name, "type": type_} for name, type_ in types.items()]


def formatted(**formats):
    def edit(book):
        for cell, code in formats.items():
            book["Data"][cell].number_format = code

    return edit


class TestContract(ReaderContract):
    name, file_format, rejects_load_again = "t.xlsx", {"kind": "excel"}, False

    def content(self, rows):
        with xlsxwriter.Workbook(saved := io.BytesIO(), {"in_memory": True}) as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ["id", "zip", "amount", "day"])
            for at, (id_, zip_, amount, day) in enumerate(rows, 1):
                sheet.write_row(at, 0, [int(id_), zip_, float(amount), day])
        return saved.getvalue()

    def line(self, index):
        return index + 2


def test_typed_cells_have_one_spelling(sheet):
    values = [5, -0.25, 1e-12, 1e21, 1 / 3, True, date(2024, 2, 29), datetime(2024, 2, 29, 1, 2, 3), time(8, 30)]
    values += [timedelta(hours=255, minutes=10), "  text ", "a\nb"]

    assert [text for (text,) in sheet(xlsx([["v"], *([value] for value in values)])).values] == [
        "5", "-0.25", "0.000000000001", "1000000000000000000000", "0.3333333333333333", "true", "2024-02-29",
        "2024-02-29 01:02:03", "08:30:00", "255:10:00", "text", "a\nb",
    ]  # fmt: skip


def test_the_notation_applies_to_text_cells_only(sheet):
    content = xlsx([["n", "d"], [1.234, date(2024, 2, 1)], ["1.234,5", "03.04.2024"]])
    result = sheet(content, typed(n="decimal(9,3)", d="date"), thousands=".", date_format="%d.%m.%Y")

    assert result.values == [(Decimal("1.234"), date(2024, 2, 1)), (Decimal("1234.5"), date(2024, 4, 3))]


def test_a_declared_dimension_is_not_believed(sheet):
    content = edited(xlsx([["a"], [1], [2], [3]], edit=formatted()), rb'ref="A1:A4"', b'ref="A1"')

    assert sheet(content).values == [("1",), ("2",), ("3",)]


def test_errors_and_formulas_with_no_result_are_rejects_that_name_the_cell(sheet):
    result = sheet(
        xlsx([["id", "n"], [1, 0.5], [2, "#DIV/0!"], [3, None], [4, "=A2/2"]]), typed(id="integer", n="decimal(5,2)")
    )

    assert result.values == [(1, Decimal("0.5")), (3, None)]
    assert [(r["value"], r["message"][-9:]) for r in result.reasons] == [
        ("#DIV/0!", "(cell B3)"),
        ("'=A2/2", "(cell B5)"),
    ]
    assert b"#DIV/0!" in result.rejected


def test_an_error_counts_only_in_a_column_that_is_taken_and_can_mean_null(sheet):
    content = xlsx([["id", "n"], [1, "#N/A"]])

    assert sheet(content, ["id"]).values == [("1",)]
    assert sheet(content, null_values="#N/A").values == [("1", None)]


def test_a_last_row_of_unsaved_formulas_is_not_lost(sheet):
    assert sheet(xlsx([["a"], [1], ["=A2"]])).faults == [(3, "conversion")]


def test_the_placeholder_that_xlsxwriter_stores_is_no_result(sheet):
    with xlsxwriter.Workbook(saved := io.BytesIO()) as book:
        data = book.add_worksheet()
        data.write_column(0, 0, ["n", 0, "=1+1"])
        data.write_formula(3, 0, "=1+2", None, 3)
    result = sheet(saved.getvalue())

    assert (result.values, result.faults) == ([("0",), ("3",)], [(3, "conversion")])


def test_saved_results_of_zero_and_of_empty_text_are_values(sheet):
    content = edited(xlsx([["a", "b"], ["=1-1", "=T(1)"]]), rb"(1-1</f>)<v ?/?>(</v>)?", rb"\1<v>0</v>")
    content = edited(edited(content, b'r="B2"', b'r="B2" t="str"'), b'fullCalcOnLoad="1"', b"", "xl/workbook.xml")

    assert sheet(content).values == [("0", None)]


@pytest.mark.parametrize("has_places", [True, False])
def test_leading_zeros_of_a_number_format_are_kept(sheet, has_places):
    content = xlsx([["zip"], [420], [420], [420], [1234]], edit=formatted(A2="00000", A3="0.00", A5=r"000\-00\-0000"))
    content = content if has_places else edited(content, rb' r="\w+"', b"")

    assert sheet(content, typed(zip="text")).values == [("00420",), ("420",), ("420",), ("000001234",)]
    assert sheet(content, typed(zip="integer")).values == [(420,), (420,), (420,), (1234,)]


def test_xls_keeps_leading_zeros(sheet):
    book = xlwt.Workbook()
    book.add_sheet("Other")
    data = book.add_sheet("Data")
    data.write(0, 1, "zip")
    data.write(1, 1, 420, xlwt.easyxf(num_format_str="00000"))
    book.save(saved := io.BytesIO())

    assert sheet(saved.getvalue()).rows == [{"zip": "00420"}]


def test_ods_keeps_zeros_and_rejects_errors(sheet):
    def cell(attributes, shown=None):
        return f"<table:table-cell {attributes}>{f'<text:p>{shown}</text:p>' * bool(shown)}</table:table-cell>"

    rows = [
        cell('office:value-type="string"', "v"),
        cell('office:value-type="float" office:value="420"', "00420"),
        cell('table:formula="of:=1/0" office:value-type="string" office:string-value=""', "#DIV/0!"),
        cell('table:formula="of:=1+1"'),
    ]
    result = sheet(ods(rows))

    assert (result.values, result.faults) == ([("00420",)], [(3, "conversion"), (4, "conversion")])


def test_an_integer_that_no_float_holds_is_exact(sheet):
    content = edited(xlsx([["id"], [77]]), b"<v>77</v>", b"<v>9007199254740993</v>")

    assert sheet(content, typed(id="integer")).values == [(9007199254740993,)]


def test_digits_that_a_spreadsheet_never_shows_do_not_spoil_a_decimal(sheet):
    content = edited(xlsx([["n"], [77], [0.305]]), b"<v>77</v>", b"<v>0.30000000000000004</v>")
    as_decimal = sheet(content, typed(n="decimal(5,2)"))

    assert (as_decimal.values, as_decimal.faults) == ([(Decimal("0.30"),)], [(3, "conversion")])
    assert sheet(content, typed(n="float")).values == [(0.1 + 0.2,), (0.305,)]


def test_late_text_and_the_1904_epoch(sheet):
    def edit(book):
        book.epoch = CALENDAR_MAC_1904

    rows = [["id", "note", "day"], *([n] for n in range(5000)), [5000, "late", date(1904, 3, 1)]]

    assert sheet(xlsx(rows, edit=edit), "infer").values[-1] == (5000, "late", date(1904, 3, 1))


def test_days_that_do_not_exist_are_rejects(sheet):
    dates = formatted(**dict.fromkeys(["A2", "A3", "A4", "A5"], "yyyy-mm-dd"))
    result = sheet(xlsx([["d"], [59], [60], [-1], [61]], edit=dates), typed(d="date"))

    assert result.values == [(date(1900, 2, 28),), (date(1900, 3, 1),)]
    assert result.faults == [(3, "conversion"), (4, "conversion")]


def test_a_stray_far_cell_is_refused_before_it_fills_the_memory(sheet):
    content = edited(
        xlsx([["a"], [1]]), b"</sheetData>", b'<row r="1048576"><c r="XFD1048576"><v>1</v></c></row></sheetData>'
    )

    with pytest.raises(DataError, match=r"17,179,869,184 cells.*limits\.sheet_cells"):
        sheet(content)


def test_a_first_row_that_looks_like_a_record_is_not_taken_for_the_header(sheet):
    content = xlsx([[1, "Ann", 5.5], [2, "Bo", 6.5]])

    with pytest.raises(DataError, match=r"row 1 of sheet 'Data' looks like a record.*header=False"):
        sheet(content)
    assert (sheet(content, header=False).report.read, sheet(content, header=True).report.read) == (2, 1)


def test_the_cell_limit_can_be_set(sheet):
    with pytest.raises(DataError, match="has 4 cells"):
        sheet(xlsx([["a", "b"], [1, 2]]), limits={"sheet_cells": 3})


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"a,b\n1,2\n", "file_format='csv'"),
        (b"<html><table>", "HTML or XML"),
        (xlsx([["a"], [1]])[:-200], "damaged or cut off"),
        (edited(xlsx([["a"], [1], [2]]), rb'<row r="3".*', b""), "damaged or cut off"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "damaged or cut off"),
        (xlsx([]), "No visible sheet"),
    ],
    ids=["csv", "html", "cut zip", "cut sheet", "cut xls", "empty"],
)
def test_what_is_no_workbook_gets_a_message(sheet, content, words):
    with pytest.raises(DataError, match=words):
        sheet(content)


def with_serials(serials, code="yyyy-mm-dd hh:mm:ss", **options):
    with xlsxwriter.Workbook(saved := io.BytesIO(), {"in_memory": True} | options) as book:
        data = book.add_worksheet()
        data.write(0, 0, "t")
        data.write_column(1, 0, serials, book.add_format({"num_format": code}))
    return saved.getvalue()


def test_times_keep_their_microseconds(sheet):
    values = [datetime(2024, 1, 1, 1, 2, 3, 123456), datetime(2024, 12, 31, 23, 59, 59, 999600)]
    values += [datetime(1900, 1, 2, 0, 0, 0, 250), time(23, 59, 59, 999900), datetime(2024, 1, 1, 8)]
    values += [timedelta(hours=255, microseconds=120), -timedelta(minutes=1, microseconds=120)]
    content = xlsx([["t"], *([value] for value in values)])

    assert [text for (text,) in sheet(content).values] == [
        *map(str, values[:5]), "255:00:00.000120", "-00:01:00.000120"
    ]  # fmt: skip
    assert sheet(xlsx([["t"], [date(2024, 1, 1)], [values[1]]]), typed(t="date")).faults == [(3, "conversion")]
    assert sheet(with_serials([1.5 + 250 / 86_400e6], date_1904=True)).values == [("1904-01-02 12:00:00.000250",)]


def test_xls_keeps_microseconds(sheet):
    book = xlwt.Workbook()
    data = book.add_sheet("Data")
    data.write(0, 0, "t")
    data.write(1, 0, 45292.5 + 250 / 86_400e6, xlwt.easyxf(num_format_str="yyyy-mm-dd hh:mm"))
    book.save(saved := io.BytesIO())

    assert sheet(saved.getvalue()).values == [("2024-01-01 12:00:00.000250",)]


def test_the_noise_of_arithmetic_is_no_part_of_a_time(sheet):
    hours = list(accumulate([1 / 24] * 4000, initial=45292))  # The last is nearly a millisecond early.
    expected = [(datetime(2024, 1, 1) + timedelta(hours=n),) for n in range(len(hours))]
    assert sheet(with_serials(hours), typed(t="timestamp")).values == expected

    micro = 1 / 86_400e6
    mixed = with_serials([45292 - 7 * micro, 45292 + 3 * micro, 45292 + 400 * micro])
    assert sheet(mixed, typed(t="date")).values == [(date(2024, 1, 1),)] * 2
    assert sheet(with_serials([45292 + 123_004 * micro])).values == [("2024-01-01 00:00:00.123",)]
