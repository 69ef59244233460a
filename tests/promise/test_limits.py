"""Past each default limit, the real command refuses within a memory cap and names the option to raise."""

import gzip
import json
import os
import re
import subprocess
import sys
import zipfile

import openpyxl
import polars as pl
import pytest

from loadbay.options.policies import Limits
from tests.support.loading import write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts mapped memory as data")

LIMITS, MIB = Limits(), 1 << 20
CAP_KIB = 1 << 20
"""For `ulimit -d`: all private writable memory, touched or not, with the threads' stacks."""
FORMATS = {"regex": {"pattern": "(?P<a>.*)"}, "keyvalue": {}, "fixed": {"header": False}, "sdmx": {}}


def endless(start, filler=b"x"):
    """A record that is larger than the cap. What follows its start is a hole, which takes no disk."""

    def make(path):
        write(path, start + filler * (LIMITS.record_size + 8 * MIB))
        os.truncate(path, 1100 * MIB)

    return make


def wide(each, between="", around="{}"):
    return lambda path: write(path, around.format(between.join(map(each.format, range(300_000)))))


def deep(start, opening, closing, end):
    return lambda path: write(path, start + opening * 200_000 + closing * 200_000 + end)


def crowded(start, each, end):
    """Millions of values, in fewer bytes than a record may have."""
    return lambda path: write(path, start + each * (24 * MIB // len(each)) + end)


def wide_parquet(path):
    pl.DataFrame({f"c{n}": [1] for n in range(LIMITS.columns + 1)}).write_parquet(path)


def bomb(path):
    write(path, gzip.compress(b"1,2\n" * 4 * MIB) * 200)


def huge_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.csv", "a\n1\n")
        # A hole makes it large, so that it does not pass the ratio first.
        archive.start_dir = LIMITS.unpacked_size // LIMITS.unpack_ratio + MIB
        archive.getinfo("a.csv").file_size = LIMITS.unpacked_size + 1


def crowded_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        for n in range(LIMITS.members + 1):
            archive.writestr(f"{n}.csv", "a\n1\n")


def far_cell(path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "a", 1
    book.save(path)


CASES = {
    "record_size": {
        "a.csv": endless(b"a,b\n1,"),
        "quoted.csv": endless(b'a,b\n1,"'),
        "header.csv": endless(b""),
        "a.fixed": endless(b"a b\n"),
        "a.keyvalue": endless(b"a=1\n\na="),
        "lines.keyvalue": lambda path: write(path, b"a=1\n" * 12 * MIB),
        "a.regex": endless(b"a\n"),
        "a.jsonl": endless(b'{"a":"'),
        "a.json": endless(b'[{"a":"'),
        "a.xml": endless(b"<t><r><a>"),
    },
    "record_values": {
        "a.json": crowded(b'[{"a":[', b"1,", b"1]}]"),
        "a.jsonl": crowded(b'{"a":[', b"1,", b"1]}\n"),
        "a.xml": crowded(b"<t><r/><r>", b"<a/>", b"</r></t>"),
        "attributes.xml": crowded(b"<t><r/><r", b' a=""', b"/></t>"),
        "a.rss": crowded(b"<rss><channel><item>", b"<category/>", b"</item></channel></rss>"),
        "a.sdmx": crowded(b"<CompactData><DataSet><Obs>", b"<a/>", b"</Obs></DataSet></CompactData>"),
    },
    "columns": {
        "a.csv": wide("c{}", ",", "{0}\n{0}\n"),
        "long.csv": lambda path: write(path, b"a," * 12 * MIB + b"\n1\n"),
        "a.fixed": wide("c{}", " ", "{0}\n{0}\n"),
        "a.keyvalue": wide("c{}=1\n"),
        "a.jsonl": wide('{{"c{}":1}}\n'),
        "a.json": wide('"c{}":1', ",", "[{{{}}}]"),
        "a.xml": wide("<c{0}>1</c{0}>", "", "<t><r>{}</r><r/></t>"),
        "attributes.xml": wide(' c{}="1"', "", "<t{}><r/><r/></t>"),
        "a.parquet": wide_parquet,
    },
    "depth": {
        "a.json": deep('[{"a":', "[", "]", "}]"),
        "a.jsonl": deep('{"a":', "[", "]", "}\n"),
        "a.xml": deep("<t><r>", "<a>", "</a>", "</r></t>"),
    },
    "unpacked_size": {"a.zip": huge_zip},
    "unpack_ratio": {"a.csv.gz": bomb},
    "members": {"a.zip": crowded_zip},
    "sheet_cells": {"a.xlsx": far_cell},
}


def test_every_limit_has_a_case():
    assert set(CASES) == set(Limits.model_fields)


@pytest.mark.parametrize(("limit", "name"), [(limit, name) for limit, files in CASES.items() for name in files])
def test_a_refusal_names_its_limit(sqlite_bay, limit, name):
    path = sqlite_bay.inbox / name
    CASES[limit][name](path)
    done = load_capped(sqlite_bay, path)

    said = done.stdout + done.stderr
    assert (done.returncode, "Traceback" in said) == (1, False), said
    assert re.search(rf"limits\.{limit}\b", said), said
    assert len(said) < 2000
    assert not sqlite_bay.db.has_table("t")


def test_a_record_just_below_the_limit_loads(sqlite_bay):
    size = LIMITS.record_size - 100
    done = load_capped(sqlite_bay, sqlite_bay.put("a.csv", f'a,b\n1,"{"x" * size}"\n2,y\n'))

    assert sqlite_bay.rows("a, length(b)") == [(1, size), (2, 1)], done.stderr


def test_a_row_of_millions_of_fields_is_one_bad_record(sqlite_bay):
    crowded(b"a,b\n1,2\n", b"1,", b"\n3,4\n")(path := sqlite_bay.inbox / "a.csv")
    done = load_capped(sqlite_bay, path)

    assert "1 x too_many_fields, line 3" in done.stdout + done.stderr


def load_capped(bay, path):
    kind = path.suffix[1:]
    options = ["--format", json.dumps({"kind": kind} | FORMATS[kind])] if kind in FORMATS else []
    load = ["load", path, "--to", bay.db.url, "--table", "t", "--mode", "append", *options]
    command = ["sh", "-c", f'ulimit -d {CAP_KIB} && exec "$@"', "sh", sys.executable, "-m", "loadbay", *load]
    # Each thread reserves memory, so the cap must not depend on the machine's cores.
    threads = dict.fromkeys(["POLARS_MAX_THREADS", "OMP_NUM_THREADS"], "2")

    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | threads, timeout=300)
    path.unlink()
    return done
