"""ftplib, with what FTPS servers ask for: implicit TLS, and the same TLS session on the data channel."""

import ftplib
import socket
import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from loadbay.options.errors import OptionError, ServiceError


@dataclass(frozen=True)
class FtpLogin:
    host: str
    port: int
    user: str
    password: str = field(repr=False)
    timeout: float
    passive: bool = True
    encoding: str = "utf-8"
    tls: ssl.SSLContext | None = None
    implicit: bool = False


class FtpClient(ftplib.FTP):
    def __init__(self, login: FtpLogin) -> None:
        # Latin-1 passes every byte through, so that one name in another encoding cannot stop a listing.
        super().__init__(timeout=login.timeout, encoding="latin-1")
        self._login = login
        try:
            self._greet()
            self._log_in()
            self.features = self._features()
            self.home = self.pwd() or "/"
        except BaseException:
            self.close()
            raise

    def decode(self, line: bytes) -> str:
        return line.decode(self._login.encoding, "surrogateescape")

    def putline(self, line: str) -> None:
        try:
            super().putline(line.encode(self._login.encoding, "surrogateescape").decode("latin-1"))
        except (ValueError, LookupError):
            raise OptionError(
                "FTP cannot send a line break, or a letter that the connection's encoding lacks."
            ) from None

    def getline(self) -> str:
        return self.decode(super().getline().encode("latin-1"))

    def ntransfercmd(self, cmd: str, rest: Any = None) -> tuple[socket.socket, int | None]:
        channel, size = super().ntransfercmd(cmd, rest)
        if isinstance(self.sock, ssl.SSLSocket):
            channel = self.sock.context.wrap_socket(channel, server_hostname=self.host, session=self.sock.session)
        return channel, size

    def _greet(self) -> None:
        self.host, self.port = self._login.host, self._login.port
        self.sock = socket.create_connection((self.host, self.port), self._login.timeout)
        self.af, self.file = self.sock.family, self.sock.makefile("r", encoding=self.encoding)
        if self._login.implicit:
            self._secure()
        self.getresp()
        if self._login.tls and not self._login.implicit:
            try:
                self.voidcmd("AUTH TLS")
            except ftplib.error_perm:
                raise ServiceError("the server does not offer TLS. Check the port and the connection's type.") from None
            self._secure()

    def _secure(self) -> None:
        assert self._login.tls and self.sock and self.file
        self.file.close()
        self.sock = self._login.tls.wrap_socket(self.sock, server_hostname=self.host)
        self.file = self.sock.makefile("r", encoding=self.encoding)

    def _log_in(self) -> None:
        try:
            self.login(self._login.user, self._login.password)
        except ftplib.error_perm as error:
            # The reply is left out, since some servers repeat what they were sent.
            raise ServiceError(
                f"the login was refused ({str(error)[:3]}). Check the connection's user and password, "
                "and whether the server demands FTPS."
            ) from None
        if self._login.tls:
            self.voidcmd("PBSZ 0")
            self.voidcmd("PROT P")
        self.set_pasv(self._login.passive)
        self.voidcmd("TYPE I")

    def _features(self) -> set[str]:
        try:
            features = {line.split()[0].upper() for line in self.sendcmd("FEAT").splitlines()[1:-1] if line.strip()}
        except ftplib.error_perm:
            return set()
        if "UTF8" in features and self._login.encoding == "utf-8":
            with suppress(ftplib.error_perm):
                self.sendcmd("OPTS UTF8 ON")
        return features
