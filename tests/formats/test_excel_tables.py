"""Where tables lie in a workbook."""

import io
from datetime import date

import pytest
import xlsxwriter

from loadbay import DataError, Excel, OptionError
from tests.support.loading import counts, read, write
from tests.support.workbooks import xlsx

ORDERS = [["id", "amount"], [1, 5], [2, 6]]
ROWS = [{"id": "1", "amount": "5"}, {"id": "2", "amount": "6"}]
RETURNS = [["id", "reason"], [2, "late"]]


@pytest.fixture
def book(tmp_path):
    def run(content, schema=None, **file_format):
        return read(write(tmp_path / "t.xlsx", content), tmp_path, {"kind": "excel"} | file_format, schema=schema)

    return run


def cells(letters, rows):
    return [tuple(f"{letter}{row}" if is_used(letter, row) else None for letter in letters) for row in rows]


def is_used(letter, row):
    return (letter in "BCDEFG" and 2 <= row <= 10) or (letter in "CDEFGHI" and 14 <= row <= 17)


def numbered(count):
    return [f"column_{number}" for number in range(1, count + 1)]


BOTH = [*range(2, 11), *range(14, 18)]


@pytest.mark.parametrize(
    ("options", "names", "letters", "rows"),
    [
        ({"header": False}, numbered(9), "ABCDEFGHI", BOTH),
        ({"range": "B2", "header": False}, numbered(8), "BCDEFGHI", BOTH),
        ({"range": "B2:G10", "header": False}, numbered(6), "BCDEFG", range(2, 11)),
        ({"range": "B2:G10", "header_row": 3}, cells("BCDEFG", [3])[0], "BCDEFG", range(4, 11)),
        ({"range": "A1:I17", "header_row": 14}, [*numbered(2), *cells("CDEFGHI", [14])[0]], "ABCDEFGHI", range(15, 18)),
        ({"range": "b2:g10", "header_row": 2}, cells("BCDEFG", [2])[0], "BCDEFG", range(3, 11)),
        ({"range": "C14:I17", "header_row": 14}, cells("CDEFGHI", [14])[0], "CDEFGHI", range(15, 18)),
    ],
)
def test_range_and_header_row_on_a_sheet_with_two_tables(book, options, names, letters, rows):
    result = book(xlsx(cells("ABCDEFGHI", range(1, 18))), **options)

    assert (list(result.rows[0]), result.values) == (list(names), cells(letters, rows))


def test_a_table_that_outgrew_its_range_gets_a_message(book):
    with pytest.raises(DataError, match="range A1:B2 ends before row 3 of sheet 'Data'"):
        book(xlsx(ORDERS), range="A1:B2")
    assert book(xlsx(ORDERS), range="A1:B2", allow_rows_below=True).rows == ROWS[:1]
    assert book(xlsx(ORDERS), range="A1:B").rows == ROWS


def test_title_rows_are_passed_by_known_names_or_else_named(book):
    content = xlsx([["Orders"], [], *([None, *row] for row in ORDERS)])

    assert book(content, ["ID", "amount"]).values == [("1", "5"), ("2", "6")]
    assert book(content, skip_rows=1).rows == book(content, header_row=3).rows == ROWS
    with pytest.raises(DataError, match="set header_row=3") as raised:
        book(content)
    assert raised.value.suggestion == {"header_row": 3}


def test_blank_rows_footers_and_repeated_headers(book):
    content = xlsx([*ORDERS[:2], [], [" "], ORDERS[0], ORDERS[2], [], ["Total", 11]])
    result = book(content, skip_footer=1)

    assert (result.rows, result.report.filtered, result.report.adjusted) == (ROWS, 1, {"empty_line": 2})
    stopped = book(content, stop_at_blank_row=True)
    assert (stopped.rows, stopped.report.notes) == (ROWS[:1], ["3 row(s) from row 5 of sheet 'Data' on were left out"])


def test_without_a_header_the_schema_is_in_column_order(book):
    assert book(xlsx([[None, 5, 9]]), ["id", "amount"], header=False).rows == [{"id": None, "amount": "5"}]


def test_a_sheet_is_chosen_by_name_position_or_known_names(book):
    content = xlsx(Notes=[["Read me"]], Orders=ORDERS)

    assert book(content, sheet="orders").rows == book(content, sheet=2).rows == ROWS
    found = book(content, ["id", "amount"])
    assert (found.rows, found.report.notes) == (ROWS, ["sheets left out: 'Notes'"])
    with pytest.raises(DataError, match=r"no sheet 'Sales'\. It has 'Notes', 'Orders'"):
        book(content, sheet="Sales")


@pytest.mark.parametrize("schema", [None, ["id", "amount"]])
def test_one_of_two_like_sheets_is_never_guessed(book, schema):
    with pytest.raises(DataError, match="any of the sheets 'Jan', 'Feb'"):
        book(xlsx(Jan=ORDERS, Feb=ORDERS), schema)


def test_hidden_and_empty_sheets_are_passed_over(book):
    def hide(workbook):
        workbook["Old"].sheet_state = "hidden"

    assert book(xlsx(Empty=[], Old=RETURNS, New=ORDERS, edit=hide)).rows == ROWS


def test_named_tables_and_ranges(book):
    with xlsxwriter.Workbook(saved := io.BytesIO()) as workbook:
        workbook.add_worksheet("Cover").write("A1", "Report")
        sheet, columns = workbook.add_worksheet("Q1 sales"), [{"header": "id"}, {"header": "amount"}]
        totalled = [columns[0] | {"total_string": "Total"}, columns[1] | {"total_function": "sum"}]
        sheet.add_table("B3:C6", {"name": "Orders", "data": ORDERS[1:], "columns": totalled, "total_row": True})
        sheet.add_table("E3:F4", {"name": "Bare", "data": ORDERS[1:], "columns": columns, "header_row": False})
        workbook.define_name("Chosen", "='Q1 sales'!$B$3:$C$5")

    for options in ({"table": "orders"}, {"table": "Bare"}, {"table": "Chosen", "allow_rows_below": True}):
        assert book(saved.getvalue(), **options).rows == ROWS
    with pytest.raises(DataError, match="It has 'Chosen', 'Orders', 'Bare'"):
        book(saved.getvalue(), table="Sales")


@pytest.mark.parametrize(
    "rows",
    [
        [["Orders"], *ORDERS[:2], [], ORDERS[2], [], ["Returns"], [], *RETURNS],
        [*RETURNS, *ORDERS],
        [[*left, None, *right] for left, right in zip(ORDERS, [*RETURNS, []], strict=True)],
    ],
    ids=["with titles", "touching", "side by side"],
)
def test_several_tables_are_found_by_their_headers(book, rows):
    tables = {"orders": {"header_has": ["id", "amount"]}, "returns": {"header_has": ["id", "reason"]}}

    assert book(xlsx(rows), tables=tables).tables == {"orders": ROWS, "returns": [{"id": "2", "reason": "late"}]}


def test_a_header_that_is_not_there_gets_a_message(book):
    with pytest.raises(DataError, match="No row of a visible sheet holds 'id', 'price'"):
        book(xlsx(ORDERS), header_has=["id", "price"])


def test_sheets_load_into_tables_of_their_names_with_a_cell(sqlite_bay):
    sqlite_bay.put("t.xlsx", xlsx(Orders=ORDERS, Returns=RETURNS, Cover=[["Day", date(2024, 1, 31)]]))
    result = sqlite_bay.load(
        file_format=Excel(cells={"day": "Cover!B1"}),
        destination_table={"orders": "o", "returns": "r"},
        extra_columns={"day": "{day}"},
    )

    assert counts(result) == (3, 3, 0)
    assert result.files[0].values == {"day": "2024-01-31"}
    assert sqlite_bay.rows(table="r") == [(2, "late", "2024-01-31")]


def test_a_single_cell_with_an_error_fails_the_file(book):
    with pytest.raises(DataError, match="cell D1 of sheet 'Data': the cell shows an error"):
        book(xlsx([["id", "amount", None, "#REF!"], [1, 5]]), range="A1:B", cells={"rate": "D1"})


def test_merged_cells_in_records_and_headers(book):
    def merge(workbook):
        for area in ("A1:A2", "B1:C1", "A3:A4"):
            workbook["Data"].merge_cells(area)

    content = xlsx([["region", "sales"], [None, "Q1", "Q2"], ["north", 1, 2], [None, 3, 4]], edit=merge)
    options = {"header_rows": 2, "header_join": " "}

    assert book(content, **options).rows[1] == {"region": "north", "sales Q1": "3", "sales Q2": "4"}
    assert book(content, merged_cells="first", **options).values[1] == (None, "3", "4")


def test_a_repeated_name_gets_a_message_unless_it_is_left_out(book):
    content = xlsx([["id", "x", "x"], [1, 2, 3]])

    assert book(content, ["id"]).values == [("1",)]
    with pytest.raises(DataError, match="Columns B and C of the header in row 1"):
        book(content)


@pytest.mark.parametrize(
    "options",
    [
        {"range": "G10:B2"},
        {"range": "B"},
        {"cells": {"a": "B"}},
        {"table": "t", "range": "A1"},
        {"tables": {"a": {"x": 1}}},
    ],
)
def test_wrong_options(options):
    with pytest.raises(OptionError):
        Excel(**options)


def test_blank_rows_follow_their_policy(tmp_path):
    path = write(tmp_path / "t.xlsx", xlsx([["n"], [1], [], [2]]))

    assert read(path, tmp_path, on_error={"empty_line": "null"}).values == [("1",), (None,), ("2",)]
    assert read(path, tmp_path, on_error={"empty_line": "reject"}).faults == [(3, "empty_line")]


def test_a_total_is_not_loaded_as_a_record(book):
    result = book(xlsx([*ORDERS, ["Total", 11]]))

    assert (result.rows, result.faults) == (ROWS, [(4, "malformed")])
    assert len(book(xlsx([*ORDERS, ["Total", 11]]), skip_footer=0).rows) == 3
    assert len(book(xlsx([*ORDERS, ["Total", 12]])).rows) == 3


def test_a_sheet_of_notes_after_the_table_needs_no_option(book):
    assert book(xlsx(Orders=ORDERS, Notes=[["Read me"], ["Amounts are in euros."]])).rows == ROWS


def test_labelled_values_above_a_table_are_not_its_header(book):
    with pytest.raises(DataError, match="set header_row=4"):
        book(xlsx([["From", "Acme"], ["Day", "Monday"], [], ["id", "amount", "note"], [1, 5, "a"]]))


def test_columns_behind_a_gap_are_named_when_left_out(book):
    result = book(xlsx([["id", "amount", None, "note"], [1, 5, None, "a"]]), header_has=["id", "amount"])

    assert result.rows == ROWS[:1]
    assert result.report.notes == ["columns left out beside the header in row 1 of sheet 'Data': D"]
