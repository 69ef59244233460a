"""pandas, told to keep text as it is: pandas_sqlite.py FILE DATABASE"""

import sqlite3
import sys

import pandas as pd

frame = pd.read_csv(sys.argv[1], dtype={"zip": str}, keep_default_na=False, na_values=[""])
with sqlite3.connect(sys.argv[2]) as connection:
    frame.to_sql("orders", connection, if_exists="append", index=False)
