"""Starts real servers on free loopback ports, and stops them."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest


def program(name, *folders):
    """A program's path. Without it a test skips; in CI it fails."""
    if path := shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"], "/usr/sbin"])):
        return path
    missing(f"{name} is not installed")


def missing(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}.")
        time.sleep(0.05)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def server_folder(owner=None):
    """A short path, since sockets go in it. Where we are root, it belongs to the user that the server runs as."""
    with tempfile.TemporaryDirectory(prefix="loadbay-test-", dir="/tmp", ignore_cleanup_errors=True) as folder:
        if owner:
            shutil.chown(folder, owner)
        yield Path(folder)


def unprivileged(user):
    """The user for a server that refuses to run as root."""
    return user if os.geteuid() == 0 else None


@contextmanager
def serving(command, port, log, stop=signal.SIGTERM, **options):
    with log.open("wb") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, cwd=log.parent, **options)
    try:
        wait_until(lambda: process.poll() is not None or is_listening(port), f"{command[0]} to listen")
        assert process.poll() is None, log.read_text()
        yield process
    finally:
        process.send_signal(stop)
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
