"""SFTPHook with one login, and pandas with a transaction for each file: sftp_pandas.py CONN_ID FOLDER DATABASE_URL"""

import io
import sys

import pandas as pd
import sqlalchemy
from airflow.providers.sftp.hooks.sftp import SFTPHook

conn_id, folder, url = sys.argv[1:]
hook, engine = SFTPHook(conn_id), sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
with hook.get_managed_conn():
    for name in hook.list_directory(folder):
        hook.retrieve_file(f"{folder}/{name}", content := io.BytesIO())
        content.seek(0)
        options = {"dtype": {"zip": str}, "keep_default_na": False, "na_values": [""]}
        frame = pd.read_csv(content, parse_dates=["order_date", "updated_at"], **options)
        frame.to_sql("orders", engine, if_exists="append", index=False)
