"""Write random orders to a flat file, and their totals, worked out in pandas, to another."""

from airflow.sdk import DAG, task

from loadbay import FlatFileOutputOperator, RandomDataOperator, to_pandas


@task.loadbay_source(schema=["country", {"name": "total", "source": "amount", "type": "decimal(14,2)"}])
def totals(records):
    return to_pandas(records).groupby("country")[["amount"]].sum()


with DAG("script_to_file", params={"folder": "/data/out"}):
    orders = RandomDataOperator(
        task_id="orders",
        count=1000,
        seed=7,
        schema=[
            {"name": "order_id", "type": "integer"},
            {"name": "country", "type": "text(2)", "allowed": ["DE", "NA", "NO"]},
            {"name": "sku", "type": "text", "pattern": "[A-Z]{2}-[0-9]{4}"},
            {"name": "amount", "type": "decimal(8,2)", "min": 1, "max": 500},
            {"name": "order_date", "type": "date"},
        ],
        sequences=["order_id"],
        ranges={"date": {"min": "2026-01-01", "max": "2026-12-31"}},
    )
    FlatFileOutputOperator(task_id="write_orders", records=orders.output, path="{{ params.folder }}/orders.csv")
    FlatFileOutputOperator(task_id="write_totals", records=totals(orders.output), path="{{ params.folder }}/totals.csv")
