"""A bucket, through an fsspec filesystem. Paths are whole URLs. An object appears whole or not at all."""

from datetime import datetime
from pathlib import Path
from typing import Any

from loadbay.files.location import FileInfo, join
from loadbay.files.remote import Remote, network_fault
from loadbay.options.errors import LoadbayError, ServiceError

# Each store has its own names for these.
_TIMES, _TAGS = ("LastModified", "last_modified", "mtime", "updated"), ("ETag", "etag")


class ObjectStorage(Remote):
    def __init__(self, filesystem: Any) -> None:
        super().__init__()
        self._filesystem = filesystem

    @property
    def _fs(self) -> Any:
        # The filesystem lives as long as the process, and would answer from an old listing.
        self._filesystem.invalidate_cache()
        return self._filesystem

    def uri(self, path: str) -> str:
        """The connection id stays, since it is no secret and the URL is of no use without it."""
        return path

    def close(self) -> None:
        pass

    def _stat(self, path: str) -> FileInfo | None:
        try:
            return _info(path, self._fs.info(_key(path)))
        except FileNotFoundError:
            return None

    def _list(self, folder: str) -> list[FileInfo]:
        try:
            entries = self._fs.ls(_key(folder), detail=True)
        except FileNotFoundError:
            return []
        # Consoles make a folder by writing an empty object of the folder's own name.
        names = ((entry["name"].rstrip("/"), entry) for entry in entries)
        return [_info(join(folder, name.rpartition("/")[2]), entry) for name, entry in names if name != _key(folder)]

    def _download(self, path: str, to: Path) -> None:
        self._fs.get_file(_key(path), str(to))
        if not to.is_file():
            raise FileNotFoundError(path)

    def _read(self, path: str, offset: int, length: int | None) -> bytes:
        size = self._fs.size(_key(path))
        end = size if length is None else min(offset + length, size)
        return bytes(self._fs.cat_file(_key(path), start=offset, end=end)) if offset < end else b""

    def _upload(self, source: Path, path: str) -> None:
        self._fs.put_file(str(source), _key(path))

    def _move(self, path: str, to: str) -> None:
        self._fs.cp_file(_key(path), _key(to))
        self._delete(path)

    def _delete(self, path: str) -> None:
        self._fs.rm_file(_key(path))

    def _explain(self, error: Exception) -> LoadbayError | None:
        if isinstance(error, PermissionError) or "Credentials" in type(error).__name__:
            return ServiceError("access is denied. Check the connection's keys and the bucket's policy.")
        if isinstance(error, ValueError) or "Validation" in type(error).__name__:
            return ServiceError(f"it is refused ({type(error).__name__}). Check the bucket's name and the connection.")
        # Every store's library has its own classes for network faults.
        return network_fault(error)


def _key(url: str) -> str:
    """`bucket/key`. A `?` or `#` is part of the key."""
    authority, _, key = url.partition("://")[2].partition("/")
    return f"{authority.rpartition('@')[2]}/{key}".rstrip("/")


def _info(path: str, entry: dict[str, Any]) -> FileInfo:
    if entry["type"] == "directory":
        return FileInfo(path, is_folder=True)
    time, tag = (next((entry[name] for name in names if entry.get(name)), None) for names in (_TIMES, _TAGS))
    time = datetime.fromisoformat(time) if isinstance(time, str) else time
    # A listing can have fractions of a second where the answer for one object has none.
    modified = int(time.timestamp() if isinstance(time, datetime) else time) if time else None
    return FileInfo(path, entry["size"], modified, str(tag or modified or "").strip('"'))
