"""Loadbay's source operators and their peers, each in a process of its own: source_jobs.py JOB ARGUMENT...

A task finds Airflow already imported, so each job times itself once its imports are done, and writes the seconds
to the file that SECONDS_FILE names.
"""

import os
import shutil
import sys
import time
from pathlib import Path
from types import SimpleNamespace

LOOKUP = "SELECT name AS buyer, country FROM source_orders WHERE order_id = {}"


def execute(operator):
    ids = {"dag_id": "bench", "task_id": operator.task_id, "run_id": "run", "map_index": -1}
    ti = SimpleNamespace(**ids, try_number=1, max_tries=0, xcom_push=lambda *_: None)
    return operator.execute({"ti": ti, "run_id": "run"})


def import_loadbay():
    import loadbay.load.run
    import loadbay.outputs.source
    import loadbay.outputs.stored
    import loadbay.sources.sql.postgres

    return loadbay


def keep(output, path):
    shutil.move(Path(output["uri"], "part-00000.parquet"), path)


def loadbay_parquet(url, path):
    reader = import_loadbay().SqlReaderOperator(task_id="read", conn_id=url, table="source_orders")
    return lambda: keep(execute(reader), path)


def pandas_parquet(url, path):
    import pandas
    import sqlalchemy

    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    return lambda: pandas.read_sql("SELECT * FROM source_orders", engine).to_parquet(path)


def connectorx_parquet(url, path):
    import connectorx
    import pyarrow.parquet as parquet

    return lambda: parquet.write_table(
        connectorx.read_sql(url, "SELECT * FROM source_orders", return_type="arrow"), path
    )


def loadbay_transfer(url):
    loadbay = import_loadbay()
    reader, load = (
        loadbay.SqlReaderOperator(task_id="read", conn_id=url, table="source_orders"),
        loadbay.DataLoadOperator,
    )
    options = {"destination_conn_id": url, "destination_table": "orders", "mode": "append"}
    return lambda: execute(load(task_id="load", records=execute(reader), **options))


def generic_transfer(url):
    import airflow.providers.postgres.hooks.postgres  # noqa: F401
    from airflow.providers.common.sql.operators.generic_transfer import GenericTransfer

    os.environ["AIRFLOW_CONN_DB"] = url.replace("postgresql:", "postgres:")
    options = {"sql": "SELECT * FROM source_orders", "destination_table": "orders"}
    options["insert_args"] = {"executemany": True, "commit_every": 50_000}
    return lambda: execute(GenericTransfer(task_id="copy", source_conn_id="db", destination_conn_id="db", **options))


def dlt_transfer(url, folder):
    import dlt
    from dlt.sources.sql_database import sql_table

    def work():
        secret = url.replace("@", ":unused@")
        rows = sql_table(secret, "source_orders", backend="connectorx").with_name("orders")
        to = dlt.destinations.postgres(secret)
        pipeline = dlt.pipeline("bench", pipelines_dir=folder, destination=to, dataset_name="dlt")
        pipeline.run(rows, table_name="orders", loader_file_format="parquet")

    return work


def loadbay_mongo(port, collection, path):
    import airflow.providers.mongo.hooks.mongo  # noqa: F401

    os.environ["AIRFLOW_CONN_MONGO"] = f"mongo://127.0.0.1:{port}/bench"
    reader = import_loadbay().MongoReaderOperator(task_id="read", conn_id="mongo", collection=collection)
    return lambda: keep(execute(reader), path)


def pandas_mongo(port, collection, path):
    import pandas
    import pymongo

    def work():
        table = pandas.DataFrame(list(pymongo.MongoClient("127.0.0.1", int(port)).bench[collection].find()))
        # Parquet takes neither an ObjectId nor a Decimal128.
        table.assign(_id=table["_id"].map(str), amount=table["amount"].map(lambda n: n.to_decimal())).to_parquet(path)

    return work


def loadbay_lookup(url, keys, path):
    loadbay = import_loadbay()
    records = execute(loadbay.ParquetReaderOperator(task_id="read", path=keys, settle_seconds=0))
    lookup = loadbay.SqlLookupOperator(task_id="look", records=records, conn_id=url, sql=LOOKUP.format(":key"))
    return lambda: keep(execute(lookup), path)


def loop_lookup(url, keys, path):
    import pandas
    import psycopg

    def work():
        table = pandas.read_parquet(keys)
        with psycopg.connect(url) as connection:
            answers = [connection.execute(LOOKUP.format("%s"), [key]).fetchone() for key in table["key"].tolist()]
        table.join(pandas.DataFrame(answers, columns=["buyer", "country"])).to_parquet(path)

    return work


if __name__ == "__main__":
    job = globals()[sys.argv[1]](*sys.argv[2:])
    started = time.perf_counter()
    job()
    Path(os.environ["SECONDS_FILE"]).write_text(str(time.perf_counter() - started))
