"""moto's S3 server."""

import os
import sys
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import pytest

from tests.support.processes import free_port, server_folder, serving

# With these, no client here or in a child process looks for credentials anywhere but in its connection.
os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_SHARED_CREDENTIALS_FILE": os.devnull}
_KEY, _SECRET, _REGION = "loadbay-test", "loadbay-test-secret", "us-east-1"


@dataclass
class S3Server:
    endpoint: str
    bucket: str

    @property
    def connection(self):
        extra = {"endpoint_url": self.endpoint, "region_name": _REGION}
        return {"conn_type": "aws", "login": _KEY, "password": _SECRET, "extra": extra}

    def url(self, conn_id="s3"):
        """The bucket, once `connection` is added under that id."""
        return f"s3://{conn_id}@{self.bucket}"

    @cached_property
    def client(self):
        import boto3

        keys = {"aws_access_key_id": _KEY, "aws_secret_access_key": _SECRET}
        return boto3.client("s3", endpoint_url=self.endpoint, region_name=_REGION, **keys)

    def put(self, key, content):
        self.client.put_object(Bucket=self.bucket, Key=key, Body=content)

    def get(self, key):
        return self.client.get_object(Bucket=self.bucket, Key=key)["Body"].read()

    def keys(self):
        return [item["Key"] for item in self.client.list_objects_v2(Bucket=self.bucket).get("Contents", [])]


@contextmanager
def running_s3():
    """A throwaway server, as its endpoint."""
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port]
    with server_folder() as folder, serving(command, port, folder / "log"):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture(scope="session")
def s3_endpoint():
    with running_s3() as endpoint:
        yield endpoint


@pytest.fixture
def s3_server(s3_endpoint):
    """The shared server, with an empty bucket of this test's own."""
    server = S3Server(s3_endpoint, f"test-{uuid.uuid4().hex[:12]}")
    server.client.create_bucket(Bucket=server.bucket)
    return server
