"""OpenSSH's sshd, as an unprivileged user with keys and a configuration of its own."""

import getpass
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from tests.support.folders import open_to_all
from tests.support.processes import free_port, program, server_folder, serving, unprivileged

_CONFIG = """
ListenAddress 127.0.0.1:{port}
HostKey {folder}/host
AuthorizedKeysFile {folder}/client.pub
PidFile none
StrictModes no
UsePAM no
PasswordAuthentication no
MaxStartups 100
Subsystem sftp internal-sftp -d {folder}/files {arguments}
"""


@dataclass
class SftpServer:
    root: Path
    """Nothing is chrooted: a path on the server is the path on this disk, such as `f"{root}/out"`."""
    port: int
    user: str
    folder: Path
    """Holds the keys `host` and `client`, and the server's `log`."""

    @property
    def host_key(self):
        return (self.folder / "host.pub").read_text().strip()

    @property
    def connection(self):
        extra = {"private_key": (self.folder / "client").read_text(), "host_key": self.host_key}
        return {"conn_type": "sftp", "host": "127.0.0.1", "port": self.port, "login": self.user, "extra": extra}

    @property
    def logins(self):
        return (self.folder / "log").read_text().count("Accepted publickey")


@contextmanager
def running_sftp(arguments=""):
    """`arguments` go to the SFTP subsystem: `-P posix-rename` refuses that request."""
    sshd, keygen = program("sshd"), program("ssh-keygen")
    user, port = unprivileged("daemon"), free_port()
    with server_folder(user) as folder:
        for name in ("host", "client"):
            subprocess.run([keygen, "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", folder / name], check=True)
        if user:
            shutil.chown(folder / "host", user)
        (folder / "files").mkdir()
        (folder / "config").write_text(_CONFIG.format(port=port, folder=folder, arguments=arguments))
        with serving([sshd, "-D", "-e", "-f", folder / "config"], port, folder / "log", user=user):
            yield SftpServer(open_to_all(folder / "files"), port, user or getpass.getuser(), folder)


@pytest.fixture(scope="session")
def sshd():
    with running_sftp() as server:
        yield server


@pytest.fixture
def sftp_server(sshd):
    """The shared server, with an empty `root` of this test's own."""
    return replace(sshd, root=open_to_all(Path(tempfile.mkdtemp(dir=sshd.root))))
