"""Key-value and regex files to typed Parquet, and unwrapping. All are timed inside this process."""

import re
import shlex
import shutil
import subprocess
import zipfile
from collections.abc import Callable
from contextlib import closing
from decimal import Decimal
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import polars as pl

from benchmarks import orders
from benchmarks.harness import FOLDER, Bench, Job
from benchmarks.reading import read_to
from benchmarks.totals import SCHEMA, check_parquet
from loadbay.files.unwrap import Unwrapper
from loadbay.files.workspace import workspace
from loadbay.options.input import Input
from loadbay.read.intake import digest
from tests.servers.pgp import Gpg, running_gpg

ROWS = 500_000
TEXT, PARQUET, PLAIN = FOLDER / "lines.txt", FOLDER / "lines.parquet", FOLDER / "lines.plain"
LOG_LINE = '{updated_at} #{order_id} customer {customer_id} "{name}" <{email}> {country}-{zip} {quantity}x {amount} '
LOG_LINE += "on {order_date} [{active}] {note}"
PATTERN = (
    r'(?P<updated_at>\S+ \S+) #(?P<order_id>\d+) customer (?P<customer_id>\d+) "(?P<name>[^"]*)" <(?P<email>[^>]*)> '
    r"(?P<country>[A-Z]+)-(?P<zip>\d+) (?P<quantity>\d+)x (?P<amount>\S+) on (?P<order_date>\S+) "
    r"\[(?P<active>[a-z]+)\] (?P<note>.*)"
)


def run(bench: Bench) -> None:
    frame = orders.orders(bench.rows(ROWS), seed=11)
    text, check = orders.as_text(frame), partial(check_parquet, PARQUET, orders.totals(frame, 0))

    def compare(job: str, record: pl.Expr, file_format: dict[str, str], peer: str, parse: Callable[[], object]) -> None:
        orders.write_lines(text.select(record).to_series(), TEXT)
        ours = bench.time(Job(partial(with_loadbay, file_format), check))
        theirs = bench.time(Job(lambda: with_pandas(parse()), check))
        bench.report(f"{job} to Parquet, {frame.height:,} rows", ours, peer, theirs, faster=2)

    pairs = [pl.format(f"{name}={{}}", name) for name in text.columns]
    blocks = pl.concat_str(pairs, separator="\n", ignore_nulls=True) + "\n"
    compare("Key-value blocks", blocks, {"kind": "keyvalue"}, "str.split, pandas", lambda: split("\n\n", "\n"))
    inline = {"kind": "keyvalue", "record_separator": "newline", "pair_separator": "|"}
    lines = pl.concat_str(pairs, separator="|", ignore_nulls=True)
    compare("Key-value lines", lines, inline, "str.split, pandas", lambda: split("\n", "|"))
    values = [pl.col(name).fill_null("") for name in re.findall(r"\{(\w+)\}", LOG_LINE)]
    log = pl.format(re.sub(r"\{\w+\}", "{}", LOG_LINE), *values)
    compare("Regex", log, {"kind": "regex", "pattern": PATTERN}, "re, pandas", matched)
    unwrapping(bench, bench.stack.enter_context(running_gpg()))


def with_loadbay(file_format: dict[str, str]) -> None:
    read_to(PARQUET, TEXT, file_format, SCHEMA)


def split(records: str, pairs: str) -> pd.DataFrame:
    """pandas reads neither format, so the peers are the shortest plain Python, with no checks."""
    parts = TEXT.read_text(encoding="utf-8").strip().split(records)
    return pd.DataFrame([dict(pair.split("=", 1) for pair in record.split(pairs)) for record in parts])


def matched() -> pd.DataFrame:
    pattern = re.compile(PATTERN)
    frame = pd.DataFrame(pattern.findall(TEXT.read_text(encoding="utf-8")), columns=list(pattern.groupindex))
    return frame.replace({"note": {"": None}})


def with_pandas(frame: pd.DataFrame) -> None:
    frame = frame.astype(dict.fromkeys(("order_id", "customer_id", "quantity"), "int64"))
    frame.assign(
        amount=frame["amount"].map(Decimal),
        order_date=pd.to_datetime(frame["order_date"], format="ISO8601"),
        updated_at=pd.to_datetime(frame["updated_at"], format="ISO8601"),
        active=frame["active"] == "true",
    ).to_parquet(PARQUET)


def unwrapping(bench: Bench, gpg: Gpg) -> None:
    source, _ = bench.orders("csv", 2 * ROWS)
    packed, sealed, expected = FOLDER / "lines.zip", FOLDER / "lines.zip.pgp", digest(source, "sha256")
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(source, source.name)
    sealed.write_bytes(gpg.encrypt(packed.read_bytes()))

    def check() -> None:
        assert digest(PLAIN, "sha256") == expected
        PLAIN.unlink()

    decrypt = ["gpg", "--homedir", gpg.home, "--batch", "--disable-dirmngr", "--pinentry-mode=loopback"]
    decrypt += ["--passphrase", gpg.PASSPHRASE, "--decrypt", sealed]
    # funzip is the unzip that reads a pipe.
    pipe = f"{shlex.join(map(str, decrypt))} | funzip > {shlex.quote(str(PLAIN))}"
    ours = bench.time(Job(partial(unwrap, sealed, gpg), check))
    theirs = bench.time(Job(partial(subprocess.run, pipe, shell=True, capture_output=True), check))
    bench.report(f"Zip inside PGP, {source.stat().st_size >> 20} MB", ours, "gpg piped to funzip", theirs, faster=1)


def unwrap(path: Path, gpg: Gpg) -> None:
    """It includes importing the keys, which the peer has done beforehand."""
    secrets = SimpleNamespace(secret=lambda conn_id: gpg.connection["extra"] | {"password": gpg.PASSPHRASE})
    with workspace() as folder, closing(Unwrapper(Input(pgp={"conn_id": "key"}), secrets, folder)) as unwrapper:
        shutil.move(unwrapper.unwrap(path, path.name, folder).files[0].path, PLAIN)
