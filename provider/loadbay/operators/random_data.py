"""Makes random records."""

from typing import Any

from airflow.sdk import Context

from loadbay.operators.source import FILES_ONLY, SOURCE_MODELS, SourceOperator
from loadbay.options.errors import OptionError
from loadbay.options.input import Input
from loadbay.options.sources import RandomData


class RandomDataOperator(SourceOperator):
    """Make `count` seeded records that meet every type and constraint of `schema`."""

    models, without = (*SOURCE_MODELS, RandomData), (*FILES_ONLY, "on_error", "rejects", "limit")

    def work(self, context: Context) -> dict[str, Any]:
        from loadbay.sources.random_data import random_source

        with self.reader(self.build(Input), context) as reader:
            if "" not in reader.schemas:
                raise OptionError("schema must be one list of fields, or a layout file.")
            return self.store_source(reader, random_source(self.build(RandomData), reader.schemas[""]), context)
