"""Load a folder of CSV files into a table. Each run takes only the files that are new."""

from airflow.sdk import DAG, Asset

from loadbay import DataLoadOperator, Rejects

with DAG("first_load", schedule="@hourly", params={"folder": "/data/orders"}):
    DataLoadOperator(
        task_id="load",
        path="{{ params.folder }}/inbox",
        file_pattern="orders*.csv",
        schema=[
            {"name": "order_id", "type": "integer", "required": True},
            {"name": "country", "type": "text(2)"},
            {"name": "zip", "type": "text"},
            {"name": "quantity", "type": "integer", "min": 1},
            {"name": "amount", "type": "decimal(12,2)"},
            {"name": "order_date", "type": "date"},
            {"name": "note", "type": "text"},
        ],
        destination_conn_id="dwh",
        destination_table="orders",
        mode="append",
        rejects=Rejects(path="{{ params.folder }}/rejects"),
        outlets=[Asset("orders")],
    )
