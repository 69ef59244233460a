import io
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as parquet
import pytest

from loadbay import DataError
from tests.formats.contract import ReaderContract
from tests.support.loading import read, write


def as_parquet(table, **options):
    parquet.write_table(table, saved := io.BytesIO(), **options)
    return saved.getvalue()


def as_arrow(table, new=pa.ipc.new_file):
    with new(saved := io.BytesIO(), table.schema) as writer:
        writer.write_table(table)
    return saved.getvalue()


def as_stream(table):
    return as_arrow(table, pa.ipc.new_stream)


@pytest.fixture
def records(tmp_path):
    def run(content, schema=None, **file_format):
        return read(write(tmp_path / "t", content), tmp_path, {"kind": "parquet"} | file_format, schema=schema)

    return run


class TestContract(ReaderContract):
    name, file_format, rejects_load_again = "t.parquet", {"kind": "parquet"}, False
    save = staticmethod(as_parquet)

    def content(self, rows):
        types = {"id": pa.int32(), "zip": pa.string(), "amount": pa.decimal128(15, 3), "day": pa.date32()}
        return self.save(pa.table(list(map(list, zip(*rows, strict=True))), list(types)).cast(pa.schema(types)))

    def line(self, index):
        return index + 1


class TestArrowContract(TestContract):
    name, save = "t.arrow", staticmethod(as_arrow)


@pytest.mark.parametrize("save", [as_parquet, as_arrow, as_stream])
class TestEveryKind:
    def test_own_types_are_kept(self, records, save):
        long, id_, moment = "9" * 50 + ".25", uuid.uuid4(), datetime(9999, 12, 31, 1, 2, 3, tzinfo=UTC)
        columns = {
            "unsigned": (pa.array([2**64 - 1], pa.uint64()), Decimal(2**64 - 1)),
            "long": (pa.array([Decimal(long)], pa.decimal256(60, 2)), long),
            "short": (pa.array([Decimal("1.50")], pa.decimal256(9, 2)), Decimal("1.50")),
            "label": (pa.array(["a"]).dictionary_encode(), "a"),
            "id": (pa.array([id_.bytes], pa.uuid()), str(id_)),
            "moment": (pa.array([moment], pa.timestamp("s", "Asia/Tokyo")), moment),
            "day": (pa.array([date(1, 1, 1)]), date(1, 1, 1)),
            "bytes": (pa.array([b"\0\xff"]), b"\0\xff"),
            "nested": (pa.array([{"a": [1, None]}]), '{"a":[1,null]}'),
            "map": (pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())), '[{"key":"a","value":1}]'),
            "longs": (pa.array([[Decimal(long)]], pa.list_(pa.decimal256(60, 2))), f'["{long}"]'),
            "offset": (pa.array([0], pa.timestamp("us", "+05:30")), datetime(1970, 1, 1, tzinfo=UTC)),
            "day64": (pa.array([date(2024, 2, 29)], pa.date64()), date(2024, 2, 29)),
            "nothing": (pa.nulls(1), None),
        }
        table = pa.table({name: stored for name, (stored, _) in columns.items()})

        assert records(save(table)).rows == [{name: value for name, (_, value) in columns.items()}]

    def test_no_rows_still_have_columns(self, records, save):
        assert records(save(pa.table({"a": pa.array([], pa.int8())}))).report.schema == [
            {"name": "a", "type": "integer"}
        ]

    def test_nanoseconds_are_not_cut(self, records, save):
        result = records(save(pa.table({"at": pa.array([1000, 1001], pa.timestamp("ns"))})))

        assert (result.values, result.faults) == ([(datetime(1970, 1, 1, microsecond=1),)], [(2, "conversion")])

    @pytest.mark.parametrize(
        "infinity",
        [
            pa.scalar(2**63 - 1, pa.timestamp("us", "UTC")),
            pa.scalar(2**31 - 1, pa.date32()),
            pa.scalar(2**62, pa.timestamp("ms")),
        ],
    )
    def test_infinity_is_a_reject(self, records, save, infinity):
        result = records(save(pa.table({"at": pa.array([None, infinity], infinity.type)})))

        assert (result.values, result.faults) == ([(None,)], [(2, "conversion")])

    def test_a_cut_file_gets_a_message(self, records, save):
        with pytest.raises(DataError, match="cut off"):
            records(save(pa.table({"a": [1, 2]}))[:-8])

    def test_two_columns_of_one_name_get_a_message(self, records, save):
        with pytest.raises(DataError, match="Two columns are named 'a'"):
            records(save(pa.table([[1], [2]], ["a", "a"])))


def test_only_the_chosen_columns_are_read(records):
    content = bytearray(as_parquet(pa.table({"a": [1], "b": [2]})))
    start = parquet.read_metadata(io.BytesIO(content)).row_group(0).column(1).dictionary_page_offset
    content[start : start + 10] = b"\xff" * 10

    assert records(content, ["A"]).values == [(1,)]
    with pytest.raises(DataError, match="damaged"):
        records(content)


def test_spark_timestamps_neither_wrap_nor_lose_nanoseconds(records):
    far = datetime(9999, 12, 31, 23, 59, 59)
    table = pa.table({"far": [far, far, None], "fine": pa.array([0, 1, None], pa.timestamp("ns"))})
    result = records(as_parquet(table, use_deprecated_int96_timestamps=True))

    assert (result.values, result.faults) == ([(far, datetime(1970, 1, 1)), (None, None)], [(2, "conversion")])


def test_the_end_of_a_day_is_no_null(records):
    result = records(as_parquet(pa.table({"at": pa.array([None, 86_400 * 10**6], pa.time64("us"))})))

    assert (result.values, result.faults) == ([(None,)], [(2, "conversion")])
