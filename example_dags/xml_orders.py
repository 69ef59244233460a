"""Load orders and their lines from XML. An order and its lines are loaded or rejected together."""

from airflow.sdk import DAG

from loadbay import DataLoadOperator, Rejects, Xml

SCHEMA = {
    "orders": [
        {"name": "id", "source": "@id", "type": "integer", "required": True},
        {"name": "customer", "source": "customer/name", "type": "text"},
        {"name": "placed", "type": "date"},
        {"name": "shop", "source": "../@shop", "type": "text"},
    ],
    "lines": [
        {"name": "order_id", "source": "../../@id", "type": "integer"},
        {"name": "sku", "source": "@sku", "type": "text", "required": True},
        {"name": "quantity", "type": "integer", "min": 1},
        {"name": "price", "type": "decimal(12,2)"},
        {"name": "currency", "source": "price/@currency", "type": "text(3)"},
    ],
}

with DAG("xml_orders", params={"folder": "/data/orders"}):
    DataLoadOperator(
        task_id="load",
        path="{{ params.folder }}",
        file_pattern="orders_*.xml",
        file_format=Xml(tables={"orders": "/orders/order", "lines": "/orders/order/lines/line"}),
        schema=SCHEMA,
        destination_conn_id="dwh",
        destination_table={"orders": "shop_orders", "lines": "shop_order_lines"},
        mode="append",
        rejects=Rejects(path="{{ params.folder }}/rejects"),
    )
