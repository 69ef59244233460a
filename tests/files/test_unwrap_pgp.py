"""PGP, against real GnuPG."""

import gzip
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from loadbay import DataError, OptionError, ServiceError
from loadbay.hooks.lookup import get_connection
from tests.files.wrapping import CSV, zipped
from tests.support.loading import counts, read, statuses, write
from tests.support.processes import server_folder, wait_until

ROWS = [("1", "Ayr"), ("2", "Rye")]
LONG = "id,town\n" + "".join(f"{n},{random.Random(n).random()}\n" for n in range(9000))


def agents(folder):
    """The gpg processes that work in this folder."""
    listing = subprocess.run(["ps", "-eww", "-o", "args"], capture_output=True, text=True).stdout
    return [line for line in listing.splitlines() if "gpg" in line and str(folder) in line]


@pytest.fixture(autouse=True)
def private_folder(monkeypatch):
    """Every test also shows that no file and no agent is left."""
    with server_folder() as folder:
        monkeypatch.setattr(tempfile, "tempdir", str(folder))
        yield folder
        assert [path for path in folder.rglob("*") if not path.is_dir()] == []
        wait_until(lambda: not agents(folder), "the agent to end", 5)


@pytest.fixture
def opened(gpg, connect, tmp_path):
    def opened(content, name="a.csv.pgp", connection=None, limits=None, **pgp):
        connect("key", gpg.connection | (connection or {}))
        return read(write(tmp_path / name, content), tmp_path, pgp={"conn_id": "key"} | pgp, limits=limits or {})

    return opened


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


@pytest.mark.parametrize(
    "options",
    [[], ["--armor"], ["--textmode"], ["-z0"], ["--compress-algo=bzip2"], ["--throw-keyids"], ["--symmetric"]],
    ids=str,
)
def test_signed_and_encrypted_from_a_pipe(opened, gpg, options):
    result = opened(gpg.encrypt(CSV, *options, signer=gpg.PARTNER), signed_by=gpg.PARTNER, recipient=gpg.US)

    assert result.values == ROWS
    assert "signature" in result.report.checks


def test_it_is_known_by_its_content(opened, gpg):
    notepad = b"\xef\xbb\xbf" + gpg.encrypt(CSV, "--armor").replace(b"\n", b"\r\n")

    for content in (gpg.encrypt(CSV), gpg.sign(CSV), gpg.sign(CSV, "--clearsign"), notepad):
        assert opened(content, "a.csv").values == ROWS


def test_rsa_and_several_recipients(opened, gpg):
    gpg.generate("rsa@example.org", algorithm="default")
    content = gpg.encrypt(CSV, "--recipient", gpg.STRANGER, to="rsa@example.org")

    assert opened(content, "a.csv", {"extra": {"private_key": gpg.private_key("rsa@example.org")}}).values == ROWS


def test_any_nesting(opened, gpg):
    signed_first = gpg.encrypt(gpg.sign(gzip.compress(CSV)))
    inside_a_zip = zipped({"a.csv.gpg": gpg.encrypt(CSV, signer=gpg.PARTNER)})

    assert opened(signed_first, signed_by=gpg.fingerprint(gpg.PARTNER)).values == ROWS
    assert opened(inside_a_zip, "a.zip", signed_by=gpg.PARTNER).values == ROWS


def test_a_passphrase_alone(opened, gpg):
    content = gpg.run("--symmetric", data=CSV)

    assert opened(content, connection={"extra": {}}).values == ROWS
    with pytest.raises(DataError, match="password of 'key' does not open it"):
        opened(content, connection={"extra": {}, "password": "another"})


@pytest.mark.parametrize("signer", [None, "STRANGER"])
@pytest.mark.parametrize("options", [[], ["-z0"], ["--armor"]], ids=str)
def test_damage_fails_the_file(opened, gpg, options, signer):
    whole = gpg.encrypt(LONG, *options, signer=signer and gpg.STRANGER)
    middle = len(whole) // 2

    assert len(opened(whole).rows) == 9000
    for content in (whole[:middle], whole[:-50], whole[:40], flipped(whole, middle), whole + whole):
        with pytest.raises(DataError, match=r"damaged|several PGP messages|text outside"):
            opened(content)


def test_a_signed_file_that_was_altered_or_cut(opened, gpg):
    with pytest.raises(DataError, match="signature does not match"):
        opened(gpg.sign(CSV, "--clearsign").replace(b"Rye", b"Ely"))
    for signer in (gpg.PARTNER, gpg.STRANGER):
        whole = gpg.run("-z0", "--sign", "--local-user", signer, data=LONG)
        for content in (whole[:9000], whole[:-20], whole + whole):
            with pytest.raises(DataError, match=r"damaged|several PGP messages|text outside"):
                opened(content)


@pytest.mark.parametrize("before", [True, False])
def test_records_outside_an_armoured_message_are_not_dropped(opened, gpg, before):
    for message in (gpg.sign(CSV, "--clearsign"), gpg.encrypt(CSV, "--armor")):
        with pytest.raises(DataError, match="text outside"):
            opened(b"3,Ely\n" + message if before else message + b"3,Ely\n")


def test_no_integrity_protection(opened, gpg):
    with pytest.raises(DataError, match="no integrity protection"):
        opened(gpg.encrypt(CSV, "--rfc2440", "--cipher-algo=CAST5"))


def test_signed_by(opened, gpg):
    refused = [
        ("a.csv.pgp", gpg.encrypt(CSV), "It is not signed"),
        ("a.csv", CSV, "It is not signed"),
        ("a.csv.pgp", gpg.encrypt(CSV, signer=gpg.STRANGER), "not in the connection's public_keys"),
        ("a.csv.pgp", gpg.encrypt(CSV, signer=gpg.US), "not in pgp.signed_by"),
        ("a.zip", zipped({"a.csv.pgp": gpg.sign(CSV), "b.csv": CSV}), "Member b.csv: It is not signed"),
    ]
    for name, content, message in refused:
        with pytest.raises(DataError, match=message):
            opened(content, name, signed_by=gpg.PARTNER)
    with pytest.raises(OptionError, match="no key with that address"):
        opened(gpg.sign(CSV), signed_by=gpg.PARTNER[1:])


def test_an_expired_signer(opened, gpg):
    past = "--faked-system-time=20200101T000000!"
    gpg.generate("old@partner.example", past, expires="1y")
    content = gpg.run(past, "--sign", "--local-user=old@partner.example", data=CSV)
    connection = {"extra": {"public_keys": gpg.public_key("old@partner.example")}}

    assert opened(content, connection=connection).values == ROWS
    with pytest.raises(DataError, match="which has expired"):
        opened(content, connection=connection, signed_by="old@partner.example")


def test_recipient(opened, gpg):
    for name, content in (("a.csv", CSV), ("a.csv.pgp", gpg.sign(CSV))):
        with pytest.raises(DataError, match=f"not encrypted to {gpg.US}"):
            opened(content, name, recipient=gpg.US)


def test_each_fault_names_its_cause(opened, gpg, tmp_path):
    with pytest.raises(DataError, match="has no private key"):
        opened(gpg.encrypt(CSV, to=gpg.STRANGER))
    with pytest.raises(DataError, match="not a PGP message"):
        opened(CSV)
    with pytest.raises(DataError, match="Set pgp"):
        read(write(tmp_path / "a.csv.gpg", gpg.encrypt(CSV)), tmp_path)
    with pytest.raises(DataError, match=r"limits\.unpacked_size"):
        opened(gpg.encrypt(bytes(5 << 20)), limits={"unpacked_size": "1MiB"})
    for password in ("wrong", None):
        with pytest.raises(ServiceError, match="not the passphrase"):
            opened(gpg.encrypt(CSV), connection={"password": password})


@pytest.mark.parametrize("line_end", ["", " ", "\\n", "\r\n", "\n    "])
def test_a_key_that_lost_its_line_ends(opened, gpg, line_end):
    extra = {name: key.replace("\n", line_end) for name, key in gpg.connection["extra"].items()}

    assert opened(gpg.encrypt(CSV, signer=gpg.PARTNER), "a.csv", {"extra": extra}, signed_by=gpg.PARTNER).values == ROWS


def test_a_homedir_is_only_read(opened, gpg, tmp_path):
    home = shutil.copytree(gpg.home, tmp_path / "home", ignore=shutil.ignore_patterns("S.*"))
    before = {path: path.stat().st_mtime_ns for path in home.rglob("*")}

    assert opened(gpg.encrypt(CSV), connection={"extra": {"homedir": str(home)}}).values == ROWS
    assert {path: path.stat().st_mtime_ns for path in home.rglob("*")} == before


def test_a_long_temporary_path(opened, gpg, private_folder, monkeypatch):
    (long := private_folder / ("x" * 120)).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(long))

    assert opened(gpg.encrypt(CSV)).values == ROWS


@pytest.mark.parametrize("way", ["key", "passphrase"])
def test_rejects_are_encrypted(sqlite_bay, gpg, connect, way):
    bay, seal = sqlite_bay, gpg.encrypt if way == "key" else lambda data: gpg.run("--symmetric", data=data)
    connect("key", gpg.connection | ({} if way == "key" else {"extra": {}}))
    bay.put("a.csv.zip.pgp", seal(zipped({"a.csv": CSV + b"3,Ely,East\n"})))

    assert counts(bay.load(pgp={"conn_id": "key"})) == (3, 2, 1)
    reasons, rejected = sorted(bay.rejects.iterdir())
    assert reasons.name.endswith(".reasons.csv.pgp") and b"too_many_fields" in gpg.decrypt(reasons.read_bytes())
    assert b"Ely" not in rejected.read_bytes()
    assert gpg.decrypt(rejected.read_bytes()) == b"id,town\n3,Ely,East\n"


def test_the_same_content_wrapped_anew_is_a_duplicate(sqlite_bay, gpg, connect):
    connect("key", gpg.connection)
    for name in ("a", "b"):
        sqlite_bay.put(f"{name}.csv.zip.pgp", gpg.encrypt(zipped({f"{name}.csv": CSV})))

    assert list(statuses(sqlite_bay.load(pgp={"conn_id": "key"})).values()) == ["loaded", "duplicate"]
    assert len(sqlite_bay.rows()) == 2


def test_the_agent_ends_with_a_killed_process(gpg, private_folder):
    script = """if True:
        import json, sys
        from pathlib import Path
        from loadbay.files.unwrap.keyring import Keyring
        keyring = Keyring("key", json.loads(input()), Path(sys.argv[1]))
        print(keyring.gpg.home, flush=True)
        input()
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script, private_folder], **pipes) as process:
        print(json.dumps(gpg.connection["extra"]), file=process.stdin, flush=True)
        home = Path(process.stdout.readline().strip())
        assert agents(home)
        os.kill(process.pid, signal.SIGKILL)

    wait_until(lambda: not agents(home), "the agent to end", 30)
    shutil.rmtree(home)


def test_the_hook_tests_its_connection(gpg, connect):
    def tested(**changes):
        connect("key", gpg.connection | changes)
        return get_connection("key").get_hook().test_connection()

    assert tested() == (True, f"Private keys: {gpg.fingerprint(gpg.US)}. Public keys: {gpg.fingerprint(gpg.PARTNER)}.")
    for changes, message in [
        ({"password": "wrong"}, "not the passphrase"),
        ({"extra": {"private_key": gpg.public_key(gpg.US)}}, "--export-secret-keys"),
        ({"extra": {"public_keys": "not a key"}}, "holds no such key"),
        ({"extra": {"homedir": "/no/such/folder"}}, "has no pubring"),
        ({"extra": {}, "password": None}, "has no password"),
    ]:
        passed, words = tested(**changes)
        assert not passed and message in words
