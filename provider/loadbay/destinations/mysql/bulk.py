"""Sends frames with LOAD DATA LOCAL, from memory."""

import io
from typing import Any, NamedTuple

import polars as pl
import pymysql
from pymysql.constants import COMMAND

from loadbay.destinations.base import Destination
from loadbay.destinations.table import Table

_PACKET = 1 << 19
_FORMAT = "CHARACTER SET utf8mb4 FIELDS TERMINATED BY ',' ENCLOSED BY '\"' ESCAPED BY '' LINES TERMINATED BY '\\n'"


class Load(NamedTuple):
    sql: str
    data: bytes


def sendable(frame: pl.DataFrame) -> pl.DataFrame:
    """MySQL has neither booleans nor zones."""
    instants = pl.selectors.datetime(time_zone="*").dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return frame.with_columns(pl.selectors.boolean().cast(pl.Int8), instants)


def encode(db: Destination, table: Table, frame: pl.DataFrame) -> Load:
    binary = {name: f"@hex_{at}" for at, name in enumerate(frame.columns) if frame.schema[name] == pl.Binary}
    targets = ", ".join(binary.get(name) or db.quote(name) for name in frame.columns)
    decoded = ", ".join(f"{db.quote(name)} = UNHEX({variable})" for name, variable in binary.items())
    sql = f"LOAD DATA LOCAL INFILE 'loadbay' INTO TABLE {table.sql} {_FORMAT} ({targets})"
    buffer = io.BytesIO()
    # In quotes, NULL is a word like any other.
    sendable(frame).with_columns(pl.selectors.binary().bin.encode("hex")).write_csv(
        buffer, include_header=False, quote_style="non_numeric", null_value="NULL", time_format="%H:%M:%S%.6f"
    )
    return Load(f"{sql} SET {decoded}" if binary else sql, buffer.getvalue())


def send(connection: "pymysql.Connection[Any]", load: Load) -> tuple[int, int]:
    """The rows taken and the warnings. The driver's own way would put the rows on disk, and send any file asked for."""
    wire: Any = connection
    wire._execute_command(COMMAND.COM_QUERY, load.sql)
    wire._read_packet()
    for start in range(0, len(load.data), _PACKET):
        wire.write_packet(load.data[start : start + _PACKET])
    wire.write_packet(b"")
    answer = wire._read_ok_packet()
    return answer.affected_rows, answer.warning_count
