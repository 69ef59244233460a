"""Real GnuPG with freshly made keys, standing for both sides of a feed."""

import subprocess
from contextlib import contextmanager

import pytest

from tests.support.processes import program, server_folder


class Gpg:
    """`US` receives, `PARTNER` signs, and the connection does not know `STRANGER`."""

    US, PARTNER, STRANGER = "loads@example.org", "exports@partner.example", "someone@elsewhere.example"
    PASSPHRASE = "correct horse é"

    def __init__(self, home):
        self.home = home
        for address in (self.US, self.PARTNER, self.STRANGER):
            self.generate(address)
        self.connection = {
            "conn_type": "pgp",
            "password": self.PASSPHRASE,
            "extra": {"private_key": self.private_key(self.US), "public_keys": self.public_key(self.PARTNER)},
        }

    def run(self, *arguments, data=b"", passphrase=PASSPHRASE):
        command = [program("gpg"), "--homedir", self.home, "--batch", "--disable-dirmngr", "--no-auto-key-locate"]
        command += ["--trust-model=always", "--pinentry-mode=loopback", "--s2k-count=65536", "--passphrase", passphrase]
        data = data.encode() if isinstance(data, str) else data
        done = subprocess.run([*command, *arguments], input=data, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    def generate(self, address, *options, algorithm="future-default", expires="never"):
        self.run(*options, "--quick-generate-key", f"Test <{address}>", algorithm, "default", expires)

    def private_key(self, address):
        return self.run("--armor", "--export-secret-keys", f"<{address}>").decode()

    def public_key(self, address):
        return self.run("--armor", "--export", f"<{address}>").decode()

    def fingerprint(self, address):
        return self.run("--with-colons", "--list-keys", f"<{address}>").decode().split("fpr")[1].split(":")[9]

    def encrypt(self, data, *options, to=US, signer=None):
        signing = ["--sign", "--local-user", f"<{signer}>"] if signer else []
        return self.run(*options, *signing, "--encrypt", "--recipient", f"<{to}>", data=data)

    def sign(self, data, how="--sign", signer=PARTNER):
        return self.run("--local-user", f"<{signer}>", how, data=data)

    def decrypt(self, data, passphrase=PASSPHRASE):
        return self.run("--decrypt", data=data, passphrase=passphrase)


@contextmanager
def running_gpg():
    with server_folder() as home:
        (home / "gpg-agent.conf").write_text("s2k-count 65536\ndisable-scdaemon\n")
        try:
            yield Gpg(home)
        finally:
            subprocess.run([program("gpgconf"), "--homedir", home, "--kill", "gpg-agent"], check=True)


@pytest.fixture(scope="session")
def gpg():
    """`connect("our_key", gpg.connection)` makes it a connection."""
    with running_gpg() as keys:
        yield keys
