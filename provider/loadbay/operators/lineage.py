"""A load in OpenLineage's terms. Only the OpenLineage provider's listener imports this."""

from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from airflow.providers.openlineage.extractors import OperatorLineage
from openlineage.client.event_v2 import InputDataset, OutputDataset
from openlineage.client.facet_v2 import input_statistics_input_dataset as input_statistics
from openlineage.client.facet_v2 import output_statistics_output_dataset as output_statistics
from openlineage.client.facet_v2 import schema_dataset
from sqlalchemy import make_url

from loadbay.hooks.lookup import get_connection
from loadbay.options.feed import Feed

if TYPE_CHECKING:
    from loadbay.load.result import Result
    from loadbay.read.report import FileReport

_PORTS = {"postgres": 5432, "mysql": 3306}
_SCHEMES = {"postgresql": "postgres", "mariadb": "mysql"}


def lineage(feed: Feed, result: "Result") -> OperatorLineage:  # type: ignore[type-arg]
    loads = [] if result.dry_run else result.having("loaded", "loaded_earlier")
    if not loads:
        return OperatorLineage()
    namespace, database = _database(feed.destination_conn_id or "")
    # The result has each table under the name that the database gave it.
    names = result.table.split(",") if len(feed.tables) > 1 else [result.table]
    outputs = []
    for key, name in zip(feed.tables, names, strict=False):
        qualified = name if not database or (namespace.startswith("mysql") and "." in name) else f"{database}.{name}"
        outputs.append(_output(namespace, qualified, loads, key if len(names) > 1 else None))
    return OperatorLineage(_inputs(loads), outputs)


def _inputs(loads: list["FileReport"]) -> list[InputDataset]:
    """An archive's members are one input."""
    rows: dict[str, int] = {}
    for file in loads:
        rows[file.uri] = rows.get(file.uri, 0) + file.read
    inputs = []
    for uri, count in rows.items():
        scheme, separator, rest = uri.partition("://")
        host, _, path = rest.partition("/")
        if separator:
            namespace = f"{scheme}://{host.rpartition('@')[2]}" if host else scheme
            facet = input_statistics.InputStatisticsInputDatasetFacet(rowCount=count)
            name = path if scheme in ("s3", "gs", "abfs", "abfss") else f"/{path}"
            inputs.append(InputDataset(namespace, name, inputFacets={"inputStatistics": facet}))
    return inputs


def _output(namespace: str, name: str, loads: list["FileReport"], key: str | None) -> OutputDataset:
    """`key` picks one of a file's several tables. Their rows are counted together, so none gets a count."""
    types = {c["name"]: c["type"] for file in loads for c in file.schema if key in (None, c.get("table", ""))}
    fields = [schema_dataset.SchemaDatasetFacetFields(column, type_) for column, type_ in types.items()]
    count = output_statistics.OutputStatisticsOutputDatasetFacet(
        rowCount=sum(file.loaded for file in loads), fileCount=len(loads)
    )
    return OutputDataset(
        namespace,
        name,
        facets={"schema": schema_dataset.SchemaDatasetFacet(fields)},
        outputFacets={"outputStatistics": count} if key is None else {},
    )


def _database(conn_id: str) -> tuple[str, str | None]:
    """The namespace, and the database's name where it has one."""
    if "://" in conn_id:
        url = make_url(conn_id)
        scheme, host, port, database = url.get_backend_name(), url.host, url.port, url.database
    else:
        connection = get_connection(conn_id)
        scheme, host, port, database = connection.conn_type or "", connection.host, connection.port, connection.schema
    scheme = _SCHEMES.get(scheme, scheme)
    if scheme in ("sqlite", "duckdb"):
        return f"{scheme}://{urlsplit(host).path if host else database}", None
    port = port or _PORTS.get(scheme)
    return f"{scheme}://{host or 'localhost'}{f':{port}' if port else ''}", database
