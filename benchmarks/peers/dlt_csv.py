"""dlt's fastest set-up for CSV to PostgreSQL: dlt_csv.py FILE URL append|merge WORK_DIR"""

import sys
from pathlib import Path

import dlt
from dlt.sources.filesystem import filesystem, read_csv_duckdb

path, url, disposition, work_dir = Path(sys.argv[1]), *sys.argv[2:]
rows = filesystem(str(path.parent), file_glob=path.name) | read_csv_duckdb(use_pyarrow=True, chunk_size=200_000)
pipeline = dlt.pipeline("bench", pipelines_dir=work_dir, destination=dlt.destinations.postgres(url), dataset_name="dlt")
key = "order_id" if disposition == "merge" else None
pipeline.run(rows, table_name="orders", write_disposition=disposition, primary_key=key, loader_file_format="parquet")
