"""Takes the wrapping off a file."""

import gzip
import shutil
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from loadbay.options.errors import DataError, OptionError
from loadbay.options.input import Input


class Secrets(Protocol):
    def secret(self, conn_id: str) -> dict[str, Any]:
        """A connection's extras, and its password under `password`."""


@dataclass
class Plaintext:
    path: Path
    name: str
    """The innermost name, whose extension tells the format."""
    member: str = ""
    """Its path inside an archive."""


@dataclass
class Unwrapped:
    files: list[Plaintext]
    left_out: list[str] = field(default_factory=list)
    """The members that `members` did not select."""
    checks: list[str] = field(default_factory=list)
    """What was verified, such as `signature`."""
    encrypted: bool = False


class Unwrapper:
    def __init__(self, options: Input, secrets: Secrets, workspace: Path) -> None:
        self.options = options

    def unwrap(self, path: Path, name: str, folder: Path) -> Unwrapped:
        """The plain files in this one, written to the folder."""
        if not name.lower().endswith(".gz"):
            return Unwrapped([Plaintext(path, name)])
        try:
            with gzip.open(path) as packed, (folder / "plain").open("wb") as plain:
                shutil.copyfileobj(packed, plain, 1 << 20)
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise DataError("The gzip data is damaged or cut off. Ask for the file again.") from None
        return Unwrapped([Plaintext(folder / "plain", name[:-3])])

    def seal(self, path: Path) -> tuple[Path, str]:
        """An encrypted copy of a reject file, and the ending to add to its name."""
        raise OptionError("This feed has no key to encrypt with.")

    def close(self) -> None:
        pass
