"""Opens and writes PGP messages, and judges what GnuPG says of them."""

import codecs
import mmap
import re
from collections.abc import Iterator
from pathlib import Path

from loadbay.files.unwrap.gnupg import Status
from loadbay.files.unwrap.keyring import Key, Keyring
from loadbay.files.unwrap.kinds import ARMOUR
from loadbay.options.errors import DataError, ServiceError
from loadbay.options.input import Pgp

_ARMOUR_END = re.compile(rb"\n-----END PGP [A-Z]+-----[\s\0\x1a]*")
_DAMAGE = ("DECRYPTION_FAILED", "BADMDC", "BADARMOR", "NODATA", "UNEXPECTED")
_DOUBTS = {
    "EXPKEYSIG": "has expired",
    "REVKEYSIG": "is revoked",
    "EXPSIG": "gave a signature that has expired",
    "NO_PUBKEY": "is not in the connection's public_keys",
    "ERRSIG": "gave a signature that GnuPG cannot check",
}
_BAD_PASSPHRASE, _NO_PASSPHRASE = 11, 177
"""Codes of libgpg-error."""


class Message:
    """What a message says of itself is known only once its content has been read to the end."""

    def __init__(self, path: Path, options: Pgp, keyring: Keyring) -> None:
        self.path, self.options, self.keyring = path, options, keyring
        self.signers = [key for name in options.signed_by for key in keyring.named(name, "signed_by")]
        self.recipients = keyring.named(options.recipient, "recipient") if options.recipient else []
        self.status = Status()

    def chunks(self) -> Iterator[bytes]:
        with self.path.open("rb", buffering=0) as file:
            file.seek(3 if file.read(3) == codecs.BOM_UTF8 else 0)
            yield from self.keyring.gpg.stream(self.status, file, "--decrypt")
        self._check_opened()
        _check_armour(self.path)
        self._check_whole()

    @property
    def is_encrypted(self) -> bool:
        return self.status.has("DECRYPTION_OKAY")

    @property
    def is_for_recipient(self) -> bool:
        named = self.status.column("ENC_TO", 0) | self.status.column("DECRYPTION_KEY", 0)
        return _any_of(self.recipients, named)

    @property
    def signature_fault(self) -> str | None:
        """Why `signed_by` is not met."""
        if _any_of(self.signers, self.status.column("GOODSIG", 0)):
            return None
        for keyword, fault in (_DOUBTS | {"GOODSIG": "is not in pgp.signed_by"}).items():
            if self.status.has(keyword):
                return f"It is signed by the key {self.status[keyword][0][0]}, which {fault}"
        return "It is not signed"

    def _check_opened(self) -> None:
        status, conn_id = self.status, self.keyring.conn_id
        if status.has("PLAINTEXT", "DECRYPTION_KEY"):
            return
        codes = {_code(line[1]) for line in status["ERROR"]}
        if status.has("NEED_PASSPHRASE_SYM"):
            raise DataError(f"The password of {conn_id!r} does not open it, or it is damaged. Check with the sender.")
        if codes & {_BAD_PASSPHRASE, _NO_PASSPHRASE}:
            raise ServiceError(f"The password of {conn_id!r} is not the passphrase of its private key.")
        if status.has("ENC_TO") and status.column("ENC_TO", 0) == status.column("NO_SECKEY", 0):
            raise DataError(
                f"It is encrypted to the key {', '.join(sorted(status.column('ENC_TO', 0)))}, of which {conn_id!r} "
                "has no private key. Send the partner the current public key, or add that private key."
            )
        if status.has("NODATA") and not status.has("ENC_TO"):
            raise DataError("It is not a PGP message, or its start is damaged. Ask for the file again.")

    def _check_whole(self) -> None:
        status = self.status
        if "nomdc_with_legacy_cipher" in status.column("ERROR", 0):
            raise DataError("It has no integrity protection (MDC). Ask the sender to turn that on.")
        if len(status["PLAINTEXT"]) > 1 or "proc_pkt.plaintext" in status.column("ERROR", 0):
            raise DataError("It holds several PGP messages. Ask for one in each file.")
        # A signature that cannot be checked makes gpg fail, but matters only to signed_by.
        failed = status.has("EXIT") and (status.has("ERROR") or not status.has(*_DOUBTS, "BADSIG"))
        is_unfinished = status.has("BEGIN_DECRYPTION") and not self.is_encrypted
        if failed or is_unfinished or status.has(*_DAMAGE) or not status.has("PLAINTEXT"):
            raise DataError("The PGP data is damaged or cut off. Ask for the file again, sent in binary mode.")
        if status.has("BADSIG"):
            raise DataError("Its signature does not match its content, so it was altered. Ask for the file again.")


def can_encrypt(options: Pgp, keyring: Keyring) -> bool:
    return bool(options.recipient or keyring.has_passphrase or any(key.is_private for key in keyring.keys))


def encrypt(source: Path, target: Path, options: Pgp, keyring: Keyring) -> None:
    """To `recipient`, else to the connection's private keys, else with its passphrase."""
    keys = [key for key in keyring.keys if key.is_private]
    keys = keyring.named(options.recipient, "recipient") if options.recipient else keys
    usable = [f"--recipient={key.fingerprints[0]}" for key in keys if key.can_encrypt]
    if keys and not usable:
        raise ServiceError(
            f"The key {keys[0].fingerprints[0]} of {keyring.conn_id!r} has expired or cannot encrypt, "
            "so rejects cannot be written. Extend it, or name another key as pgp.recipient."
        )
    way = ["--encrypt", *usable] if usable else ["--symmetric", "--cipher-algo=AES256", "--s2k-count=65011712"]
    if keyring.gpg.run("--yes", "--output", str(target), *way, str(source))[1].has("EXIT"):
        raise ServiceError(f"GnuPG could not encrypt with {keyring.conn_id!r}. Check its keys and the free disk space.")


def _check_armour(path: Path) -> None:
    """gpg passes over whatever surrounds the armour, and that could be records."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data[0] & 0x80 and data[:3] != codecs.BOM_UTF8:
            return
        # Inside signed text, a line that starts with a dash is escaped.
        end = data.find(b"\n-----END PGP ")
        if not re.match(ARMOUR, data) or (end >= 0 and not _ARMOUR_END.fullmatch(data, end)):
            raise DataError("It has text outside its PGP message, or several PGP messages. Ask for one and no more.")


def _any_of(keys: list[Key], ids: set[str]) -> bool:
    return any(key.answers_to(name) for key in keys for name in ids)


def _code(text: str) -> int:
    number = text.partition("_")[0]
    return int(number) & 0xFFFF if number.isdigit() else 0
