"""Reads a dataflow from Fusion Registry, or another SDMX REST service."""

from contextlib import closing
from typing import Any

from airflow.sdk import Context

from loadbay.hooks.connections import AirflowConnections
from loadbay.operators.source import FILES_ONLY, SOURCE_MODELS, SourceOperator
from loadbay.options.errors import OptionError
from loadbay.options.fusion_registry import DataflowQuery
from loadbay.options.input import Input


class FusionRegistryReaderOperator(SourceOperator):
    """Read a row for each observation of a dataflow. It also pushes the dataflow's `structure`."""

    models, without = (*SOURCE_MODELS, DataflowQuery), tuple(name for name in FILES_ONLY if name != "null_values")

    def work(self, context: Context) -> dict[str, Any]:
        from loadbay.files.web import Web
        from loadbay.sources.fusion_registry import Registry

        query = self.build(DataflowQuery)
        with closing(AirflowConnections().location(query.conn_id)) as web:
            if not isinstance(web, Web):
                raise OptionError(f"The connection {query.conn_id!r} must be of type http.")
            with self.reader(self.build(Input), context) as reader:
                registry = Registry(web, query, reader.intake.folder)
                structure = registry.structure()
                self.log.info("%s has the columns %s.", structure.dataflow, ", ".join(structure.columns))
                output = self.store_source(reader, registry.source(structure), context)
        return output | {"structure": structure.describe()}
