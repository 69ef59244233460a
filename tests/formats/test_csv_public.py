"""Other projects' CSV files, against their own expected results or the standard library's reader."""

import csv
import json
import re

import pytest

from loadbay import DataError
from tests.support.loading import read

POLLOCK_OPTIONS = {
    "file_field_delimiter_0x20": {"delimiter": " "},
    "file_header_multirow_2": {"header_rows": 2},
}
# Every row of these is damaged, or the rows of a second table follow. Each row is then right or rejected.
POLLOCK_BEYOND_REPAIR = {
    "file_escape_char_0x00",
    "file_field_delimiter_0x20",
    "file_multitable_less",
    "file_multitable_more",
}


def by_stdlib(path, encoding="utf-8-sig", **dialect):
    with path.open(encoding=encoding, newline="") as file:
        return [tuple(value or None for value in row) for row in csv.reader(file, **dialect)]


def stripped(rows):
    return [tuple((value or "").strip() or None for value in row) for row in rows]


def test_pollock_undamaged_rows_are_right_and_no_damaged_row_loads_wrongly(public_files, tmp_path):
    folder, wrong = public_files / "csv/pollock", {}
    names = list(by_stdlib(folder / "clean/source.csv")[0])
    for path in sorted(folder.glob("csv/*.csv")):
        clean = stripped(by_stdlib(folder / "clean" / path.name)[1:])
        row = re.match(r"row_\D+(\d+)", path.stem)
        try:
            result = read(path, tmp_path, {"kind": "csv"} | POLLOCK_OPTIONS.get(path.stem, {}), schema=names)
        except DataError as error:
            is_header_damaged = row and row[1] == "0"
            if not is_header_damaged and path.stem not in ("file_no_payload", "file_field_delimiter_0x20"):
                wrong[path.name] = str(error)
            continue
        # The ideal result leaves out a second table, whose rows are valid where it has the same columns.
        loaded = stripped(result.values)[: len(clean) if path.stem == "file_multitable_same" else None]
        undamaged = [values for at, values in enumerate(clean, 1) if not row or at != int(row[1])]
        if [values for values in loaded if values not in clean]:
            wrong[path.name] = "a row is wrong"
        elif path.stem not in POLLOCK_BEYOND_REPAIR and [values for values in undamaged if values not in loaded]:
            wrong[path.name] = "a row is missing"

    assert wrong == {}


def test_csv_spectrum_and_jc(public_files, tmp_path):
    paths = [path for source in ("csv-spectrum", "jc") for path in (public_files / "csv" / source).glob("*.csv")]
    assert len(paths) == 11
    for path in paths:
        expected = json.loads(
            path.with_suffix(".json").read_text().replace("\\r", "")
        )  # Its CRLF files are stored with LF.

        assert stripped(read(path, tmp_path).values) == stripped(row.values() for row in expected), path.name


REFUSED = {"duplicate-headers.csv": "same name", "capital-invalid.csv": "same name"}
DIALECTS = {"latin1.csv": {"encoding": "latin-1"}, "escaping.csv": {"escape": "\\"}}


@pytest.mark.parametrize("source", ["csvw", "frictionless", "readr", "vega-datasets"])
def test_files_agree_with_the_standard_library(public_files, tmp_path, source):
    paths = [path for path in (public_files / "csv" / source).rglob("*") if path.suffix in (".csv", ".tsv")]
    assert paths
    for path in paths:
        options = {"kind": "csv", "skip_rows": 0, "header": True} | DIALECTS.get(path.name, {})
        if path.name in REFUSED:
            with pytest.raises(DataError, match=REFUSED[path.name]):
                read(path, tmp_path, options)
            continue
        first = path.read_bytes().splitlines()[0]
        delimiter = "\t" if b"\t" in first else ";" if b";" in first else ","
        dialect = {"delimiter": delimiter, "escapechar": options.get("escape"), "skipinitialspace": True}
        header, *rows = [
            row for row in stripped(by_stdlib(path, options.get("encoding", "utf-8-sig"), **dialect)) if any(row)
        ]
        whole = [row for row in rows if len(row) == len(header)]
        if rows and not whole:
            with pytest.raises(DataError, match="fields"):
                read(path, tmp_path, options)
            continue
        result = read(path, tmp_path, options)

        assert (stripped(result.values), len(result.faults)) == (whole, len(rows) - len(whole)), path


@pytest.mark.parametrize("name", ["frictionless/table.csv.{}", "readr/mtcars.csv.{}"])
def test_compressed_files_read_as_the_plain_ones(public_files, tmp_path, name):
    plain = public_files / "csv" / name.removesuffix(".{}")
    packed = list((public_files / "csv").glob(name.format("*")))

    assert packed
    assert [read(path, tmp_path).values for path in packed] == [read(plain, tmp_path).values] * len(packed)
