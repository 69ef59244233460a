"""XML, JSON, JSON Lines and SDMX-ML read to Parquet inside one process, beside pandas and the SDMX library sdmx1."""

import json
import shutil
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas as pd
import polars as pl

from benchmarks import orders
from benchmarks.harness import FOLDER, LOADBAY, Bench, Job
from benchmarks.reading import read_to
from benchmarks.totals import SCHEMA, check_parquet

ROWS, NESTED_ROWS, OBSERVATIONS = 100_000, 60_000, 50_000
OUTPUT = FOLDER / "trees"
FIRST = OUTPUT / "part-00000.parquet"
PARENTS, CHILDREN = (OUTPUT / table / FIRST.name for table in ("customers", "orders"))
TEXT = dict.fromkeys(("email", "name", "country", "zip", "note", "amount"), "str")
DATES = ["order_date", "updated_at"]
FLAT = {"xml": ("XML", "read_xml", 3), "json": ("JSON", "read_json", 2), "jsonl": ("JSON Lines", "read_json", 2)}


def run(bench: Bench) -> None:
    for kind in FLAT:
        flat(bench, kind)
        memory(bench, kind)
    nested(bench)
    observations(bench)
    shutil.rmtree(OUTPUT)


def to_parquet(path: Path, file_format: Any, schema: Any) -> None:
    read_to(OUTPUT, path, file_format, schema)


def emptied() -> None:
    shutil.rmtree(OUTPUT, ignore_errors=True)
    for path in (PARENTS, CHILDREN):
        path.parent.mkdir(parents=True)


def typed(frame: pd.DataFrame) -> pd.DataFrame:
    """The types that our schema gives."""
    dates = {name: pd.to_datetime(frame[name], format="ISO8601") for name in DATES}
    return frame.assign(amount=frame["amount"].map(Decimal), **dates)


def compare(
    bench: Bench, job: str, ours: Callable[[], object], peer: str, theirs: Callable[[], object], check: Any, goal: float
) -> None:
    mine, other = (bench.time(Job(work, check, emptied)) for work in (ours, theirs))
    bench.report(f"{job} to Parquet", mine, peer, other, faster=goal)


def flat(bench: Bench, kind: str) -> None:
    (path, expected), (title, peer, goal) = bench.orders(kind, ROWS), FLAT[kind]

    def with_pandas() -> None:
        if kind == "xml":
            # read_xml cannot be told that NA is a country.
            frame = pd.read_xml(path, dtype=TEXT).fillna({"country": "NA"})
        else:
            frame = pd.read_json(path, lines=kind == "jsonl", dtype=TEXT, convert_dates=False)
        typed(frame).to_parquet(FIRST)

    def check() -> None:
        check_parquet(FIRST, expected)

    compare(bench, title, lambda: to_parquet(path, kind, SCHEMA), f"pandas `{peer}`", with_pandas, check, goal)


def memory(bench: Bench, kind: str) -> None:
    def job(rows: int) -> Job:
        path, expected = bench.orders(kind, rows)
        command = [*LOADBAY, "read", path, "--schema", json.dumps(SCHEMA), "--output", FIRST]
        return Job(command, lambda: check_parquet(FIRST, expected), emptied)

    bench.report_memory(f"{FLAT[kind][0]} to Parquet, ten times the rows", job(ROWS).time(), job(10 * ROWS).time())


def nested(bench: Bench) -> None:
    """Customers with three orders each, to two tables."""
    frame = orders.orders(bench.rows(NESTED_ROWS), seed=7)
    expected = orders.totals(frame, 0)
    text = orders.as_text(frame).with_columns(key=pl.col("order_id").cast(pl.Int64) // 3)
    keys = set(text["key"])
    schema = {
        "customers": [{"name": "key", "type": "integer"}],
        "orders": [*SCHEMA, {"name": "key", "source": "../key", "type": "integer"}],
    }
    xml, document = FOLDER / "nested.xml", FOLDER / "nested.json"
    order = pl.concat_str(pl.format(f"<{name}>{{}}</{name}>", name).fill_null("") for name in frame.columns)
    customers = text.group_by("key", maintain_order=True).agg(order=("<order>" + order + "</order>").str.join())
    lines = customers.select(pl.format('<customer key="{}">{}</customer>', "key", "order")).to_series()
    orders.write_lines(lines, xml, "<customers>\n", "</customers>\n")
    text.group_by("key", maintain_order=True).agg(orders=pl.struct(frame.columns)).write_json(document)

    def pandas_xml() -> None:
        parents = pd.read_xml(xml, attrs_only=True)
        parents.to_parquet(PARENTS)
        # read_xml cannot reach a parent's value, so this side does without the key.
        typed(pd.read_xml(xml, xpath="./customer/order", dtype=TEXT).fillna({"country": "NA"})).to_parquet(CHILDREN)

    def pandas_json() -> None:
        parsed = json.loads(document.read_bytes())
        pd.DataFrame(parsed, columns=["key"]).to_parquet(PARENTS)
        children = typed(pd.json_normalize(parsed, "orders", ["key"]))
        numbers = dict.fromkeys(("order_id", "customer_id", "quantity", "key"), "int64")
        children.astype(numbers).assign(active=children["active"] == "true").to_parquet(CHILDREN)

    def check() -> None:
        assert set(pl.read_parquet(PARENTS)["key"]) == keys
        check_parquet(CHILDREN, expected)

    for title, path, tables, peer, work in (
        ("XML", xml, ("/customers/customer", "/customers/customer/order"), "read_xml", pandas_xml),
        ("JSON", document, (".", "orders"), "json_normalize", pandas_json),
    ):
        file_format = {"kind": path.suffix[1:], "tables": dict(zip(schema, tables, strict=True))}

        def ours(path: Path = path, file_format: Any = file_format) -> None:
            to_parquet(path, file_format, schema)

        compare(bench, f"Nested {title}, two tables,", ours, f"pandas `{peer}`", work, check, 2)


def observations(bench: Bench) -> None:
    import sdmx

    path, count = FOLDER / "observations.sdmx.xml", bench.rows(OBSERVATIONS) // 100
    spaces = " ".join(
        f'xmlns:{name[0]}="http://www.sdmx.org/resources/sdmxml/schemas/v2_1/{name}"'
        for name in ("message", "common", "data/generic")
    )
    header = (
        "<m:Header><m:ID>B</m:ID><m:Test>true</m:Test><m:Prepared>2025-01-01T00:00:00</m:Prepared><m:Sender id='B'/>"
        "<m:Structure structureID='S' dimensionAtObservation='TIME_PERIOD'>"
        "<c:Structure><Ref agencyID='B' id='S' version='1.0'/></c:Structure></m:Structure></m:Header>"
    )
    status = "<d:Attributes><d:Value id='OBS_STATUS' value='A'/></d:Attributes>"
    series = (
        f"<d:Series><d:SeriesKey><d:Value id='FREQ' value='A'/><d:Value id='AREA' value='A{area}'/></d:SeriesKey>\n"
        + "".join(
            f"<d:Obs><d:ObsDimension value='{1900 + year}'/><d:ObsValue value='{area}.25'/>{status}</d:Obs>\n"
            for year in range(100)
        )
        + "</d:Series>"
        for area in range(count)
    )
    data = f"<m:DataSet structureRef='S'>{''.join(series)}</m:DataSet>"
    path.write_text(f"<m:GenericData {spaces}>{header}{data}</m:GenericData>")
    schema = ["FREQ", "AREA", "TIME_PERIOD", "OBS_STATUS", {"name": "value", "source": "OBS_VALUE", "type": "float"}]

    def with_sdmx1() -> None:
        frame = sdmx.to_pandas(sdmx.read_sdmx(path), attributes="o").reset_index()
        frame.astype({"OBS_STATUS": "str"}).to_parquet(FIRST)

    def check() -> None:
        values = pl.read_parquet(FIRST)["value"]
        assert (len(values), values.sum()) == (100 * count, 100 * sum(area + 0.25 for area in range(count)))

    compare(bench, "SDMX-ML", lambda: to_parquet(path, "sdmx", schema), "sdmx1", with_sdmx1, check, 2)
