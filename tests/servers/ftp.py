"""FTP servers: pyftpdlib in a thread, and vsftpd, which has no MLSD and demands TLS session reuse."""

import shutil
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tests.support.folders import open_to_all
from tests.support.processes import free_port, program, server_folder, serving, unprivileged

PASSWORD = "ftp-s3cret"
_VSFTPD = """listen=YES
listen_address=127.0.0.1
listen_port={port}
run_as_launching_user=YES
seccomp_sandbox=NO
anon_root={root}
write_enable=YES
anon_upload_enable=YES
anon_mkdir_write_enable=YES
anon_other_write_enable=YES
anon_world_readable_only=NO
anon_umask=022
ssl_enable=YES
allow_anon_ssl=YES
force_anon_logins_ssl=YES
force_anon_data_ssl=YES
require_ssl_reuse=YES
implicit_ssl={implicit}
rsa_cert_file={folder}/server.pem
"""


@dataclass
class FtpServer:
    root: Path
    """The folder in which a login starts."""
    connection: dict
    commands: list = field(default_factory=list)
    """What pyftpdlib was sent."""


@contextmanager
def running_pyftpdlib(root, certificate=None, without=(), **overrides):
    """It does not know the commands in `without`. `overrides` replace attributes of its handler."""
    from pyftpdlib import authorizers, handlers, ioloop, servers

    base, commands = handlers.TLS_FTPHandler if certificate else handlers.FTPHandler, []

    class Handler(base):
        authorizer, auth_failed_timeout = authorizers.DummyAuthorizer(), 0
        proto_cmds = {name: command for name, command in base.proto_cmds.items() if name not in without}
        certfile, tls_control_required, tls_data_required = certificate and str(certificate.server), True, True

        def pre_process_command(self, line, cmd, arg):
            commands.append(cmd)
            super().pre_process_command(line, cmd, arg)

    Handler.authorizer.add_user("partner", PASSWORD, str(root), "elradfmw")
    server = servers.FTPServer(("127.0.0.1", 0), type("Handler", (Handler,), overrides), ioloop.IOLoop())
    stop = threading.Event()

    def serve():
        while not stop.is_set():
            server.ioloop.loop(0.02, blocking=False)
        server.close_all()

    (thread := threading.Thread(target=serve)).start()
    try:
        login = {"host": "127.0.0.1", "port": server.address[1], "login": "partner", "password": PASSWORD}
        kind = {"conn_type": "ftps", "extra": {"ca_file": str(certificate.authority)}} if certificate else {}
        yield FtpServer(root, {"conn_type": "ftp"} | login | kind, commands)
    finally:
        stop.set()
        thread.join()


@contextmanager
def running_vsftpd(certificate, implicit=False, more=""):
    """Nothing is chrooted: a whole path on the server is the path on this disk."""
    vsftpd, user, port = program("vsftpd"), unprivileged("daemon"), free_port()
    with server_folder(user) as folder:
        (root := folder / "files").mkdir()
        (folder / "server.pem").write_bytes(certificate.server.read_bytes())
        shutil.copy(certificate.authority, folder / "ca.pem")
        settings = _VSFTPD.format(port=port, root=open_to_all(root), folder=folder, implicit=["NO", "YES"][implicit])
        (folder / "vsftpd.conf").write_text(settings + more.format(folder=folder))
        if user:
            shutil.chown(folder / "vsftpd.conf", user)
        with serving([vsftpd, folder / "vsftpd.conf"], port, folder / "log", user=user):
            extra = {"ca_certificate": certificate.authority.read_text(), "implicit": implicit}
            yield FtpServer(root, {"conn_type": "ftps", "host": "127.0.0.1", "port": port, "extra": extra})


@pytest.fixture
def ftp_server(tmp_path):
    (root := tmp_path / "ftp").mkdir()
    with running_pyftpdlib(root) as server:
        yield server
