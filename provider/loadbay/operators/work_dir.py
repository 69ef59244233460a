"""Folders for readers' output under `[loadbay] work_dir`, grouped by day so that one listing finds the old ones."""

import hashlib
import logging
import re
import shutil
import uuid
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from airflow.sdk import Context, conf

from loadbay.files.local import LocalDisk
from loadbay.files.location import Location, join
from loadbay.operators.identity import task_key
from loadbay.options.errors import LoadbayError

if TYPE_CHECKING:
    from loadbay.read.connections import Locations

_DAY = "loadbay-%Y-%m-%d"
_DAY_NAME = re.compile(r"loadbay-\d{4}-\d\d-\d\d")
log = logging.getLogger(__name__)


def new_folder(context: Context, locations: "Locations") -> str:
    """Each attempt gets its own, so an output never changes once a task has been told of it. Old ones go now."""
    ti, root, today = context["ti"], conf.get("loadbay", "work_dir"), datetime.now(UTC)
    if days := conf.getint("loadbay", "work_dir_days"):
        _remove_before(f"{today - timedelta(days):{_DAY}}", locations.at(root, "local"), root)
    task = re.sub(r"[^\w.-]", "_", f"{ti.dag_id}.{ti.task_id}")[:150]
    run = hashlib.sha256(task_key(context).encode()).hexdigest()[:8]
    return join(root, f"{today:{_DAY}}/{task}.{run}.{uuid.uuid4().hex[:8]}")


def _remove_before(first_kept: str, location: Location, root: str) -> None:
    try:
        for day in location.list(root):
            if day.is_folder and _DAY_NAME.fullmatch(day.name) and day.name < first_kept:
                _remove(location, day.path)
    except (LoadbayError, OSError) as error:
        log.warning("Old reader output stays in work_dir for now: %s", error)


def _remove(location: Location, folder: str) -> None:
    if isinstance(location, LocalDisk):
        shutil.rmtree(location.resolve(folder))
        return
    for item in location.list(folder):
        if item.is_folder:
            _remove(location, item.path)
        else:
            location.delete(item.path)
