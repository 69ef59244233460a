"""Files as rows."""

from typing import Any

from airflow.sdk import Context

from loadbay.operators.file_readers import ready_files
from loadbay.operators.source import FILES_ONLY, SOURCE_MODELS, SourceOperator
from loadbay.options.input import Input, Pick
from loadbay.options.read_files import ReadFiles


class ReadFilesOperator(SourceOperator):
    """Give a row for each file: its names, size, times, MD5 and, if asked, its content."""

    models = (*SOURCE_MODELS, ReadFiles)
    without = tuple(
        name for name in FILES_ONLY if name.startswith("checksum") or name not in (*Pick.model_fields, "on_no_files")
    )

    def work(self, context: Context) -> dict[str, Any]:
        from loadbay.read.file_rows import FileRows

        with self.reader(self.build(Input), context) as reader:
            rows = FileRows(reader.intake, reader.pick(), self.build(ReadFiles))
            ready_files(reader, rows.listing)
            return self.store_source(reader, rows.source, context)
