"""A feed's secrets, each fetched when a file first needs it."""

from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from loadbay.files.unwrap import pgp
from loadbay.files.unwrap.keyring import Keyring
from loadbay.options.errors import DataError, OptionError
from loadbay.options.input import Input, Pgp


class Secrets(Protocol):
    def secret(self, conn_id: str) -> dict[str, Any]:
        """A connection's extras, and its password under `password`."""


class Keys:
    def __init__(self, options: Input, secrets: Secrets, workspace: Path) -> None:
        self.options, self._secrets, self._workspace = options, secrets, workspace
        self._keyring: Keyring | None = None

    def message(self, path: Path) -> pgp.Message:
        if not self.options.pgp:
            raise DataError("It is a PGP message. Set pgp to a connection with its key: Pgp(conn_id=...).")
        return pgp.Message(path, self.options.pgp, self._open(self.options.pgp))

    @cached_property
    def zip_password(self) -> bytes:
        if not (conn_id := self.options.zip_conn_id):
            raise DataError("It is encrypted. Set zip_conn_id to a connection that has the archive's password.")
        if not (password := self._secrets.secret(conn_id).get("password")):
            raise OptionError(f"The connection {conn_id!r} of zip_conn_id has no password.")
        return str(password).encode()

    def seal(self, path: Path) -> tuple[Path, str]:
        options = self.options.pgp
        if options and pgp.can_encrypt(options, self._open(options)):
            pgp.encrypt(path, sealed := path.with_name(f"{path.name}.pgp"), options, self._open(options))
        elif self.options.zip_conn_id:
            from loadbay.files.unwrap.zip import write_encrypted

            write_encrypted(path, sealed := path.with_name(f"{path.name}.zip"), self.zip_password)
        else:
            raise OptionError(
                "The rejects of an encrypted file are encrypted too. Set pgp or zip_conn_id on this task."
            )
        return sealed, sealed.suffix

    def close(self) -> None:
        if self._keyring:
            self._keyring.close()

    def _open(self, options: Pgp) -> Keyring:
        if not self._keyring:
            self._keyring = Keyring(options.conn_id, self._secrets.secret(options.conn_id), self._workspace)
        return self._keyring
