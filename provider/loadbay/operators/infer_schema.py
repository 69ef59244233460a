"""Infers a schema from files."""

from typing import Any

from airflow.sdk import Context

from loadbay.operators.file_readers import ready_files
from loadbay.operators.reader import ReaderOperator
from loadbay.options.input import Input


class InferSchemaOperator(ReaderOperator):
    """Read files to their end, and push under `schema` the fields whose types lose none of their values."""

    models = (Input,)
    without = ("rejects", "extra_columns")

    def work(self, context: Context) -> dict[str, Any]:
        from loadbay.outputs.reader import dump_schema

        with self.reader(self.build(Input), context) as reader:
            reader.infer(reader.documents(ready_files(reader)), wide=True)
            return {"schema": dump_schema(reader.schemas)}
