"""Tells how a file is wrapped, by its first bytes."""

import re
from pathlib import Path, PurePosixPath

from loadbay.options.errors import DataError
from loadbay.options.formats.base import FORMATS

ARCHIVES = ("zip", "tar")
ARMOUR = rb"(?:\xef\xbb\xbf)?\s*-----BEGIN PGP (?:SIGNED )?MESSAGE-----"
_ENDINGS = {".pgp": "PGP", ".gpg": "PGP", ".zip": "zip", ".tar": "tar"}
_ENDINGS |= {".gz": "gzip", ".gzip": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd", ".zstd": "zstd"}
_SHORT_ENDINGS = {".tgz": ".tar.gz", ".tbz": ".tar.bz2", ".tbz2": ".tar.bz2", ".txz": ".tar.xz", ".tzst": ".tar.zst"}
_MARKS = {
    "zip": rb"PK\x03\x04|PK\x05\x06|PK(?:00|\x07\x08)PK\x03\x04",
    "gzip": rb"\x1f\x8b\x08",
    "bz2": rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18",
    "7z": rb"7z\xbc\xaf\x27\x1c",
    "RAR": rb"Rar!\x1a\x07",
    "PGP": ARMOUR,
    "tar": rb".{257}ustar(?:\x0000|  \x00)",
}
# Binary PGP has no mark. These are the packets that open a message (RFC 9580, section 10.3).
_NEW_LENGTH = rb"(?:[\x00-\xbf]|[\xc0-\xdf].|[\xe0-\xfe]|\xff....)"
_PACKETS = (
    rb"(?:\x84.|\x85..|\xc1" + _NEW_LENGTH + rb")\x03.{8}[\x01\x02\x10\x12\x14\x19\x1a]",  # a key's session key
    rb"[\x8c\xc3][\x04-\x7f][\x04\x05][\x01-\x0d][\x00-\x03]",  # a passphrase's session key
    rb"[\x90\xc4]\x0d\x03[\x00\x01]",  # a one-pass signature
    rb"(?:\xa3|\xc8" + _NEW_LENGTH + rb")(?:\x01|\x02\x78|\x03BZh)",  # compressed data
    rb"[\xa8\xca]\x03PGP",  # a marker
)


def kind_of(path: Path, name: str, *, expects_pgp: bool) -> str | None:
    """The outermost wrapping, or None. Mainframe data can look like binary PGP, so that must be expected or named."""
    with path.open("rb") as file:
        head = file.read(512)
    ending = _ending(name)
    kind = next((kind for kind, mark in _MARKS.items() if re.match(mark, head, re.DOTALL)), None)
    if kind in ("7z", "RAR"):
        raise DataError(f"It is a {kind} archive, which Loadbay does not open. Ask for zip, tar or gzip.")
    if kind or not head:
        return None if kind == "zip" and ending in FORMATS["excel"][1] else kind
    if expects_pgp and re.match(b"|".join(_PACKETS), head, re.DOTALL):
        return "PGP"
    named = _ENDINGS.get(ending)
    if named not in (None, "PGP", "tar"):
        raise DataError(f"Its name says {named}, but its content is not {named}. Ask for the file again.")
    return named


def inner_name(name: str) -> str:
    """The name without the ending of its outermost wrapping."""
    ending = _ending(name)
    return _spelled_out(name)[: -len(ending)] if ending in _ENDINGS or ending == ".asc" else name


def names_within(name: str) -> list[str]:
    """`a.csv.gz.pgp`, `a.csv.gz` and `a.csv`."""
    inner = inner_name(name)
    return [name] if inner == name else [name, *names_within(inner)]


def names_an_archive(name: str) -> bool:
    return any(_ENDINGS.get(_ending(layer)) in ARCHIVES for layer in names_within(name))


def _ending(name: str) -> str:
    return PurePosixPath(_spelled_out(name)).suffix.lower()


def _spelled_out(name: str) -> str:
    ending = PurePosixPath(name).suffix
    return name.removesuffix(ending) + _SHORT_ENDINGS.get(ending.lower(), ending)
