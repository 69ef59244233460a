import asyncio
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import asyncssh
import pytest

from loadbay import OptionError, ServiceError, TransientError
from tests.servers.sftp import running_sftp
from tests.support.loading import write
from tests.support.processes import free_port
from tests.support.relay import relaying

CONTENT = os.urandom(4_000_000)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No keys, agent or configuration of the developer's."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)


def other_key():
    return asyncssh.generate_private_key("ssh-ed25519")


@pytest.fixture
def password_server(tmp_path):
    """asyncssh's own server, since an unprivileged sshd cannot check passwords."""
    key, attempts, loop = asyncssh.generate_private_key("ssh-rsa"), [], asyncio.new_event_loop()

    class Server(asyncssh.SSHServer):
        def password_auth_supported(self):
            return True

        def kbdint_auth_supported(self):
            return False

        def validate_password(self, username, password):
            attempts.append(password)
            return (username, password) == ("partner", "s3cret")

    async def listen():
        options = {"server_factory": Server, "sftp_factory": lambda chan: asyncssh.SFTPServer(chan, bytes(tmp_path))}
        return await asyncssh.listen("127.0.0.1", 0, server_host_keys=[key], **options)

    server = loop.run_until_complete(listen())
    (thread := threading.Thread(target=loop.run_forever)).start()
    # The stock hook takes an RSA key without its type.
    extra = {"host_key": key.export_public_key().decode().split()[1]}
    yield (
        {"conn_type": "sftp", "host": "127.0.0.1", "port": server.get_port(), "login": "partner", "extra": extra},
        attempts,
    )
    for stop in (server.close, loop.stop):
        loop.call_soon_threadsafe(stop)
    thread.join()


def test_a_password_is_tried_once(password_server, opened, tmp_path):
    connection, attempts = password_server
    write(tmp_path / "a", "x")
    with pytest.raises(ServiceError, match="login was refused") as caught:
        opened(connection | {"password": "wr0ng"}).stat("/a")
    assert attempts == ["wr0ng"] and "wr0ng" not in str(caught.value)
    with closing(opened(connection | {"password": "s3cret"})) as location:
        assert location.stat("/a").size == 1


def test_no_password_goes_to_an_unknown_host(password_server, opened):
    connection, attempts = password_server
    with pytest.raises(ServiceError, match="host_key"):
        opened(connection | {"password": "s3cret", "extra": {}}).stat("/")
    assert attempts == []


def test_a_changed_host_key_is_refused(sftp_server, opened):
    with pytest.raises(ServiceError, match="host key is unknown or has changed"):
        opened(sftp_server.connection, host_key=other_key().export_public_key().decode()).stat("/")


@pytest.mark.parametrize("way", ["keyscan", "several", "known_hosts", "unchecked"])
def test_ways_to_trust_a_host(sftp_server, opened, tmp_path, way):
    line, extra = f"[127.0.0.1]:{sftp_server.port} {sftp_server.host_key}\n", {"host_key": ""}
    if way == "known_hosts":
        write(tmp_path / ".ssh/known_hosts", line)
    extra |= {
        "keyscan": {"host_key": f"# 127.0.0.1 SSH-2.0\n{line}"},
        "several": {"host_key": other_key().export_public_key().decode() + sftp_server.host_key},
        "unchecked": {"no_host_key_check": "true"},
    }.get(way, {})
    assert opened(sftp_server.connection, **extra).list(str(sftp_server.root)) == []


def test_an_encrypted_key_file(sftp_server, opened, tmp_path):
    key = asyncssh.read_private_key(sftp_server.folder / "client").export_private_key("pkcs8-pem", "open sesame")
    extra = {"private_key": "", "key_file": str(write(tmp_path / "key", key))}
    assert opened(sftp_server.connection, **extra, private_key_passphrase="open sesame").stat("/").is_folder
    with pytest.raises(OptionError, match="private_key_passphrase does not open"):
        opened(sftp_server.connection, **extra, private_key_passphrase="barley")


def test_the_stock_hooks_other_extras(sftp_server, opened):
    extra = {"compress": "true", "ciphers": ["aes256-ctr"], "disabled_algorithms": {"kex": ["curve25519-sha256"]}}
    assert opened(sftp_server.connection, **extra).stat("/").is_folder
    with pytest.raises(ServiceError, match="ciphers"):
        opened(sftp_server.connection, ciphers=["aes128-cbc"]).stat("/")
    with pytest.raises(OptionError, match="algorithm"):
        opened(sftp_server.connection, ciphers=["rot13"]).stat("/")


def test_one_login_serves_a_task_and_its_threads(sftp_server, connect, locations, tmp_path):
    connect("partner", sftp_server.connection)
    before, paths = sftp_server.logins, [f"{sftp_server.root}/{at}/a" for at in range(8)]
    for path in paths:
        locations.at(path, "partner").upload(write(tmp_path / "a", "x"), path)
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda path: locations.at(path, "partner").stat(path), paths))
    locations.close()
    assert sftp_server.logins == before + 1
    assert "loadbay-sftp" not in {thread.name for thread in threading.enumerate()}


@pytest.mark.parametrize("stalls", [False, True])
def test_broken_transfers_start_again_and_leave_nothing(sftp_server, opened, tmp_path, stalls):
    path = f"{sftp_server.root}/a"
    with relaying(sftp_server.port) as relay:
        location = opened(sftp_server.connection | {"port": relay.port}, timeout=2)
        relay.stalls, relay.cuts = stalls, [1_000_000]
        location.upload(write(tmp_path / "up", CONTENT), path)
        assert (relay.cuts, [file.name for file in sftp_server.root.iterdir()]) == ([], ["a"])
        relay.cuts = [1_000_000]
        assert location.download(path, tmp_path / "down").read_bytes() == CONTENT
        assert relay.cuts == []


def test_an_upload_that_keeps_breaking_leaves_the_old_file(sftp_server, opened, tmp_path):
    old = write(sftp_server.root / "a", "old")
    with relaying(sftp_server.port) as relay:
        relay.cuts = [1_000_000] * 4
        with pytest.raises(TransientError, match=r"Cannot write sftp://.*/a"):
            opened(sftp_server.connection | {"port": relay.port}).upload(write(tmp_path / "up", CONTENT), str(old))
    assert old.read_text() == "old"


def test_a_server_that_is_down_or_silent_is_transient(sftp_server, opened):
    with pytest.raises(TransientError):
        opened(sftp_server.connection | {"port": free_port()}).stat("/")
    with relaying(sftp_server.port) as relay:
        relay.stalls, relay.cuts = True, [0] * 4
        with pytest.raises(TransientError, match="no answer in time"):
            opened(sftp_server.connection | {"port": relay.port}, timeout=0.1).stat("/")


def test_a_file_is_replaced_where_the_server_has_only_plain_requests(opened, tmp_path):
    with running_sftp("-P posix-rename,fsync,limits") as server:
        old = write(server.root / "a", "old")
        opened(server.connection).upload(write(tmp_path / "up", CONTENT), "a")
        assert (list(server.root.iterdir()), old.read_bytes()) == ([old], CONTENT)
