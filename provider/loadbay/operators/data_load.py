"""The data-load task."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from airflow.sdk import Asset, Context
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from loadbay.hooks.connections import AirflowConnections
from loadbay.operators import metrics
from loadbay.operators.base import LoadbayOperator, refuse_password
from loadbay.operators.identity import task_key, task_prefix
from loadbay.operators.mapping import maps_files_into_one_table
from loadbay.options.errors import OptionError
from loadbay.options.feed import Feed
from loadbay.ui.status import Status, reports_in

if TYPE_CHECKING:
    from loadbay.load.plan import Run
    from loadbay.load.result import Result

Notifier = Callable[[Context], object]
_LABEL_LENGTH = 250
"""The width of Airflow's column."""


class DataLoadOperator(LoadbayOperator):
    """Load files, or a reader's output, into a table: each record once, or rejected with its place and reason.

    It takes every option of :class:`loadbay.Feed`, and returns the counts and a report for each file.

    :param on_reject: Notifiers or functions, called when a load has rejects. The context has the result as `loadbay`.
    """

    models = (Feed,)
    _loaded: "tuple[Feed, Result] | None" = None

    def __init__(self, *, on_reject: Notifier | Sequence[Notifier] = (), **kwargs: Any) -> None:
        kwargs.setdefault("multiple_outputs", True)
        super().__init__(**kwargs)
        self.on_reject = list(on_reject) if isinstance(on_reject, Sequence) else [on_reject]

    @classmethod
    def partial(cls, **kwargs: Any) -> Any:
        partial = super().partial(**kwargs)
        if not {"path", "records"} & set(kwargs) and not partial.kwargs.get("map_index_template"):
            partial.kwargs["map_index_template"] = "{{ task.file_label | default(ti.map_index, true) }}"
        return partial

    @property
    def file_label(self) -> str:
        """The names of the files that a mapped instance got, without their folders or a URL's query."""
        path, records = vars(self)["path"], vars(self)["records"]
        paths = [file["name"] for file in reports_in(records)] if isinstance(records, dict) else path or []
        names = [re.sub(r"(://[^?]*)\?.*", r"\1", str(p)) for p in ([paths] if isinstance(paths, str) else paths)]
        return ", ".join(name.rstrip("/").rpartition("/")[2] for name in names)[:_LABEL_LENGTH]

    def introduce(self, status: Status) -> None:
        options = vars(self)
        tables = options["destination_table"] or "the destination"
        status.table = ",".join(map(str, tables.values())) if isinstance(tables, dict) else str(tables)
        status.feed, status.mode = str(options["feed"] or status.table), str(options["mode"])
        status.dry_run = options["is_dry_run"] is True

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        """Also serves a failed task, whose other files may have loaded."""
        from loadbay.operators.lineage import lineage

        return lineage(*self._loaded) if self._loaded else None

    def work(self, context: Context) -> dict[str, Any]:
        from loadbay.load.run import load

        feed = self.build(Feed)
        self._check(feed, context)
        with self.watching(context) as progress:
            result = load(
                feed, AirflowConnections(), self._run(context), progress, lambda r: self._announce(r, context)
            )
        self._loaded, progress.outcome = (feed, result), result.as_dict
        if result.failed or not result.has_news:
            for key, value in ({"return_value": result.as_dict()} | result.as_dict()).items():
                context["ti"].xcom_push(key, value)
        if result.failed:
            raise AirflowFailException(result.summary())
        if not result.has_news:
            is_failure = feed.on_no_files == "fail" and result.found_nothing
            raise (AirflowFailException if is_failure else AirflowSkipException)(result.summary())
        if feed.dry_run and self.outlets:
            raise AirflowSkipException("A dry run emits no asset event.")
        return result.as_dict()

    def _announce(self, result: "Result", context: Context) -> None:
        (self.log.warning if result.failed or result.total("rejected") else self.log.info)("%s", result.summary())
        if result.dry_run:
            return
        metrics.emit(result)
        for outlet in self.outlets if result.has_news else ():
            if isinstance(outlet, Asset):
                context["outlet_events"][outlet].extra = result.as_dict()
        if any(file.rejected for file in result.having("loaded", "loaded_earlier", "failed")):
            for notify in self.on_reject:
                try:
                    notify({**context, "loadbay": result.as_dict()})  # type: ignore[typeddict-unknown-key]
                except Exception:
                    self.log.exception("A notifier failed. The load itself stands.")

    def _run(self, context: Context) -> "Run":
        from loadbay.load.plan import Run

        ti = context["ti"]
        # Clearing a task is the one thing that raises its tries above its retries.
        was_cleared = ti.max_tries > (self.retries or 0)
        return Run(task_key(context), ti.try_number, was_cleared, task_prefix(context))

    def _check(self, feed: Feed, context: Context) -> None:
        refuse_password(feed.destination_conn_id or "")
        dag = self.get_dag()
        task = dag.task_dict.get(self.task_id) if dag else None
        over_files = task is not None and maps_files_into_one_table(task)
        if over_files and feed.mode in ("upsert", "replace") and not feed.version_field:
            raise OptionError(
                f"Mapped tasks run in any order, so in {feed.mode} mode an older file could win. "
                "Pass the whole list as path to one task, or use append or version_field."
            )
