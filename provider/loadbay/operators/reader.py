"""What all reader operators share: they store typed rows under `work_dir`, and push only a reference."""

import hashlib
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context, conf

from loadbay.hooks.connections import AirflowConnections
from loadbay.operators.base import LoadbayOperator
from loadbay.operators.identity import task_key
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
            yield Reader(intake)

    def store(
        self, reader: "Reader", documents: Callable[[], Iterator["Document"]], context: Context
    ) -> dict[str, Any]:
        """`documents` is called twice if the schema is inferred."""
        from loadbay.outputs.stored import store

        if reader.infers:
            reader.infer(documents())
        with closing(documents()) as opened:  # type: ignore[type-var]
            output = store(reader, opened, _new_folder(context), allow_plaintext=self.allow_plaintext)
        for report in reader.reports:
            counts = f"{report.name}: {report.read:,} read, {report.loaded:,} kept, {report.rejected:,} rejected"
            self.log.info("%s", "\n  ".join([counts, *report.details()]))
        return output


def _new_folder(context: Context) -> str:
    """Each attempt gets its own, so an output never changes once a task has been told of it."""
    ti = context["ti"]
    task = re.sub(r"[^\w.-]", "_", f"{ti.dag_id}.{ti.task_id}")[:150]
    run = hashlib.sha256(task_key(context).encode()).hexdigest()[:8]
    return f"{conf.get('loadbay', 'work_dir').rstrip('/')}/{task}.{run}.{uuid.uuid4().hex[:8]}"
