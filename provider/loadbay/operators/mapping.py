"""Tells from a task's definition whether its mapped instances take different files into one table."""

from typing import Any

from airflow.sdk import XComArg
from airflow.sdk.definitions._internal.expandinput import MappedArgument

_FILES, _PLACE = ("path", "records"), ("destination_conn_id", "destination_table")


def maps_files_into_one_table(task: Any) -> bool:
    """`task` is the DAG's own, whose arguments are not rendered."""
    expanded = getattr(getattr(task, "expand_input", None), "value", None)
    fixed = vars(task) if expanded is None else task.partial_kwargs
    if isinstance(expanded, dict) and any(name in expanded for name in _FILES):
        return True  # `expand` makes every combination, so each table gets every file.
    if isinstance(expanded, list) and all(isinstance(item, dict) for item in expanded):
        places = {repr([item.get(name) for name in _PLACE]) for item in expanded}
        if len(places) < len(expanded) and any(name in item for item in expanded for name in _FILES):
            return True
    elif expanded is not None and not isinstance(expanded, dict):
        # `expand_kwargs` over a task's output, which gives whatever `partial` does not.
        has_place = all(fixed.get(name) or task.dag.default_args.get(name) for name in _PLACE)
        if has_place and all(fixed.get(name) is None for name in _FILES):
            return True
    files, place = (any(_varies_in_group(fixed.get(name)) for name in names) for names in (_FILES, _PLACE))
    return task.get_closest_mapped_task_group() is not None and files and not place


def _varies_in_group(value: Any) -> bool:
    if isinstance(value, list | dict):
        return any(map(_varies_in_group, value.values() if isinstance(value, dict) else value))
    if isinstance(value, XComArg):
        return any(upstream.get_closest_mapped_task_group() is not None for upstream, _ in value.iter_references())
    return isinstance(value, MappedArgument) or (isinstance(value, str) and "map_index" in value)
