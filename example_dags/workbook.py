"""Load a report workbook: two tables from one sheet in one transaction, each row with the report's date."""

from airflow.sdk import DAG

from loadbay import DataLoadOperator, Excel, Rejects

with DAG("workbook", params={"folder": "/data/reports"}):
    DataLoadOperator(
        task_id="load",
        path="{{ params.folder }}",
        file_pattern="sales_*.xlsx",
        file_format=Excel(
            sheet="Report",
            cells={"report_date": "B1"},
            tables={
                "sales": {"header_has": ["Store", "Revenue"], "skip_footer": 1},  # Its last row is the total.
                "returns": {"header_has": ["Store", "Reason"]},
            },
        ),
        schema={
            "sales": [{"name": "store", "type": "text"}, {"name": "revenue", "type": "decimal(12,2)"}],
            "returns": [
                {"name": "store", "type": "text"},
                {"name": "returned_on", "type": "date", "source": "Day"},
                {"name": "reason", "type": "text"},
            ],
        },
        extra_columns={"report_date": "{report_date}"},
        destination_conn_id="dwh",
        destination_table={"sales": "store_sales", "returns": "store_returns"},
        mode="append",
        rejects=Rejects(path="{{ params.folder }}/rejects"),
    )
