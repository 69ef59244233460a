import pytest


@pytest.fixture(autouse=True)
def work_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW__LOADBAY__WORK_DIR", str(tmp_path / "work"))
