"""A hook for each type of connection that holds files. `get_conn` gives a `Location`, which logs in on first use."""

import re
import ssl
from contextlib import closing
from functools import cached_property
from typing import Any

from airflow.sdk import BaseHook, Connection

from loadbay.files.location import Location
from loadbay.files.remote import TIMEOUT
from loadbay.hooks.lookup import get_connection
from loadbay.options.errors import LoadbayError, OptionError


class LocationHook(BaseHook):
    conn_name_attr = "conn_id"

    def __init__(self, conn_id: str, connection: Connection | None = None) -> None:
        super().__init__()
        self.conn_id, self.connection = conn_id, connection or get_connection(conn_id)

    def get_conn(self) -> Location:
        raise NotImplementedError

    def test_connection(self) -> tuple[bool, str]:
        try:
            with closing(self.get_conn()) as location:
                return True, self._probe(location)
        except LoadbayError as error:
            return False, str(error)

    def _probe(self, location: Location) -> str:
        return f"Entries in {location.uri('')}: {len(location.list(''))}."

    @cached_property
    def extra(self) -> dict[str, Any]:
        """The UI's forms store an empty field too."""
        return {name: value for name, value in self.connection.extra_dejson.items() if value not in (None, "")}

    @property
    def host(self) -> str:
        if not self.connection.host:
            raise self.fault("has no host")
        return self.connection.host

    @property
    def timeout(self) -> float:
        try:
            return float(self.extra.get("timeout", TIMEOUT))
        except (TypeError, ValueError):
            raise self.fault("has a timeout that is not a number of seconds") from None

    def flag(self, name: str, default: bool = False) -> bool:
        value = str(self.extra.get(name, default)).lower()
        if value not in ("true", "false", "1", "0"):
            raise self.fault(f"has a {name} that is neither true nor false")
        return value in ("true", "1")

    def fault(self, what: str) -> OptionError:
        return OptionError(f"The connection {self.conn_id!r} {what}. Correct it in Airflow.")


class SftpHook(LocationHook):
    """Takes Airflow's `sftp` and `ssh` connections."""

    def get_conn(self) -> Location:
        from loadbay.files.sftp import Sftp
        from loadbay.hooks.ssh_login import ssh_login

        return Sftp(self.host, self.connection.port or 22, self.timeout, **ssh_login(self))


class FtpHook(LocationHook):
    """Takes Airflow's `ftp` connections."""

    def get_conn(self) -> Location:
        return self._ftp(21)

    def _ftp(self, port: int, tls: ssl.SSLContext | None = None, implicit: bool = False) -> Location:
        from loadbay.files.ftp import Ftp
        from loadbay.files.ftp_client import FtpLogin

        connection = self.connection
        login = FtpLogin(
            self.host, connection.port or port, connection.login or "", connection.password or "", self.timeout,
            self.flag("passive", True), self.extra.get("encoding", "utf-8"), tls, implicit,
        )  # fmt: skip
        return Ftp(login)


class FtpsHook(FtpHook):
    conn_type, hook_name, default_conn_name = "ftps", "FTPS", "ftps_default"

    def get_conn(self) -> Location:
        implicit = self.flag("implicit") or self.connection.port == 990
        return self._ftp(990 if implicit else 21, self._tls(), implicit)

    def _tls(self) -> ssl.SSLContext:
        extra = self.extra
        try:
            context = ssl.create_default_context(cafile=extra.get("ca_file"), cadata=_pem(extra.get("ca_certificate")))
            if "cert_file" in extra:
                context.load_cert_chain(extra["cert_file"], extra.get("key_file"), extra.get("key_passphrase", ""))
        except OSError as error:
            raise self.fault(f"has a certificate or key that cannot be read ({error.strerror})") from None
        # A partner's own certificate can then be trusted without its issuer's.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        return context


class UrlHook(LocationHook):
    """Takes Airflow's `http` connections."""

    def get_conn(self) -> Location:
        from airflow.providers.http.hooks.http import HttpHook

        from loadbay.files.web import Web

        stock = HttpHook(http_conn_id=self.conn_id)
        stock.default_host = self.host
        session = stock.get_conn()
        # The stock hook makes a header of every extra that it does not know.
        method = str(session.headers.pop("upload_method", "PUT")).upper()
        if method not in ("PUT", "POST"):
            raise self.fault("has an upload_method that is neither PUT nor POST")
        base = stock.base_url
        if self.connection.conn_type == "https" and "://" not in self.host:
            base = f"https://{base.partition('://')[2]}"
        return Web(base, session, self.timeout, method)

    def _probe(self, location: Location) -> str:
        location.stat("")
        return f"{location.uri('')} answers."


class RepositoryHook(LocationHook):
    conn_type, hook_name, default_conn_name = "repository", "File repository", "repository_default"

    def get_conn(self) -> Location:
        from loadbay.files.repository import Repository

        if not str(root := self.extra.get("root", "")).startswith(("/", "~")):
            raise self.fault("needs the extra root: the whole path of a folder")
        return Repository(root)


_HOOKS: dict[str | None, type[LocationHook]] = {
    "sftp": SftpHook,
    "ssh": SftpHook,
    "ftp": FtpHook,
    "ftps": FtpsHook,
    "http": UrlHook,
    "https": UrlHook,
    "repository": RepositoryHook,
}


def hook_for(conn_id: str) -> LocationHook:
    connection = get_connection(conn_id)
    if connection.conn_type not in _HOOKS:
        raise OptionError(
            f"The connection {conn_id!r} is of type {connection.conn_type!r}. Files need sftp, ftp, ftps, http or "
            f"repository. For object storage, leave the connection id out and write the path as s3://{conn_id}@bucket/key."
        )
    return _HOOKS[connection.conn_type](conn_id, connection)


def _pem(text: str | None) -> str | None:
    """A one-line field of a form turns line breaks into spaces, or drops them."""
    return text and re.sub(r"\s*(-----[A-Z ]+-----)\s*", r"\n\1\n", text).lstrip()
