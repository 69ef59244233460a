"""Keep a table of monthly exchange rates in step with a dataflow in Fusion Registry."""

from airflow.sdk import DAG

from loadbay import DataLoadOperator, FusionRegistryReaderOperator

with DAG("dataflow_to_sql", params={"since": "2024-01"}):
    read = FusionRegistryReaderOperator(
        task_id="read",
        conn_id="registry",
        dataflow="BANK,RATES",
        filters={"FREQ": "M", "CURRENCY": ["CHF", "USD"]},
        start_period="{{ params.since }}",
        null_values=["NaN"],
        schema=[
            {"name": "currency", "type": "text(3)"},
            {"name": "month", "source": "TIME_PERIOD", "type": "text"},
            {"name": "rate", "source": "OBS_VALUE", "type": "decimal(12,4)"},
            {"name": "status", "source": "OBS_STATUS", "type": "text"},
        ],
    )
    DataLoadOperator(
        task_id="load",
        records=read.output,
        destination_conn_id="dwh",
        destination_table="rates",
        mode="upsert",
        conflict_fields=["currency", "month"],
    )
