import os
import tempfile
from pathlib import Path

import pytest

# Airflow reads these when it is first imported.
_home = tempfile.TemporaryDirectory(prefix="loadbay-airflow-")
os.environ["AIRFLOW_HOME"] = _home.name
os.environ["AIRFLOW__CORE__LOAD_EXAMPLES"] = "False"

pytest.register_assert_rewrite("tests.support", "tests.formats.contract")
pytest_plugins = [
    *(f"tests.servers.{path.stem}" for path in sorted(Path(__file__).with_name("servers").glob("*.py"))),
    "tests.support.airflow",
    "tests.support.databases",
]


@pytest.fixture(scope="session")
def public_files():
    """Other projects' test files, which are not part of this repository."""
    if not (folder := os.environ.get("LOADBAY_PUBLIC_FILES")):
        pytest.skip("LOADBAY_PUBLIC_FILES is not set")
    return Path(folder)
