"""Fixed-width files with several record types."""

import pytest

from loadbay import OptionError
from tests.support.loading import counts, read, write

FORMAT = {
    "kind": "fixed",
    "record_types": {
        "branch": {"code": "B", "fields": [{"name": "town", "start": 2, "length": 3}]},
        "orders": {"code": "O", "parent": "branch"},
        "lines": {"code": ["L", "X"], "parent": "orders"},
        "comment": {"match": "^#", "parent": "orders"},
    },
}
SCHEMA = {
    "orders": [{"name": "id", "type": "integer", "start": 2, "length": 2}, {"name": "town", "source": "../town"}],
    "lines": [
        {"name": "order_id", "type": "integer", "source": "../id"},
        {"name": "town", "source": "../../town"},
        {"name": "qty", "type": "integer", "start": 2, "length": 2},
    ],
}
GOOD = "BAyr\nO01\nL10\n#\nX11\nO02\nL20\nBRye\nO03\nL30\n"
TABLES = {"orders": "orders", "lines": "lines"}


def tables(result):
    return {name: [tuple(row.values()) for row in rows] for name, rows in result.tables.items()}


@pytest.fixture
def fixed(tmp_path):
    return lambda content, schema=SCHEMA, **options: read(
        write(tmp_path / "a.fwf", content), tmp_path, FORMAT | options, schema=schema
    )


@pytest.mark.parametrize("block_size", [4, 11, 1 << 20])
def test_parent_values_are_carried_down(fixed, monkeypatch, block_size):
    monkeypatch.setattr("loadbay.formats.text.BLOCK_SIZE", block_size)
    result = fixed(GOOD)

    assert tables(result) == {
        "orders": [(1, "Ayr"), (2, "Ayr"), (3, "Rye")],
        "lines": [(1, "Ayr", 10), (1, "Ayr", 11), (2, "Ayr", 20), (3, "Rye", 30)],
    }
    assert (result.report.read, result.report.filtered) == (10, 3)


def test_a_child_can_take_its_parents_line(fixed):
    schema = SCHEMA | {"lines": [{"name": "order_line", "type": "integer", "source": "../{line}"}]}

    assert tables(fixed(GOOD, schema))["lines"] == [(2,), (2,), (6,), (9,)]


def test_children_never_go_to_an_earlier_parent(fixed):
    result = fixed("BAyr\nO01\nL10\nBRye\nL20\n?Ely\nO03\nL30\n")

    assert tables(result) == {"orders": [(1, "Ayr")], "lines": [(1, "Ayr", 10)]}
    assert result.faults == [(5, "family"), (6, "malformed"), (7, "family"), (8, "family")]


def test_keep_leaves_out_a_parent_with_its_children(fixed):
    result = fixed(GOOD, keep="^(?!O01)")

    assert (tables(result)["lines"], result.report.filtered) == ([(2, "Ayr", 20), (3, "Rye", 30)], 6)


@pytest.mark.parametrize(
    ("bad", "good", "rejected"),
    [
        ("Lxx", "L20", [(6, "family"), (7, "conversion")]),
        ("L2", "L20", [(6, "family"), (7, "malformed")]),
        ("L200", "L20", [(6, "family"), (7, "too_many_fields")]),
        ("?20", "L20", [(6, "family"), (7, "malformed")]),
        ("Oxx", "O02", [(6, "conversion"), (7, "conversion")]),
    ],
)
def test_a_family_fails_together_and_loads_once_corrected(sqlite_bay, bad, good, rejected):
    bay, options = sqlite_bay, {"file_format": FORMAT, "schema": SCHEMA, "destination_table": TABLES}
    bay.put("a.fwf", GOOD.replace(good, bad))

    assert counts(bay.load(**options)) == (10, 5, 2)
    assert (bay.reasons(), bay.rows("id", "orders")) == (rejected, [(1,), (3,)])

    bay.put("b.fwf", bay.rejected().replace(bad.encode(), good.encode()))
    bay.load(**options)

    assert bay.rows("*", "orders") == [(1, "Ayr"), (2, "Ayr"), (3, "Rye")]
    assert bay.rows("order_id, qty", "lines") == [(1, 10), (1, 11), (2, 20), (3, 30)]


def test_where_only_children_are_loaded_their_rejects_keep_their_parents(sqlite_bay):
    sqlite_bay.put("a.fwf", GOOD.replace("L20", "Lxx") + "?\n")
    sqlite_bay.load(file_format=FORMAT, schema=SCHEMA, destination_table={"lines": "t"})

    assert sqlite_bay.rejected() == b"BAyr\nO02\nLxx\nBRye\nO03\n?\n"
    assert sqlite_bay.rows("qty") == [(10,), (11,), (30,)]


@pytest.mark.parametrize(
    ("source", "message"), [("../../../town", "no such parent"), ("../ident", "'orders' has no field 'ident'")]
)
def test_a_wrong_source(fixed, source, message):
    with pytest.raises(OptionError, match=message):
        fixed(GOOD, SCHEMA | {"lines": [{"name": "x", "source": source}]})


@pytest.mark.parametrize(("parent", "message"), [("a", "under itself"), ("b", "not among record_types")])
def test_a_wrong_parent(fixed, parent, message):
    with pytest.raises(OptionError, match=message):
        fixed(GOOD, record_types={"a": {"parent": parent}})
