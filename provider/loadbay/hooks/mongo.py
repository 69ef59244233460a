"""A connection of the mongo provider, as a source."""

from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseHook

from loadbay.hooks.lookup import get_connection
from loadbay.options.errors import OptionError

if TYPE_CHECKING:
    from pymongo import MongoClient


class MongoSourceHook(BaseHook):
    """Takes the credentials and the way to connect from the mongo provider."""

    def __init__(self, conn_id: str) -> None:
        super().__init__()
        self.conn_id = conn_id

    def get_conn(self) -> "MongoClient[Any]":
        from airflow.providers.mongo.hooks.mongo import MongoHook

        from loadbay.sources.mongo.reader import translated

        if (kind := get_connection(self.conn_id).conn_type) != "mongo":
            raise OptionError(f"The connection {self.conn_id!r} is of type {kind!r}. Give one of type 'mongo'.")
        with translated():
            return MongoHook(mongo_conn_id=self.conn_id).get_conn()
