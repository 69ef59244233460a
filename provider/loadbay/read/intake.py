"""Turns a picked file into documents: download, verify, unwrap."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from loadbay.files.location import Location, printable
from loadbay.files.unwrap import Plaintext, Unwrapper
from loadbay.files.workspace import scratch, workspace
from loadbay.formats import read_file
from loadbay.options.errors import DataError, TransientError
from loadbay.options.formats.base import format_of
from loadbay.options.formats.dbf import MEMO_ENDINGS, memo_paths
from loadbay.options.input import Input
from loadbay.read.connections import Connections, Locations
from loadbay.read.document import Document
from loadbay.read.pattern import HASH_DIGITS
from loadbay.read.pick import Picked
from loadbay.read.prefetch import Prefetch
from loadbay.read.progress import Progress

_WORD = r"(?<![\w.-])(?:{})(?![\w.-])"


class FileChanged(TransientError):
    """The file was written to, or taken away, while we read it."""


class Intake:
    """The open connections and the private folder of one task."""

    def __init__(self, options: Input, connections: Connections, progress: Progress) -> None:
        self.options, self.progress, self._prefetch = options, progress, Prefetch()
        with ExitStack() as stack:
            self.folder = stack.enter_context(workspace())
            self.locations = stack.enter_context(closing(Locations(connections, options.source_conn_id)))
            self.unwrapper = stack.enter_context(closing(Unwrapper(options, connections, self.folder)))
            self.close = stack.pop_all().close

    def location(self, picked: Picked) -> Location:
        return self.locations.at(picked.file.path, picked.conn_id)

    @contextmanager
    def receive(self, picked: Picked, following: Iterable[Picked] = ()) -> Iterator[Path]:
        """The file as it arrived, on the local disk. Those that follow may be fetched along with it."""
        location = self.location(picked)
        beside = (other.file for other in following if self.location(other) is location)
        with scratch(self.folder) as folder:
            with self.progress.stage("download"):
                if content := self._prefetch.content(location, picked.file, beside):
                    (received := folder / "received").write_bytes(content)
                else:
                    received = self.download(picked, folder)
            yield received

    @contextmanager
    def open(self, picked: Picked, received: Path) -> Iterator[list[Document]]:
        with scratch(self.folder) as folder:
            with self.progress.stage("unwrap"):
                documents = self._documents(picked, received, folder)
            yield documents

    def download(self, picked: Picked, folder: Path) -> Path:
        with self._steady(picked):
            return self.location(picked).download(picked.file.path, folder / "received")

    def read_range(self, picked: Picked, offset: int, length: int | None) -> bytes:
        with self._steady(picked):
            return self.location(picked).read_range(picked.file.path, offset, length)

    def check_unchanged(self, picked: Picked, *, unless_fresh: bool = False) -> None:
        if unless_fresh and self._prefetch.is_fresh(picked.file):
            return
        if picked.file.modified and not picked.file.is_same(self.location(picked).stat(picked.file.path)):
            raise FileChanged(f"{picked.name} changed while it was read. It will be taken once it is complete.")

    def _documents(self, picked: Picked, received: Path, folder: Path) -> list[Document]:
        if received.stat().st_size == 0:
            raise DataError("The file is empty (0 bytes). Ask for it again; a file with no records needs its header.")
        checksums = [checksum for checksum in (picked.checksum, self._side_checksum(picked, folder)) if checksum]
        if self.options.checksum_of == "received":
            _verify(received, checksums, "the file as received; if it covers the content, set checksum_of='plaintext'")
        unwrapped = self.unwrapper.unwrap(received, picked.name, folder)
        if checksums and self.options.checksum_of == "plaintext":
            if len(unwrapped.files) != 1:
                raise DataError("checksum_of='plaintext' needs an archive with one selected member.")
            _verify(unwrapped.files[0].path, checksums, "the file's content")
        checks = ["trigger"] * bool(picked.trigger) + ["checksum"] * bool(checksums) + unwrapped.checks
        documents = [self._document(picked, self._with_memo(picked, file, folder)) for file in unwrapped.files]
        for document in documents:
            document.checks, document.encrypted = checks, unwrapped.encrypted
        if unwrapped.left_out:
            documents[0].notes.append(f"members left out: {', '.join(unwrapped.left_out[:50])}")
        return documents

    def _document(self, picked: Picked, plaintext: Plaintext) -> Document:
        if plaintext.path.stat().st_size == 0:
            raise DataError(f"{plaintext.member or 'The content'} is empty (0 bytes). Ask for the file again.")
        file_format = self.options.file_format or format_of(plaintext.name)
        return Document(
            picked.name,
            partial(read_file, plaintext.path, file_format),
            file_format,
            sha256=_identity(plaintext.path, has_memo=file_format.kind == "dbf"),
            member=plaintext.member,
            path=printable(picked.file.path),
            uri=self.location(picked).uri(printable(picked.file.path)),
            date=picked.date,
        )

    def _with_memo(self, picked: Picked, table: Plaintext, folder: Path) -> Plaintext:
        """A DBF's memo file arrives beside it, in the same wrapping. In an archive, unwrapping has seen to it."""
        beside = filter(None, map(self.location(picked).stat, memo_paths(picked.file.path)))
        if table.member or not (memo := next(beside, picked.memo)):
            return table
        companion = replace(picked, name=memo.name, file=memo)
        (pair := folder / "memo").mkdir()
        unwrapped = self.unwrapper.unwrap(self.download(companion, pair), memo.name, pair).files[0]
        # Links, because either file may be the sender's own, beside which nothing is written.
        (pair / "table.dbf").symlink_to(table.path.absolute())
        (pair / "table").with_suffix(Path(unwrapped.name).suffix.lower()).symlink_to(unwrapped.path.absolute())
        return replace(table, path=pair / "table.dbf")

    @contextmanager
    def _steady(self, picked: Picked) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise FileChanged(f"{picked.name} was taken away before it was read.") from None
        self.check_unchanged(picked)

    def _side_checksum(self, picked: Picked, folder: Path) -> str | None:
        if picked.checksum_file is None:
            return None
        try:
            local = self.location(picked).download(picked.checksum_file.path, folder / "checksum")
        except FileNotFoundError:
            raise FileChanged(f"{picked.checksum_file.name} was taken away before it was read.") from None
        # Only ASCII matters, so this also reads the UTF-16 that PowerShell writes.
        lines = local.read_bytes().replace(b"\0", b"").decode("ascii", "ignore").lower().splitlines()
        name = re.escape(picked.file.name.encode("ascii", "ignore").decode().lower())
        sizes = "|".join(f"[0-9a-f]{{{digits}}}" for digits in HASH_DIGITS.values())
        for candidates in ([line for line in lines if re.search(_WORD.format(name), line)], lines):
            if len(found := set(re.findall(_WORD.format(sizes), " ".join(candidates)))) == 1:
                return str(found.pop())
        raise DataError(f"{picked.checksum_file.name} does not hold one MD5 or SHA checksum for this file.")


def digest(path: Path, algorithm: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()


def _identity(path: Path, *, has_memo: bool) -> str:
    """A table whose memos alone were edited is another file."""
    memos = [memo for ending in MEMO_ENDINGS if has_memo and (memo := path.with_suffix(ending)).exists()]
    digests = [digest(part, "sha256") for part in (path, *memos[:1])]
    return hashlib.sha256(" ".join(digests).encode()).hexdigest() if memos else digests[0]


def _verify(path: Path, checksums: list[str], subject: str) -> None:
    for expected in checksums:
        algorithm = next(name for name, digits in HASH_DIGITS.items() if digits == len(expected))
        if digest(path, algorithm) != expected:
            raise DataError(f"The {algorithm.upper()} checksum does not match {subject}. Ask for the file again.")
