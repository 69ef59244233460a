"""A batch stays small where the file is far smaller than its table."""

import pyarrow as pa
import pyarrow.parquet as parquet
import pytest

from loadbay.formats import read_file
from loadbay.formats.reading import Reading
from loadbay.options.formats.json import Json
from loadbay.options.formats.jsonl import Jsonl
from loadbay.options.formats.parquet import Parquet
from loadbay.options.formats.sdmx import Sdmx
from loadbay.options.formats.xml import Xml
from tests.support.loading import write

NAMES = [f"c{row % 10}" for row in range(100)]
ELEMENTS = "".join(f'<Obs {name}="1"/>' for name in NAMES)
OBJECTS = [f'{{"{name}": 1}}' for name in NAMES]


def heights(path, options):
    return [batch.frame.height for batch in read_file(path, options, Reading())]


@pytest.mark.parametrize(
    ("options", "content"),
    [
        (Xml(), f"<r>{ELEMENTS}</r>"),
        (Sdmx(), f"<CompactData><DataSet>{ELEMENTS}</DataSet></CompactData>"),
        (Json(), f"[{','.join(OBJECTS)}]"),
        (Jsonl(), "\n".join(OBJECTS) + "\n"),
    ],
    ids=["xml", "sdmx", "json", "jsonl"],
)
def test_records_that_each_have_few_of_many_columns(tmp_path, monkeypatch, options, content):
    monkeypatch.setattr("loadbay.formats.sizes._BATCH_CELLS", 190)

    assert heights(write(tmp_path / "a", content), options) == [20] * 5


def test_a_wide_parquet_file(tmp_path, monkeypatch):
    monkeypatch.setattr("loadbay.formats.sizes._BATCH_CELLS", 190)
    parquet.write_table(pa.table(dict.fromkeys(NAMES, [1] * 100)), tmp_path / "a")

    assert heights(tmp_path / "a", Parquet()) == [20] * 5


@pytest.mark.parametrize(
    "values", [["x" * 1000] * 100, [""] * 20 + [f"{n:1000}" for n in range(80)]], ids=["repeated", "late"]
)
def test_long_values_in_parquet(tmp_path, monkeypatch, values):
    monkeypatch.setattr("loadbay.formats.parquet._BATCH_BYTES", 10_000)
    parquet.write_table(pa.table({"a": values}), tmp_path / "a")
    found = heights(tmp_path / "a", Parquet())

    assert (sum(found), max(found) < 20) == (100, True)
