"""The examples that load XML orders and a dataflow, in one real run each."""

import json
import os

ORDERS = """<?xml version="1.0" encoding="UTF-8"?>
<orders xmlns="urn:example:orders" shop="Ayr">
  <order id="1"><customer><name>Ada &amp; Co</name></customer><placed>2025-03-14</placed>
    <lines>
      <line sku="0071"><quantity>2</quantity><price currency="EUR">10.50</price></line>
      <line sku="0072"><quantity>1</quantity><price currency="EUR">0.99</price></line>
    </lines>
  </order>
  <order id="2"><customer><name>Bo</name></customer><placed>2025-03-15</placed>
    <lines>
      <line sku="0071"><quantity>5</quantity><price currency="EUR">10.50</price></line>
      <line sku="0073"><quantity>1</quantity><price currency="EUR">3.999</price></line>
    </lines>
  </order>
</orders>
"""


def test_orders_are_loaded_or_rejected_with_their_lines(airflow, sqlite_bay):
    bay = sqlite_bay
    os.utime(bay.put("orders_1.xml", ORDERS), (0, 0))
    airflow.connect("dwh", {"conn_type": "sqlite", "host": str(bay.db.path)})
    airflow.add("xml_orders.py")

    run = airflow.test("xml_orders", "--conf", json.dumps({"folder": str(bay.inbox)}))

    assert run.succeeded, run.log
    assert [run.xcom["load"][count] for count in ("read", "loaded", "rejected")] == [6, 3, 3]
    assert bay.rows(table="shop_orders") == [(1, "Ada & Co", "2025-03-14", "Ayr")]
    assert bay.rows(table="shop_order_lines") == [(1, "0071", 2, "10.50", "EUR"), (1, "0072", 1, "0.99", "EUR")]


def test_a_dataflow_goes_to_sql(airflow, registry, sqlite_bay):
    airflow.connect("registry", registry.connection)
    airflow.connect("dwh", {"conn_type": "sqlite", "host": str(sqlite_bay.db.path)})
    airflow.add("dataflow_to_sql.py")

    run = airflow.test("dataflow_to_sql")

    assert run.succeeded, run.log
    assert sqlite_bay.rows("currency, month, rate", "rates") == [
        ("CHF", "2024-01", "0.9370"),
        ("USD", "2024-01", "1.0905"),
        ("USD", "2024-02", None),
    ]
