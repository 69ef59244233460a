"""Old reader output is removed."""

from datetime import UTC, datetime, timedelta

import pytest

from loadbay import CsvReaderOperator
from tests.support.airflow import execute
from tests.support.loading import write


@pytest.mark.parametrize(("days", "kept"), [(None, [7]), ("0", [7, 8]), ("1", [])])
def test_a_reader_removes_only_output_that_is_past_its_days(tmp_path, monkeypatch, days, kept):
    work = tmp_path / "work"
    monkeypatch.setenv("AIRFLOW__LOADBAY__WORK_DIR", str(work))
    if days:
        monkeypatch.setenv("AIRFLOW__LOADBAY__WORK_DIR_DAYS", days)
    old = {age: work / f"loadbay-{datetime.now(UTC) - timedelta(age):%Y-%m-%d}" for age in (7, 8)}
    for folder in old.values():
        write(folder / "dag.read.1.2/part-00000.parquet", "")
    others = [write(work / name, "") for name in ("2001-01-01/mine.csv", "loadbay-2001-01-01.txt")]

    output = execute(CsvReaderOperator(task_id="read", path=str(write(tmp_path / "a.csv", "a\n1\n")), settle_seconds=0))

    assert output["uri"].startswith(f"{work}/loadbay-")
    assert [age for age, folder in old.items() if folder.exists()] == kept
    assert all(path.exists() for path in others)
