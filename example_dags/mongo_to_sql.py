"""Keep a table in step with the paid orders in MongoDB."""

from airflow.sdk import DAG

from loadbay import DataLoadOperator, MongoReaderOperator

with DAG("mongo_to_sql", params={"status": "paid"}):
    read = MongoReaderOperator(
        task_id="read",
        conn_id="mongo",
        collection="orders",
        query={"status": "#(status)#"},
        parameters={"status": "{{ params.status }}"},
        schema=[
            {"name": "id", "source": "_id", "type": "text(24)"},
            {"name": "total", "type": "decimal(12,2)", "required": True},
            {"name": "placed_at", "type": "timestamptz"},
            {"name": "city", "source": "address.city", "type": "text"},
            {"name": "tags", "type": "list", "fields": [{"name": "item", "type": "text"}]},
        ],
    )
    DataLoadOperator(
        task_id="load",
        records=read.output,
        destination_conn_id="dwh",
        destination_table="paid_orders",
        mode="upsert",
        conflict_fields=["id"],
    )
