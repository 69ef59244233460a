"""Load NACHA payment files: entries with their addenda, and only if the file's own totals hold."""

from airflow.sdk import DAG

from loadbay import ControlTotal, DataLoadOperator, Fixed, RecordType, Rejects

NACHA = Fixed(
    record_length=94,
    padding="9",
    header_record=RecordType(
        code="1", fields=[{"name": "created", "type": "date", "format": "%y%m%d", "start": 24, "length": 6}]
    ),
    footer_record=RecordType(code="9"),
    record_types={
        "batch": RecordType(
            code="5",
            fields=[{"name": "company", "start": 5, "length": 16}, {"name": "number", "start": 88, "length": 7}],
        ),
        "entries": RecordType(code="6", parent="batch"),
        "addenda": RecordType(code="7", parent="entries"),
        "batch_control": RecordType(code="8"),
    },
    control_totals=[
        ControlTotal(start=2, length=6, of="batch"),
        ControlTotal(start=14, length=8, of=["entries", "addenda"]),
        ControlTotal(start=22, length=10, of="entries", sum="bank", digits=10),
        ControlTotal(start=32, length=12, of="entries", sum="amount", where={"code": ".[5-9]"}),  # Debits.
        ControlTotal(start=44, length=12, of="entries", sum="amount", where={"code": ".[0-4]"}),  # Credits.
    ],
)

SCHEMA = {
    "entries": [
        {"name": "trace", "type": "text", "start": 80, "length": 15},
        {"name": "batch", "type": "integer", "source": "../number"},
        {"name": "company", "type": "text", "source": "../company"},
        {"name": "code", "type": "text", "start": 2, "length": 2},
        {"name": "bank", "type": "text", "length": 8},
        {"name": "account", "type": "text", "start": 13, "length": 17, "required": True},
        {"name": "amount", "type": "decimal(10,2)", "length": 10, "implied_decimals": 2},
        {"name": "receiver", "type": "text", "start": 55, "length": 22},
    ],
    "addenda": [
        {"name": "trace", "type": "text", "source": "../trace"},
        {"name": "information", "type": "text", "start": 4, "length": 80},
    ],
}

with DAG("bank_file", params={"folder": "/data/bank"}):
    DataLoadOperator(
        task_id="load",
        path="{{ params.folder }}",
        file_pattern="*.ach",
        trigger_file="{stem}.ok",
        file_format=NACHA,
        schema=SCHEMA,
        extra_columns={"created": "{created}"},
        destination_conn_id="dwh",
        destination_table={"entries": "ach_entries", "addenda": "ach_addenda"},
        mode="append",
        rejects=Rejects(path="{{ params.folder }}/rejects"),
    )
