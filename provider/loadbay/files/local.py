"""The worker's own disk."""

import errno
import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loadbay.files.location import PARTIAL, FileInfo, join
from loadbay.options.errors import ServiceError, TransientError

_REFUSALS = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG)


class LocalDisk:
    def resolve(self, path: str) -> Path:
        return Path(path.removeprefix("file://")).expanduser()

    def stat(self, path: str) -> FileInfo | None:
        with _translated(path):
            try:
                status = self.resolve(path).stat()
            except (FileNotFoundError, NotADirectoryError):
                return None
        # Copying tools preserve the modification time, but none can preserve the change time.
        stamp = f"{status.st_mtime_ns}:{status.st_ctime_ns}"
        return FileInfo(
            path, status.st_size, status.st_mtime, stamp, stat.S_ISDIR(status.st_mode),
            accessed=status.st_atime, created=getattr(status, "st_birthtime", None),
        )  # fmt: skip

    def list(self, folder: str) -> list[FileInfo]:
        with _translated(folder):
            try:
                with os.scandir(self.resolve(folder)) as entries:
                    names = [e.name for e in entries if e.is_file() or e.is_dir(follow_symlinks=False)]
            except FileNotFoundError:
                return []
        return [info for name in names if (info := self._entry(join(folder, name)))]

    def _entry(self, path: str) -> FileInfo | None:
        return self.stat(path)

    def download(self, path: str, to: Path) -> Path:
        with _translated(path), self.resolve(path).open("rb"):
            return self.resolve(path)

    def read_range(self, path: str, offset: int, length: int | None) -> bytes:
        with _translated(path), self.resolve(path).open("rb") as file:
            file.seek(offset)
            return file.read(length)

    def upload(self, source: Path, path: str) -> None:
        target = self.resolve(path)
        partial = target.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
        with _translated(path):
            _make_folder(target.parent)
            try:
                shutil.copyfile(source, partial)
                _sync(partial)
                partial.replace(target)
            finally:
                partial.unlink(missing_ok=True)
            _sync(target.parent)

    def move(self, path: str, to: str) -> None:
        source, target = self.resolve(path), self.resolve(to)
        with _translated(path):
            _make_folder(target.parent)
            if target.exists():
                raise FileExistsError(to)
            if source.stat().st_dev == target.parent.stat().st_dev:
                source.rename(target)
            else:
                self.upload(source, to)
                shutil.copystat(source, target)
                source.unlink()

    def delete(self, path: str) -> None:
        with _translated(path):
            self.resolve(path).unlink(missing_ok=True)

    def uri(self, path: str) -> str:
        return f"file://{self.resolve(path).absolute()}"

    def close(self) -> None:
        pass


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except FileExistsError:
        raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR)) from None


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _translated(path: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, FileExistsError):
        raise
    except OSError as error:
        kind = ServiceError if error.errno in _REFUSALS else TransientError
        raise kind(f"Cannot use {path}: {error.strerror}. Check the path and its permissions.") from None
