"""Which files a sensor or a trigger waits for."""

from typing import Self
from urllib.parse import urlsplit

from pydantic import PositiveInt, model_validator

from loadbay.options.base import OneOrMore
from loadbay.options.input import Pick


class Watch(Pick):
    """The files to wait for, and the load whose ledger says which of them are done."""

    skip_folders: OneOrMore[str] = []
    """Subfolders that are never searched, such as the load's archive, by their whole paths."""
    max_files: PositiveInt = 1000
    """The most files to give at once. Airflow maps a task over at most 1,024 by default."""
    destination_conn_id: str | None = None
    """The connection that holds the ledger."""
    destination_table: str | dict[str, str] | None = None
    """The load's table. With it, files that the load has dealt with are left out."""
    feed: str | None = None
    """The load's `feed`, if it has one."""
    ledger_table: str = "loadbay_ledger"
    """The load's `ledger_table`."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.path is None:
            raise ValueError("path is missing")
        if self.destination_table and not self.destination_conn_id:
            raise ValueError("destination_table needs destination_conn_id")
        if urlsplit(self.destination_conn_id or "").password:
            raise ValueError("a password in a DAG is stored and shown; put it in a connection, and give its id")
        return self
