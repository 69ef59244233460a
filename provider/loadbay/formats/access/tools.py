"""Runs the programs of mdbtools, and parses what they print."""

import os
import re
import shutil
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from loadbay.options.errors import DataError, OptionError

DAMAGED = (
    "The Access file is damaged, cut off or encrypted. Compact it in Access with no password, and ask for it again."
)
_BLOCK_SIZE = 4 << 20
_PAGE_BITS, _TABLE = 0xFFFFFF, "1"


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    """As `mdb-schema` names it, such as `Text (50)`."""
    properties: str

    @property
    def kind(self) -> str:
        return self.type.partition(" (")[0]


def table_pages(path: Path) -> dict[str, int]:
    """By the name of each user table, the page of its definition."""
    names = _output("mdb-tables", "-1", path).splitlines()
    objects = pl.concat(export(path, "MSysObjects")).filter(Type=_TABLE).select("Name", pl.col("Id").cast(pl.Int64))
    return {name: id_ & _PAGE_BITS for name, id_ in objects.iter_rows() if name in names}


def columns_of(path: Path, table: str) -> list[Column]:
    schema = _output("mdb-schema", "--no-not-null", f"--table={table}", path, "access")
    sections = re.split(r"(?m)^name: (.*)\n", _output("mdb-prop", path, table, check=False))
    properties = dict(zip(sections[1::2], sections[2::2], strict=True))
    found = re.findall(r"(?m)^\t\[(.*)\]\t+(.*?)(?:, )?$", schema)
    return [Column(name, type_, properties.get(name, "")) for name, type_ in found]


def row_count(path: Path, table: str) -> int:
    return int(_output("mdb-count", path, table))


def export(path: Path, table: str, descriptors: tuple[int, ...] = ()) -> Iterator[pl.DataFrame]:
    """A table as text. Random delimiters stand in for quoting, which would have to be parsed row by row."""
    between, end = (f"\x1f{uuid.uuid4().hex[:12]}" for _ in range(2))
    command = _command("mdb-export", "--no-quote", "--bin=hex", "-d", between, "-R", end, "--", path, table)
    names: list[str] = []
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=errors, env=_environment(), pass_fds=descriptors
        ) as process,
    ):
        assert process.stdout
        rest = b""
        while block := process.stdout.read(_BLOCK_SIZE):
            *lines, rest = (rest + block).split(end.encode())
            if lines:
                names = names or lines.pop(0).decode().split(between)
                yield _split(lines, between, names)
        failed = process.wait() or rest
        errors.seek(0)
        if failed or any(b"unsupported data type" not in line for line in errors):
            raise DataError(DAMAGED)


def _split(lines: list[bytes], between: str, names: list[str]) -> pl.DataFrame:
    try:
        text = pl.Series(lines, dtype=pl.Binary).cast(pl.String)
    except pl.exceptions.PolarsError:
        raise DataError(DAMAGED) from None
    fields = text.str.split_exact(between, len(names) - 1).struct.rename_fields(names).struct.unnest()
    return fields.select(pl.all().replace("", None))


def _output(program: str, *arguments: str | Path, check: bool = True) -> str:
    done = subprocess.run(_command(program, *arguments), capture_output=True, env=_environment())
    if check and done.returncode:
        raise DataError(DAMAGED)
    return done.stdout.decode(errors="replace")


def _command(program: str, *arguments: str | Path) -> list[str]:
    if (found := shutil.which(program)) is None:
        raise OptionError(f"Access files need {program}. Install mdbtools on the worker.")
    return [found, *(str(part.absolute() if isinstance(part, Path) else part) for part in arguments)]


def _environment() -> dict[str, str]:
    """The worker's locale and its own MDB settings would change the text."""
    return {name: value for name, value in os.environ.items() if not name.startswith("MDB")} | {"LC_ALL": "C.UTF-8"}
