"""`@task.loadbay_source`."""

from collections.abc import Callable
from typing import Any

from airflow.sdk.bases.decorator import DecoratedOperator, TaskDecorator, task_decorator_factory

from loadbay.operators.script_reader import ScriptReaderOperator


class _DecoratedScriptReader(DecoratedOperator, ScriptReaderOperator):  # type: ignore[misc]
    custom_operator_name = "@task.loadbay_source"
    template_fields = ScriptReaderOperator.template_fields

    def __init__(self, *, python_callable: Callable[..., Any], op_args: Any, op_kwargs: Any, **kwargs: Any) -> None:
        call = {"python_callable": python_callable, "op_args": op_args, "op_kwargs": op_kwargs}
        super().__init__(kwargs_to_upstream=call, **call, **kwargs)


def loadbay_source(python_callable: Callable[..., Any] | None = None, **kwargs: Any) -> TaskDecorator:
    """Make a function into a `ScriptReaderOperator`, whose other arguments it takes."""
    kwargs.setdefault("multiple_outputs", True)
    return task_decorator_factory(python_callable, decorated_operator_class=_DecoratedScriptReader, **kwargs)
