"""Marked values and passwords go through real Airflow and every kind of failure, and show up nowhere."""

import gzip
import json
import re

import pyarrow as pa
import pyarrow.parquet as parquet
import xlsxwriter

from tests.support.loading import reasons_in, write
from tests.support.processes import free_port

MARK, NUMBER, PASSWORD = "mArKeD", "7351902", "pAsSw0rDmArK"
TABLE = "CREATE TABLE t (id integer PRIMARY KEY, v varchar(12) UNIQUE CHECK (v NOT LIKE '%!'), day date)"
CODE = "{{ 7 * 7 }} $(id) <b>'; --"
ROWS = [
    {"id": "1", "v": f"{MARK}1", "day": "2024-01-01"},
    {"id": MARK, "v": "type", "day": "2024-01-01"},
    {"id": "3", "v": MARK * 3, "day": "2024-01-01"},
    {"id": "4", "v": f"{MARK}!", "day": "2024-01-01"},
    {"id": "5", "v": f"{MARK}1", "day": "2024-01-01"},
    {"id": f"{NUMBER}.5", "v": "fraction", "day": f"{NUMBER} {MARK}"},
]
BROKEN = {
    "no header.csv": f"{NUMBER},{MARK},x\n{NUMBER},{MARK},y\n",
    "title.csv": f"{MARK}\n{MARK},{MARK}a,{MARK}b\n{MARK},1,2\n{MARK},1,2\n",
    "quote.csv": f'id,v\n20,"{MARK}\n',
    "encoding.csv": f"id,v\n21,{MARK}é\n".encode("cp1252"),
    "nul.csv": f"id,v\n22,{MARK}\0\n",
    "cut.json": f'[{{"id": 23, "v": "{MARK}',
    "bare.json": f'[{{"id": 24, "v": {MARK}}}]',
    "bare.jsonl": f"{MARK} {NUMBER}\n",
    "entity.xml": f"<t><r><id>25</id><v>&{MARK};</v></r></t>",
    "tag.xml": f"<t><r><id>26</id><v>a <{MARK} b</v></r></t>",
    "cut.csv.gz": gzip.compress(f"id,v\n27,{MARK}\n".encode())[:-6],
    **{f"text.{ending}": f"{MARK},{NUMBER}\n" * 9 for ending in ("xlsx", "parquet", "dbf", "zip", "csv.gz", "csv.pgp")},
}
LINES = {
    "pairs": f"id=30\nv={MARK}30\n\nid={MARK}\n\n{MARK} {NUMBER}\n",
    "fixed": f"31     {MARK}31\n{MARK} x       \n{NUMBER}{MARK * 2}\n",
    "regex": f"32 {MARK}32\n{MARK} x\n{MARK}\n",
}
DAG = """
    import json
    from airflow.sdk import DAG, Asset, task
    from loadbay import CsvReaderOperator, DataLoadOperator, SqlReaderOperator

    def break_a_library(context):
        import polars as pl
        from loadbay.records.convert import Converter
        Converter.__call__ = lambda self, batch: batch.frame["v"].cast(pl.Int64)

    with DAG("private", default_args={"destination_conn_id": "dwh", "settle_seconds": 0}):
        def load(name, path, **options):
            options = {"destination_table": "t", "mode": "append", "rejects": {"path": "HOME/rejects"}} | options
            path = path and f"HOME/{path}"
            # The tasks run in any order, and a shared feed would hold each file to the columns of the one before.
            return DataLoadOperator(task_id=name, feed=name, path=path, outlets=[Asset(name)], **options)

        read = CsvReaderOperator(task_id="read", path="HOME/inbox/a.csv", schema="infer")
        last = [
            load("rejects", "inbox"),
            load("strict", "inbox/a.csv", rejects=None, destination_table="strict"),
            load("broken", "broken"),
            load("records", None, records=read.output, mode="upsert", destination_table="records"),
            load("pairs", "lines/pairs", file_format="keyvalue"),
            load("fixed", "lines/fixed", file_format="fixed", schema="id;7|v;8"),
            load("regex", "lines/regex", file_format={"kind": "regex", "pattern": "(?P<id>[^ ]+) (?P<v>.+)"}),
            load("no_database", "inbox", destination_conn_id="closed_db"),
            load("no_server", "inbox", source_conn_id="closed_sftp"),
            SqlReaderOperator(task_id="query", conn_id="dwh", sql="SELECT v::integer FROM t"),
        ]
        last[0] >> last[-1]
        names = task(lambda: json.load(open("HOME/names.json")), task_id="names")()
        mapped = DataLoadOperator.partial(
            task_id="mapped", destination_table="mapped", mode="append", extra_columns={"file": "{file_name}"}
        ).expand(path=names)
        # It stays broken for this process, so it comes last.
        [*last, mapped] >> load(
            "library", "inbox/a.csv", destination_table="library", pre_execute=break_a_library, trigger_rule="all_done"
        )
"""


def put_each_format(folder):
    write(folder / "a.csv", "id,v,day\n" + "".join(",".join(row.values()) + "\n" for row in ROWS))
    rows = [[{"id": str(10 + n), "v": f"{MARK}{10 + n}", "day": "2024-01-01"}, *ROWS[1:]] for n in range(5)]
    write(folder / "b.json", json.dumps(rows[0]))
    write(folder / "c.jsonl", "\n".join(map(json.dumps, rows[1])))
    records = ("".join(f"<{name}>{value}</{name}>" for name, value in row.items()) for row in rows[2])
    write(folder / "d.xml", "<t><r>" + "</r><r>".join(records) + "</r></t>")
    parquet.write_table(pa.Table.from_pylist(rows[3]), folder / "e.parquet")
    with xlsxwriter.Workbook(folder / "f.xlsx") as book:
        sheet = book.add_worksheet()
        for at, cells in enumerate([ROWS[0], *(row.values() for row in rows[4])]):
            sheet.write_row(at, 0, cells)


def test_no_value_and_no_password_is_shown_or_stored(airflow, postgres_bay):
    bay = postgres_bay
    bay.db.sql(";".join(TABLE.replace(" t ", f" {name} ") for name in ("t", "strict", "records", "library")))
    put_each_format(bay.inbox)
    for folder, files in (("broken", BROKEN), ("lines", LINES)):
        for name, content in files.items():
            write(bay.folder / folder / name, content)
    write(bay.folder / "names.json", json.dumps([str(write(bay.folder / f"{CODE}.csv", f"n,v\n1,{MARK}{CODE}\n"))]))
    airflow.connect("dwh", re.sub(r"^\w+://([^:@]+)[^@]*@", rf"postgres://\1:{PASSWORD}@", bay.db.url))
    for conn_id, scheme in (("closed_db", "postgres"), ("closed_sftp", "sftp")):
        airflow.connect(conn_id, f"{scheme}://me:{PASSWORD}@127.0.0.1:{free_port()}")
    airflow.add(DAG.replace("HOME", str(bay.folder)))

    run = airflow.test("private")

    succeeded = {task for task, state in run.states.items() if state == "success"}
    assert succeeded == {"rejects", "read", "records", "names", ("mapped", 0), *LINES}, run.log
    assert [run.xcom[task]["rejected"] for task in LINES] == [2, 2, 2]
    assert (run.xcom["rejects"]["loaded"], run.xcom["rejects"]["rejected"]) == (6, 30)
    assert bay.rows(table="mapped") == [(1, MARK + CODE, f"{CODE}.csv")]
    assert run.xcom["mapped", 0]["files"][0]["name"] == f"{CODE}.csv"
    ledger = bay.rows(table="loadbay_ledger")
    failed = bay.db.sql("SELECT path FROM loadbay_ledger WHERE feed = 'broken' AND status = 'failed'")
    assert {name for (name,) in failed} == set(BROKEN)
    assert "InvalidOperationError" in run.log
    assert any(MARK in reason["value"] for reason in reasons_in(bay.rejects))

    tables = airflow.sql("SELECT name FROM sqlite_master WHERE type = 'table'")
    stored = [str(row) for (table,) in tables for row in airflow.sql(f'SELECT * FROM "{table}"')]
    logs = [line for path in airflow.home.rglob("*.log") for line in path.read_text().splitlines()]
    shown = [*run.log.splitlines(), *logs, *stored, *map(str, ledger)]
    assert [line for line in shown if re.search(rf"{MARK}|\b{NUMBER}\b|{PASSWORD}", line, re.IGNORECASE)] == []
