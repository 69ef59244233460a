"""Writes a reader's output as fixed-width or delimited files."""

from typing import Any

from airflow.sdk import Context, conf

from loadbay.hooks.connections import AirflowConnections
from loadbay.operators.base import LoadbayOperator
from loadbay.options.flat_file import FlatFileOutput


class FlatFileOutputOperator(LoadbayOperator):
    """Write records as flat files to any location. Pushes `rows`, `file_count`, `files` and `layout_uri`."""

    models = (FlatFileOutput,)

    def __init__(self, **kwargs: Any) -> None:
        kwargs.setdefault("multiple_outputs", True)
        super().__init__(**kwargs)

    def work(self, context: Context) -> dict[str, Any]:
        from loadbay.outputs.flat import write_flat_files

        options, receipts = self.build(FlatFileOutput), f"{conf.get('loadbay', 'work_dir').rstrip('/')}/_appends"
        with self.watching(context) as progress:
            result = write_flat_files(options, AirflowConnections(), progress, receipts)
        if result["already_appended"]:
            self.log.info("These records were appended to the file before, so it was left as it is.")
        else:
            self.log.info("Wrote %s records to %s file(s).", f"{result['rows']:,}", result["file_count"])
        return result
