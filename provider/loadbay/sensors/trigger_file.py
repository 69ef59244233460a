"""Waits for complete files."""

from datetime import timedelta
from functools import cached_property
from typing import Any

from airflow.sdk import BaseSensorOperator, Context, PokeReturnValue, conf
from airflow.sdk.exceptions import AirflowFailException

from loadbay.operators.base import OptionsMixin, airflow_errors
from loadbay.options.watch import Watch
from loadbay.triggers.polling import FilesReadyTrigger, Poller


class TriggerFileSensor(BaseSensorOperator, OptionsMixin):
    """Wait until a file is complete, and return the paths of all that are, for `.expand(path=...)`.

    It picks files as :class:`loadbay.DataLoadOperator` does. Given the load's `destination_conn_id` and
    `destination_table`, it leaves out those already loaded.

    :param deferrable: Wait in the triggerer. Default: `[operators] default_deferrable`.
    """

    models = (Watch,)

    def __init__(self, *, deferrable: bool | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        by_default = conf.getboolean("operators", "default_deferrable", fallback=False)
        self.deferrable = by_default if deferrable is None else deferrable

    def poke(self, context: Context) -> PokeReturnValue:
        with airflow_errors():
            paths = self._poller.paths()
        return PokeReturnValue(bool(paths), paths)

    def execute(self, context: Context) -> Any:
        if not self.deferrable:
            return super().execute(context)
        with airflow_errors():
            trigger = FilesReadyTrigger(self._poller.options.given(), self.poke_interval)
        self.defer(trigger=trigger, method_name="execute_complete", timeout=timedelta(seconds=self.timeout))

    def execute_complete(self, context: Context, event: dict[str, Any]) -> list[str]:
        if "error" in event:
            raise AirflowFailException(event["error"])
        return list(event["paths"])

    @cached_property
    def _poller(self) -> Poller:
        return Poller(self.build(Watch), self.log)
