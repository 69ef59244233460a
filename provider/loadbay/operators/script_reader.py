"""From a Python function to a reader's output, and back."""

from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context
from airflow.sdk.bases.decorator import determine_kwargs

from loadbay.hooks.connections import AirflowConnections
from loadbay.operators.source import FILES_ONLY, SOURCE_MODELS, SourceOperator
from loadbay.options.input import Input

if TYPE_CHECKING:
    import pandas
    import pyarrow


class ScriptReaderOperator(SourceOperator):
    """Store what a function returns or yields: pandas, polars or Arrow tables.

    :param python_callable: The function. Arguments named like context keys, such as `run_id`, are filled in.
    :param op_args: Its positional arguments.
    :param op_kwargs: Its keyword arguments.
    """

    models, without = SOURCE_MODELS, FILES_ONLY
    template_fields = ("op_args", "op_kwargs")
    runs_own_code = True
    shallow_copy_attrs = ("python_callable", "op_kwargs")

    def __init__(
        self,
        *,
        python_callable: Callable[..., Any],
        op_args: Collection[Any] | None = None,
        op_kwargs: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.python_callable, self.op_args, self.op_kwargs = python_callable, op_args or (), op_kwargs or {}

    def work(self, context: Context) -> dict[str, Any]:
        from loadbay.sources.script import script_source

        named = determine_kwargs(self.python_callable, self.op_args, {**context, **self.op_kwargs})
        with self.reader(self.build(Input), context) as reader:
            result = self.python_callable(*self.op_args, **{**named, **self.op_kwargs})
            return self.store_source(reader, script_source(result), context)


def to_arrow(records: Mapping[str, Any] | str, table: str | None = None) -> "pyarrow.Table":
    """A reader operator's output, or its `uri`, as one table in memory. `table` chooses among several."""
    from loadbay.read.intake import Intake
    from loadbay.read.progress import Progress
    from loadbay.read.stored import Stored

    with closing(Intake(Input.parse({}), AirflowConnections(), Progress())) as intake:
        return Stored(records if isinstance(records, str) else dict(records), intake).frame(table).to_arrow()


def to_pandas(records: Mapping[str, Any] | str, table: str | None = None) -> "pandas.DataFrame":
    """Like `to_arrow`. The columns are Arrow-backed, so that integers with nulls, and decimals, stay exact."""
    import pandas

    return to_arrow(records, table).to_pandas(types_mapper=pandas.ArrowDtype)
