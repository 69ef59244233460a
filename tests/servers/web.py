"""An HTTP server on a folder, with basic auth, PUT, POST and DELETE; and a certificate for servers on loopback."""

import base64
import ssl
import subprocess
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.processes import program

PASSWORD = "web-s3cret"


@dataclass
class Certificate:
    authority: Path
    server: Path
    """The certificate for 127.0.0.1, with its key."""


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    new = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
    for arguments in (
        "-subj /CN=authority -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign",
        "-subj /CN=server -keyout server.key -out server.crt -CA ca.pem -CAkey ca.key "
        "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(new + arguments.split(), cwd=folder, check=True, capture_output=True)
    (folder / "server.pem").write_text((folder / "server.crt").read_text() + (folder / "server.key").read_text())
    return Certificate(folder / "ca.pem", folder / "server.pem")


@dataclass
class WebServer:
    root: Path
    url: str = ""
    needs_login: bool = True
    routes: dict = field(default_factory=dict)
    """By path without its query: a function of the handler, which answers in place of the folder."""
    requests: list = field(default_factory=list)
    """Each as method, path and headers."""

    @property
    def connection(self):
        return {"conn_type": "http", "host": self.url, "login": "partner", "password": PASSWORD}


class _Handler(SimpleHTTPRequestHandler):
    def __init__(self, site, *arguments):
        self.site = site
        super().__init__(*arguments, directory=site.root)

    def answer(self, status, body=b"", **headers):
        """A header that is None is left out."""
        self.send_response(status)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            if value is not None:
                self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def _serve(self):
        self.site.requests.append((self.command, self.path, self.headers))
        self.body, file = (
            self.rfile.read(int(self.headers["Content-Length"] or 0)),
            Path(self.translate_path(self.path)),
        )
        login = f"Basic {base64.b64encode(f'partner:{PASSWORD}'.encode()).decode()}"
        if self.site.needs_login and self.headers["Authorization"] != login:
            self.answer(401)
        elif route := self.site.routes.get(self.path.partition("?")[0]):
            route(self)
        elif self.command in ("PUT", "POST"):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(self.body)
            self.answer(201)
        elif self.command == "DELETE" and file.is_file():
            file.unlink()
            self.answer(204)
        else:
            (super().do_HEAD if self.command == "HEAD" else super().do_GET)()

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _serve

    def log_message(self, *_):
        pass


@contextmanager
def running_web(root, certificate=None, needs_login=True):
    root.mkdir(exist_ok=True)
    site = WebServer(root, needs_login=needs_login)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, site)) as server:
        if certificate:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            context.load_cert_chain(certificate.server)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        site.url = f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield site
        finally:
            server.shutdown()


@pytest.fixture
def web_server(tmp_path):
    with running_web(tmp_path / "web") as server:
        yield server
