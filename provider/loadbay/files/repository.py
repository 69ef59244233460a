"""A folder on the worker's disk that paths cannot leave."""

import os
from pathlib import Path

from loadbay.files.local import LocalDisk
from loadbay.files.location import FileInfo
from loadbay.options.errors import OptionError, ServiceError


class Repository(LocalDisk):
    def __init__(self, root: str) -> None:
        self.root = Path(os.path.realpath(Path(root).expanduser()))

    def serves(self, url: str) -> bool:
        """Or `file://` would be a way out."""
        return url.startswith("file://")

    def resolve(self, path: str) -> Path:
        # A share that is not mounted must not look like one with no files.
        if not self.root.is_dir():
            raise ServiceError(f"The repository's root {self.root} is not a folder on this worker. Create or mount it.")
        given = Path(path.removeprefix("file://")) if self.serves(path) else self.root / path.lstrip("/")
        if not Path(os.path.realpath(given)).is_relative_to(self.root):
            raise _Outside(f"{path} leads out of the repository. Give a path below its root.")
        return given

    def _entry(self, path: str) -> FileInfo | None:
        try:
            return self.stat(path)
        except _Outside:
            return None


class _Outside(OptionError):
    pass
