"""Typed reads inside this process."""

from contextlib import closing
from pathlib import Path
from typing import Any

from loadbay.hooks.connections import AirflowConnections
from loadbay.options.input import Input
from loadbay.outputs.export import export
from loadbay.outputs.reader import Reader
from loadbay.outputs.stored import store
from loadbay.read.intake import Intake
from loadbay.read.progress import Progress


def read_to(output: Path, path: Path, file_format: Any, schema: Any) -> None:
    """To a Parquet file as `loadbay read` does, or to a folder as a reader operator does."""
    options = Input.parse({"path": str(path), "file_format": file_format, "schema": schema, "settle_seconds": 0})
    with closing(Intake(options, AirflowConnections(), Progress())) as intake:
        reader = Reader(intake)
        documents = reader.documents(reader.pick())
        if output.suffix:
            export((batch for document in documents for batch in reader.batches(document)), output)
        else:
            store(reader, documents, str(output))
