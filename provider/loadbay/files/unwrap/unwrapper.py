"""Peels a file layer by layer. Each layer is whole and verified on disk before the next is opened."""

from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path, PurePosixPath

from loadbay.files.unwrap.allowance import Allowance
from loadbay.files.unwrap.compression import decompress
from loadbay.files.unwrap.keys import Keys, Secrets
from loadbay.files.unwrap.kinds import ARCHIVES, inner_name, kind_of, names_an_archive
from loadbay.files.unwrap.members import Member, is_selected, memo_owners
from loadbay.options.errors import DataError
from loadbay.options.input import Input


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
        self.options, self._keys = options, Keys(options, secrets, workspace)

    def unwrap(self, path: Path, name: str, folder: Path) -> Unwrapped:
        """The plain files in this one, written to the folder."""
        job = _Job(self.options, self._keys, folder, Allowance(self.options.limits, path.stat().st_size))
        layers = job.peel(_Layer(path, name))
        if not layers and job.left_out:
            raise DataError(f"members selects nothing in it. It holds: {', '.join(job.left_out[:20])}.")
        if not layers:
            raise DataError("The archive holds no files. Ask for the file again.")
        checks = ["signature"] if self.options.pgp and self.options.pgp.signed_by else []
        files = [Plaintext(layer.path, layer.name, layer.member) for layer in layers]
        return Unwrapped(files, job.left_out, checks, any(layer.encrypted for layer in layers))

    def seal(self, path: Path) -> tuple[Path, str]:
        """An encrypted copy of a reject file, and the ending to add to its name."""
        return self._keys.seal(path)

    def close(self) -> None:
        self._keys.close()


@dataclass
class _Layer:
    """A file, and what the layers around it have proved."""

    path: Path
    name: str
    member: str = ""
    depth: int = 0
    selected: bool = False
    """`members` names it, or an archive around it."""
    encrypted: bool = False
    is_for_recipient: bool = False
    signature_fault: str | None = "It is not signed"


class _MemberError(DataError):
    """It already names its member."""


class _Job:
    def __init__(self, options: Input, keys: Keys, folder: Path, allowance: Allowance) -> None:
        self.options, self.keys, self.allowance = options, keys, allowance
        self.left_out: list[str] = []
        self._paths = (folder / f"plain-{number}" for number in count())

    def peel(self, layer: _Layer) -> list[_Layer]:
        """The plain files within."""
        expects_pgp = bool(self.options.pgp) and (not layer.encrypted or bool(self._unproven(layer)))
        kind = kind_of(layer.path, layer.name, expects_pgp=expects_pgp)
        if kind in ARCHIVES and (archive := self._archive(kind, layer.path)):
            with archive as members:
                found = self._unpack(layer, self.allowance.admit(members))
            self._discard(layer)
            return found
        if kind is None or kind in ARCHIVES:
            if fault := self._unproven(layer):
                raise DataError(fault)
            return [layer]
        inner = self._decrypted(layer) if kind == "PGP" else self._write(layer, decompress(kind, layer.path))
        self._discard(layer)
        return self.peel(inner)

    def _unproven(self, layer: _Layer) -> str | None:
        pgp = self.options.pgp
        if pgp and pgp.signed_by and layer.signature_fault:
            return f"{layer.signature_fault}. Ask for a file signed by {' or '.join(pgp.signed_by)}."
        if pgp and pgp.recipient and not layer.is_for_recipient:
            return f"It is not encrypted to {pgp.recipient}. Ask for a file that is, or change pgp.recipient."
        return None

    def _decrypted(self, layer: _Layer) -> _Layer:
        message = self.keys.message(layer.path)
        inner = self._write(layer, message.chunks())
        inner.encrypted |= message.is_encrypted
        inner.is_for_recipient |= message.is_for_recipient
        inner.signature_fault = layer.signature_fault and message.signature_fault
        return inner

    def _archive(self, kind: str, path: Path) -> AbstractContextManager[Iterator[Member]] | None:
        if kind == "tar":
            from loadbay.files.unwrap.tar import open_tar

            return open_tar(path)
        from loadbay.files.unwrap.zip import is_workbook, open_zip

        return None if is_workbook(path) else open_zip(path, lambda: self.keys.zip_password)

    def _unpack(self, archive: _Layer, members: list[Member]) -> list[_Layer]:
        members = sorted((member for member in members if not member.is_litter), key=lambda member: member.name)
        owners = memo_owners(members)
        wanted = [member for member in members if self._wants(archive, member, owners.get(member.name, member.name))]
        if twice := [name for name, times in Counter(member.name for member in wanted).items() if times > 1]:
            raise DataError(f"It has two members named {twice[0]}. Ask for an archive with one.")
        self.allowance.expect(archive.depth + 1, sum(member.size for member in wanted))
        found = {member.name: self._extract(archive, member, is_alone=len(members) == 1) for member in wanted}
        for memo, table in owners.items():
            for layer, owner in zip(found.pop(memo, ()), found.get(table, ()), strict=False):
                layer.path.rename(owner.path.with_suffix(PurePosixPath(layer.name).suffix.lower()))
        return [layer for layers in found.values() for layer in layers]

    def _wants(self, archive: _Layer, member: Member, name: str) -> bool:
        if archive.selected or is_selected(_within(archive, name), self.options.members) or names_an_archive(name):
            return True
        self.left_out.append(_within(archive, member.name))
        return False

    def _extract(self, archive: _Layer, member: Member, *, is_alone: bool) -> list[_Layer]:
        label = _within(archive, member.name)
        try:
            layer = self._write(archive, member.chunks())
            # What is zipped from a pipe has no name of its own.
            is_nameless = is_alone and not PurePosixPath(member.name).suffix
            layer.name, layer.member = layer.name if is_nameless else member.name, label
            layer.selected |= is_selected(label, self.options.members)
            layer.encrypted |= member.encrypted
            return self.peel(layer)
        except _MemberError:
            raise
        except DataError as error:
            raise _MemberError(f"Member {label}: {error}") from None

    def _write(self, outer: _Layer, chunks: Iterator[bytes]) -> _Layer:
        inner = replace(outer, path=next(self._paths), name=inner_name(outer.name), depth=outer.depth + 1)
        with inner.path.open("xb") as file, closing(chunks):  # type: ignore[type-var]
            for chunk in chunks:
                self.allowance.take(inner.depth, len(chunk))
                file.write(chunk)
        return inner

    def _discard(self, layer: _Layer) -> None:
        """The outermost is the caller's."""
        if layer.depth:
            layer.path.unlink()


def _within(archive: _Layer, name: str) -> str:
    return f"{archive.member}/{name}" if archive.member else name
