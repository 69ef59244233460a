"""Task instances with what they stored, from Airflow's database. The only module that knows Airflow's tables."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import msgspec
from airflow.models.dag import DagModel
from airflow.models.task_state_store import TaskStateStoreModel
from airflow.models.taskinstance import TaskInstance
from airflow.utils.session import create_session
from sqlalchemy import and_, func, null, or_, select
from sqlalchemy.orm import aliased

from loadbay.ui.status import FILES_KEY, STATUS_KEY, Status

Query = Any
"""A select. Its type differs between the versions of SQLAlchemy that Airflow allows."""
_STATUS = msgspec.json.Decoder(Status)
_LOADER = "DataLoadOperator"
_BEGUN = ("running", "success", "skipped", "failed", "up_for_retry", "upstream_failed")


@dataclass
class Instance:
    dag_id: str
    run_id: str
    task_id: str
    map_index: int
    state: str | None
    try_number: int
    when: datetime
    status: Status | None = None
    listing: dict[str, Any] = field(default_factory=dict)


def of_run(dag_id: str, run_id: str, task_id: str | None, map_index: int | None) -> list[Instance]:
    ti = TaskInstance
    query = _with_value(_with_status(), FILES_KEY, "listing").where(ti.dag_id == dag_id, ti.run_id == run_id)
    if task_id:
        query = query.where(ti.task_id == task_id)
    if map_index is not None:
        query = query.where(ti.map_index == map_index)
    return _fetch(query.order_by(ti.task_id, ti.map_index))


def recent(dag_ids: Collection[str], since: datetime) -> list[Instance]:
    """Those that did something since then, and each task's last one in every state, however old. Newest first."""
    ti = TaskInstance
    rank = func.row_number().over(partition_by=(ti.dag_id, ti.task_id, ti.state), order_by=_when().desc())
    ranked = (
        _with_status()
        .add_columns(rank.label("rank"))
        .where(ti.dag_id.in_(select(DagModel.dag_id).where(DagModel.dag_id.in_(dag_ids), ~DagModel.is_stale)))
        .where(ti.state.in_(_BEGUN))
        .subquery()
    )
    is_eventful = and_(ranked.c.state != "skipped", ranked.c.moment >= since)
    query = select(*(column for column in ranked.c if column.name != "rank"), null())
    return _fetch(query.where(or_(ranked.c.rank == 1, is_eventful)).order_by(ranked.c.moment.desc()))


def _when() -> Any:
    return func.coalesce(TaskInstance.end_date, TaskInstance.updated_at)


def _with_status() -> Query:
    ti = TaskInstance
    columns = (ti.dag_id, ti.run_id, ti.task_id, ti.map_index.label("place"), ti.state, ti.try_number)
    query = _with_value(select(*columns, _when().label("moment")).select_from(ti), STATUS_KEY, "status")
    # A load that never started has stored nothing, and matters most.
    return query.where(or_(query.selected_columns.status.is_not(None), ti.operator == _LOADER))


def _with_value(query: Query, key: str, label: str) -> Query:
    store = aliased(TaskStateStoreModel)
    # Airflow 3.4 replaced the map index with a region and an index.
    place = ("region_id", "region_index") if hasattr(store, "region_id") else ("map_index",)
    same = [getattr(store, name) == getattr(TaskInstance, name) for name in ("dag_id", "run_id", "task_id", *place)]
    return query.add_columns(store.value.label(label)).outerjoin(store, and_(store.key == key, *same))


def _fetch(query: Query) -> list[Instance]:
    """The query gives the fields of `Instance` in their order."""
    with create_session(scoped=False) as session:
        return [
            Instance(dag, run, task, index, state, tries, when, _status(status), json.loads(listing) if listing else {})
            for dag, run, task, index, state, tries, when, status, listing in session.execute(query)
        ]


def _status(text: str | None) -> Status | None:
    status = _STATUS.decode(text or "{}")
    # A custom backend leaves only a reference here, which has no attempt.
    return status if status.attempt else None
