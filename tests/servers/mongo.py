import uuid
from contextlib import contextmanager

import pymongo
import pytest

from tests.support.processes import free_port, program, server_folder, serving


@contextmanager
def running_mongo():
    """A throwaway server, as its port."""
    mongod, port = program("mongod"), free_port()
    with server_folder() as folder:
        command = [mongod, "--dbpath", folder, "--bind_ip", "127.0.0.1", "--port", port, "--nounixsocket"]
        command += ["--wiredTigerCacheSizeGB", "1", "--setParameter", "diagnosticDataCollectionEnabled=false"]
        with serving(command, port, folder / "log"):
            yield port


def mongo_connection(database):
    """The Airflow connection to a pymongo database."""
    host, port = database.client.address
    return {"conn_type": "mongo", "host": host, "port": port, "schema": database.name}


@pytest.fixture(scope="session")
def mongo_client():
    with running_mongo() as port, pymongo.MongoClient("127.0.0.1", port) as client:
        yield client


@pytest.fixture
def mongo(mongo_client, connect):
    """An empty database, which the connection `mongo` leads to."""
    database = mongo_client[f"test_{uuid.uuid4().hex[:12]}"]
    connect("mongo", mongo_connection(database))
    yield database
    mongo_client.drop_database(database)
