"""The keys of a `pgp` connection, copied into a private GnuPG home."""

import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from loadbay.files.unwrap.gnupg import GnuPG
from loadbay.options.errors import OptionError, ServiceError

_PUBLIC_RINGS = ("pubring.kbx", "pubring.gpg")
_FLATTENED = re.compile(r"(-----BEGIN [A-Z ]+-----) *([\w+/= ]+?) *(=[\w+/]{4})? *(-----END [A-Z ]+-----)")


@dataclass
class Key:
    can_encrypt: bool
    """False also once it has expired."""
    is_private: bool
    fingerprints: list[str] = field(default_factory=list)
    """The primary key's, then those of its subkeys."""
    names: set[str] = field(default_factory=set)

    def answers_to(self, name: str) -> bool:
        """Only a whole address, user id or key id counts. gpg itself would take `a@x.org` for `anna@x.org`."""
        digits = name.replace(" ", "").upper().removeprefix("0X")
        is_id = len(digits) >= 16 and any(fingerprint.endswith(digits) for fingerprint in self.fingerprints)
        return is_id or name.strip().lower() in self.names


class Keyring:
    def __init__(self, conn_id: str, secret: dict[str, Any], workspace: Path) -> None:
        self.conn_id, self.has_passphrase = conn_id, bool(secret.get("password"))
        self.gpg = GnuPG(workspace, secret.get("password") or "")
        try:
            self._fill(secret)
            self.keys = _parse_keys(self.gpg.run("--with-colons", "--with-secret", "--list-keys")[0])
        except BaseException:
            self.close()
            raise

    def named(self, name: str, option: str) -> list[Key]:
        if keys := [key for key in self.keys if key.answers_to(name)]:
            return keys
        raise OptionError(
            f"pgp.{option} is {name!r}, but the connection {self.conn_id!r} has no key with that address or "
            f"fingerprint. It has: {', '.join(key.fingerprints[0] for key in self.keys) or 'none'}."
        )

    def close(self) -> None:
        self.gpg.close()

    def _fill(self, secret: dict[str, Any]) -> None:
        if not any(secret.get(name) for name in ("password", "private_key", "public_keys", "homedir")):
            raise OptionError(f"The connection {self.conn_id!r} has no password, private_key, public_keys or homedir.")
        if secret.get("homedir"):
            self._copy(Path(secret["homedir"]).expanduser())
        if secret.get("private_key") or secret.get("homedir"):
            self.gpg.start_agent()
        for extra, count in (("private_key", 9), ("public_keys", 0)):
            if secret.get(extra):
                self._import(extra, secret[extra], count)

    def _copy(self, home: Path) -> None:
        """Only the keys: the folder may be read-only, other tasks share it, and its settings could name key servers."""
        try:
            rings = [shutil.copy(home / name, self.gpg.home) for name in _PUBLIC_RINGS if (home / name).exists()]
            (private := self.gpg.home / "private-keys-v1.d").mkdir(0o700)
            for key in (home / private.name).glob("*.key"):
                shutil.copyfile(key, private / key.name)
        except OSError as error:
            raise ServiceError(f"The homedir of {self.conn_id!r} cannot be read: {error.strerror}.") from None
        if not rings:
            raise OptionError(
                f"The homedir of {self.conn_id!r} has no {' or '.join(_PUBLIC_RINGS)}. "
                "Check the path, or export the keys into the extras private_key and public_keys."
            )

    def _import(self, extra: str, armoured: str | list[str], count: int) -> None:
        """`count` is the place in gpg's summary that says how many keys of this sort it saw."""
        text = "\n".join(armoured) if isinstance(armoured, list) else armoured
        # A one-line form field or an environment variable takes the line ends out of a key.
        text = _FLATTENED.sub(r"\n\1\n\n\2\n\3\n\4\n", text.replace("\\n", "\n"))
        (file := self.gpg.home / "import").write_text(re.sub(r"(?m)^[ \t]+", "", text))
        status = self.gpg.run("--import", str(file))[1]
        file.unlink()
        if not status.has("IMPORT_OK") or status.column("IMPORT_RES", count) == {"0"}:
            export = "--export-secret-keys" if extra == "private_key" else "--export"
            raise OptionError(
                f"{extra} of {self.conn_id!r} holds no such key. Give what `gpg --armor {export}` prints."
            )


def _parse_keys(listing: str) -> list[Key]:
    keys: list[Key] = []
    for kind, *columns in (line.split(":") for line in listing.splitlines()):
        if kind == "pub":
            keys.append(Key("E" in columns[10], is_private=False))
        if kind in ("pub", "sub"):
            keys[-1].is_private |= columns[13] == "+"
        elif kind == "fpr":
            keys[-1].fingerprints.append(columns[8])
        elif kind == "uid":
            keys[-1].names |= {columns[8].lower(), *re.findall("<([^<>]+)>$", columns[8].lower())}
    return keys
