"""Other projects' fixed-width files."""

import gzip
import io
import json
import runpy
from decimal import Decimal

import pandas as pd
import pytest

from loadbay import DataError
from tests.support.airflow import EXAMPLES
from tests.support.loading import read, write

COMPLETE = [
    "ach-arc-read/arc-debit.ach", "ach-ctx-read/ctx-debit.ach", "ach-ppd-read/ppd-debit.ach",
    "testdata/flattenBatchesMultipleBatchHeaders.ach", "testdata/iat-debit.ach", "testdata/long-line.ach",
    "testdata/ppd-debit-fixedLength.ach", "testdata/short-line.ach",
    "testdata/web-debit.ach",
]  # fmt: skip


@pytest.fixture(scope="module")
def example():
    return runpy.run_path(str(EXAMPLES / "bank_file.py"))


@pytest.fixture
def nacha(example, tmp_path):
    return lambda path: read(path, tmp_path, example["NACHA"], schema=example["SCHEMA"])


@pytest.mark.parametrize("name", COMPLETE)
def test_nacha_totals_hold(public_files, nacha, tmp_path, name):
    path = public_files / "fixed/moov-ach" / name
    result = nacha(path)
    text = path.read_text().strip("\n")
    records = text.splitlines() if "\n" in text else [text[at : at + 94] for at in range(0, len(text), 94)]
    control = next(record for record in records if record[0] == "9")

    assert (result.report.checks, result.report.rejected) == (["control totals"], 0)
    assert result.report.loaded == int(control[13:21])
    assert sum(row["amount"] for row in result.tables["entries"]) * 100 == int(control[31:43]) + int(control[43:55])

    entry = next(record for record in records if record[0] == "6")
    with pytest.raises(DataError, match="the sum of 'amount'"):
        nacha(write(tmp_path / "altered.ach", text.replace(entry, f"{entry[:38]}7{entry[39:]}")))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("adv-noFileControl", "does not end with its footer"),
        ("return-no-file-header-control", "not start with its header"),
    ],
)
def test_incomplete_nacha_files_fail(public_files, nacha, name, message):
    with pytest.raises(DataError, match=message):
        nacha(public_files / f"fixed/moov-ach/testdata/{name}.ach")


def test_the_non_ascii_nacha_file_misstates_its_count_and_reads_once_that_is_mended(public_files, nacha, tmp_path):
    path = public_files / "fixed/moov-ach/testdata/nonascii-utf8.ach"
    with pytest.raises(DataError, match="the record count of entries, addenda is 13, more than"):
        nacha(path)
    mended = path.read_text().replace("900000100000100000001", "900000100000100000013")

    assert nacha(write(tmp_path / "a.ach", mended)).tables["entries"][0]["receiver"] == "0012Receiver¦Acc Name"


def test_ebcdic_with_a_binary_amount(public_files, tmp_path):
    folder = public_files / "fixed/cobrix"
    texts = {"CURRENCY": 3, "SIGNATURE": 8, "COMPANY_NAME": 15, "COMPANY_ID": 10}
    schema = [{"name": name, "length": length} for name, length in texts.items()] + [
        {"name": "WEALTH_QFY", "type": "integer", "length": 1},
        {"name": "AMOUNT", "type": "decimal(11,2)", "length": 8, "storage": "binary", "implied_decimals": 2},
    ]
    result = read(
        folder / "test3_data/TRAN2.AUG31.DATA.dat", tmp_path, {"kind": "fixed", "encoding": "cp037"}, schema=schema
    )
    expected = [
        json.loads(line, parse_float=Decimal) for line in (folder / "test3_expected/test3.txt").read_text().splitlines()
    ]

    assert (len(result.rows), result.rows[:60]) == (1000, expected)


def test_widths_from_the_header_of_df(public_files, tmp_path):
    result = read(public_files / "fixed/jc/df.out", tmp_path, {"kind": "fixed", "header": True}, schema="infer")
    expected = json.loads((public_files / "fixed/jc/df.json").read_text())

    assert list(result.rows[0]) == ["Filesystem", "1K-blocks", "Used", "Available", "Use%", "Mounted on"]
    assert result.values == [
        (r["filesystem"], r["1k_blocks"], r["used"], r["available"], f"{r['use_percent']}%", r["mounted_on"])
        for r in expected
    ]


@pytest.mark.parametrize(
    ("name", "widths"),
    [
        ("readr/fwf-sample.txt", [20, 10, 12]),
        ("readr/fwf-trailing.txt", [4, 3]),
        ("readr/epa78.txt", [37, 2, 4, 3, 33, 21, 8]),
        ("rnoaa/011490-99999-1986.gz", [4, 6, 5, 8, 4, 1, 6, 7, 5, 5, 36, 5, 13]),
    ],
)
def test_agrees_with_pandas(public_files, tmp_path, name, widths):
    path = public_files / "fixed" / name
    result = read(path, tmp_path, "fixed", schema="|".join(f"c{at};{width}" for at, width in enumerate(widths)))
    text = gzip.decompress(path.read_bytes()).decode() if name.endswith(".gz") else path.read_text()
    expected = pd.read_fwf(io.StringIO(text), widths=widths, header=None, dtype=str, keep_default_na=False)

    assert result.values == [tuple(value or None for value in row) for row in expected.itertuples(index=False)]
