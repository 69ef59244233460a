"""The example that loads a workbook, in a real run."""

import json
from datetime import date

from tests.support.workbooks import xlsx

REPORT = [
    ["Report date", date(2025, 3, 14)],
    [],
    ["Sales"],
    ["Store", "Revenue"],
    [420, 1250.5],
    [77, "#DIV/0!"],
    ["Total", "=SUM(B5:B6)"],
    [],
    ["Returns"],
    ["Store", "Day", "Reason"],
    [420, date(2025, 3, 12), "Too small"],
]


def with_store_codes(book):
    for cell in book["Report"]["A"]:
        cell.number_format = "00000"


def test_the_example_loads_two_tables_with_the_report_date(airflow, sqlite_bay):
    bay = sqlite_bay
    bay.put("sales_march.xlsx", xlsx(Report=REPORT, edit=with_store_codes))
    airflow.connect("dwh", {"conn_type": "sqlite", "host": str(bay.db.path)})
    airflow.add("workbook.py")

    run = airflow.test("workbook", "--conf", json.dumps({"folder": str(bay.inbox)}))

    assert run.states == {"load": "success"}, run.log
    result = run.xcom["load"]
    assert (result["loaded"], result["rejected"], result["files"][0]["values"]) == (2, 1, {"report_date": "2025-03-14"})
    assert bay.rows(table="store_sales") == [("00420", "1250.50", "2025-03-14")]
    assert bay.rows(table="store_returns") == [("00420", "2025-03-12", "Too small", "2025-03-14")]
