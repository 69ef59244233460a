"""Loadbay: partner files into databases, with exact values, exactly once.

Names are imported on first use, so that the command line does not pay for Airflow, nor a DAG file for polars.
"""

from importlib import import_module
from typing import Any

from loadbay.options.formats.base import FORMATS

__version__ = "0.1.0"

_MODULES = {
    "options.errors": ["DataError", "LoadbayError", "OptionError", "PermanentError", "ServiceError", "TransientError"],
    "options.feed": ["Archive", "Backup", "Feed", "Staging"],
    "options.formats.totals": ["ControlTotal"],
    "options.flat_file": ["Split"],
    "options.sources": ["Range"],
    "options.input": ["Pgp"],
    "options.policies": ["Limits", "OnError", "Rejects"],
    "options.schema": ["Field"],
    **{f"options.formats.{kind}": [model] for kind, (model, _) in FORMATS.items()},
    "operators.data_load": ["DataLoadOperator"],
    "operators.infer_schema": ["InferSchemaOperator"],
    "operators.read_files": ["ReadFilesOperator"],
    "operators.flat_file_output": ["FlatFileOutputOperator"],
    "operators.sql_reader": ["SqlReaderOperator"],
    "operators.sql_lookup": ["SqlLookupOperator"],
    "operators.mongo_reader": ["MongoReaderOperator"],
    "operators.fusion_registry": ["FusionRegistryReaderOperator"],
    "operators.script_reader": ["ScriptReaderOperator", "to_arrow", "to_pandas"],
    "operators.random_data": ["RandomDataOperator"],
    "operators.feed_dags": ["build_dags"],
    "sensors.trigger_file": ["TriggerFileSensor"],
    "triggers.file_arrived": ["FileArrivedTrigger"],
    "operators.file_readers": [f"{model}ReaderOperator" for model, _ in FORMATS.values()],
}
_MODULES["options.formats.fixed"].append("RecordType")
_MODULES["options.formats.excel"].append("Area")
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'loadbay' has no attribute {name!r}")
    return getattr(import_module(f"loadbay.{_HOMES[name]}"), name)
