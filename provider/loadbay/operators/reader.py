"""What all reader operators share: they store typed rows under `work_dir`, and push only a reference."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context

from loadbay.hooks.connections import AirflowConnections
from loadbay.operators.base import LoadbayOperator
from loadbay.operators.work_dir import new_folder
from loadbay.options.input import Input

if TYPE_CHECKING:
    from loadbay.outputs.reader import Reader
    from loadbay.read.document import Document


class ReaderOperator(LoadbayOperator):
    """Pushes `uri`, `schema`, `read`, `rows`, `rejected` and `rejects_uri`.

    :param allow_plaintext: Let the rows of an encrypted file lie in `work_dir`.
    """

    def __init__(self, *, allow_plaintext: bool = False, **kwargs: Any) -> None:
        kwargs.setdefault("multiple_outputs", True)
        super().__init__(**kwargs)
        self.allow_plaintext = allow_plaintext

    @contextmanager
    def reader(self, options: Input, context: Context) -> Iterator["Reader"]:
        from loadbay.outputs.reader import Reader
        from loadbay.read.intake import Intake

        with self.watching(context) as progress, closing(Intake(options, AirflowConnections(), progress)) as intake:
            reader = Reader(intake)
            reader.task = f"{context['ti'].dag_id}.{self.task_id}"
            progress.outcome = lambda: {"files": [report.as_dict() for report in reader.reports]}
            yield reader

    def store(
        self, reader: "Reader", documents: Callable[[], Iterator["Document"]], context: Context
    ) -> dict[str, Any]:
        """`documents` is called twice if the schema is inferred."""
        from loadbay.outputs.stored import store

        if reader.infers:
            reader.infer(documents())
        with closing(documents()) as opened:  # type: ignore[type-var]
            folder = new_folder(context, reader.intake.locations)
            output = store(reader, opened, folder, allow_plaintext=self.allow_plaintext)
        for report in reader.reports:
            self.log.info("%s", report.read_summary())
        return output
