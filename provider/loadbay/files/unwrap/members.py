"""The members of an archive, and which of them a feed wants."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from loadbay.files.unwrap.kinds import names_within
from loadbay.options.formats.dbf import MEMO_ENDINGS

_LITTER = re.compile(r"(?:\A|/)(?:__MACOSX/|(?:\._[^/]*|~\$[^/]*|\.DS_Store|Thumbs\.db|desktop\.ini)\Z)", re.IGNORECASE)


@dataclass
class Member:
    name: str
    """Only ever a label, never a path on disk."""
    size: int
    chunks: Callable[[], Iterator[bytes]]
    encrypted: bool = False

    def __post_init__(self) -> None:
        self.name = re.sub(r"\A(?:\./)+", "", re.sub(r"[\x00-\x1f\x7f]", "_", self.name.replace("\\", "/")))

    @property
    def is_litter(self) -> bool:
        """A folder, or what macOS, Windows and Office add on their own."""
        return self.name.endswith("/") or bool(_LITTER.search(self.name))


def is_selected(path: str, globs: list[str]) -> bool:
    """A glob may name the whole path or its last parts, with or without the endings of wrappings."""
    names = names_within(path)
    return any(fnmatchcase(name, glob) or fnmatchcase(name, f"*/{glob}") for glob in globs for name in names)


def memo_owners(members: list[Member]) -> dict[str, str]:
    """For the name of each memo file, the name of its DBF."""
    plain = {member.name: PurePosixPath(names_within(member.name)[-1].lower()) for member in members}
    tables = {path: name for name, path in plain.items() if path.suffix == ".dbf"}
    memos = {name: path.with_suffix(".dbf") for name, path in plain.items() if path.suffix in MEMO_ENDINGS}
    return {name: tables[table] for name, table in memos.items() if table in tables}
