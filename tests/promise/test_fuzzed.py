"""Inputs with which fuzzing let an error escape that is not ours."""

import pytest

from loadbay.options.errors import DataError, OptionError
from loadbay.records.layouts import parse_layout
from tests.support.loading import read, write


def test_a_first_row_that_no_delimiter_can_split(tmp_path):
    path = write(tmp_path / "a.csv", '"y\n""z"x,2\r\n')

    with pytest.raises(DataError, match="badly quoted"):
        read(path, tmp_path, {"kind": "csv", "escape": "\\"})


LAYOUTS = {
    "no version": b"version:\nschema: [{name: a}]",
    "deep": b"[" * 5000,
    "a number as the key": b"fields: [{name: a}]\nprimaryKey: 2",
    "a list as a type": b"fields: [{name: a, type: [date]}]",
}


@pytest.mark.parametrize("content", LAYOUTS.values(), ids=LAYOUTS)
def test_a_broken_layout(content):
    with pytest.raises(OptionError, match="Cannot read the layout"):
        parse_layout(content, "a.yaml")
