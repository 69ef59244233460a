"""FTP and FTPS. Servers give one code, 550, for "absent" and "denied", so absence has to be shown."""

import ftplib
import posixpath
import re
import ssl
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from loadbay.files.ftp_client import FtpClient, FtpLogin
from loadbay.files.ftp_listing import Entry, exact_time, listed_entry, machine_entry
from loadbay.files.location import FileInfo, join
from loadbay.files.remote import FileServer, network_fault
from loadbay.options.errors import LoadbayError, ServiceError, TransientError

_BLOCK = 1 << 20
_SAYS_ABSENT = re.compile(r"no such file|cannot find the (file|path)", re.IGNORECASE)
_UNKNOWN_COMMAND = ("500", "502")


class Ftp(FileServer):
    def __init__(self, login: FtpLogin) -> None:
        super().__init__("ftps" if login.tls else "ftp", login.host, login.port)
        self._login = login
        self._client: FtpClient | None = None
        self._has_times = True

    @property
    def _ftp(self) -> FtpClient:
        self._client = self._client or FtpClient(self._login)
        return self._client

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            with suppress(*ftplib.all_errors):
                client.putcmd("QUIT")
            client.close()

    def _whole(self, path: str) -> str:
        """Listings change the working folder, so every path is sent whole."""
        return posixpath.normpath(posixpath.join(self._ftp.home, path))

    def _stat(self, path: str) -> FileInfo | None:
        folder, name = posixpath.split(whole := self._whole(path))
        if not name or whole == self._ftp.home:
            return FileInfo(path, is_folder=True)
        try:
            if entry := self._asked(whole):
                return _info(path, entry)
        except ftplib.error_perm as error:
            if _SAYS_ABSENT.search(str(error).replace(name, "", 1) if _SAYS_ABSENT.search(name) else str(error)):
                return None
        if self._can_enter(whole):
            return FileInfo(path, is_folder=True)
        entry = next((entry for entry in self._entries(folder) if entry.name == name), None)
        return entry and _info(path, self._timed(whole, entry))

    def _asked(self, whole: str) -> Entry | None:
        """What the server says of one path, without a listing."""
        if "MLST" in self._ftp.features:
            entry = machine_entry(self._ftp.sendcmd(f"MLST {whole}").split("\n")[1].lstrip())
            if entry.kind != "link":
                return entry._replace(kind="file" if entry.kind == "file" else "folder")
        elif self._can_enter(whole):
            return Entry("", "folder", 0, None)
        entry = self._timed(whole, Entry("", "file", self._ftp.size(whole) or 0, None))
        return entry if entry.is_precise else None

    def _timed(self, whole: str, entry: Entry) -> Entry:
        """A listing's minutes cannot show that a file has changed, or that its trigger came after it."""
        if entry.is_precise or entry.kind != "file" or not self._has_times:
            return entry
        try:
            modified = exact_time(self._ftp.sendcmd(f"MDTM {whole}")[4:].strip())
        except ftplib.error_perm as error:
            self._has_times = not str(error).startswith(_UNKNOWN_COMMAND)
            return entry
        return entry._replace(modified=modified, is_precise=True) if modified else entry

    def _can_enter(self, whole: str) -> bool:
        with suppress(ftplib.error_perm):
            return bool(self._ftp.cwd(whole))
        return False

    def _list(self, folder: str) -> list[FileInfo]:
        found, whole = [], self._whole(folder)
        for entry in self._entries(whole):
            path = posixpath.join(whole, entry.name)
            if entry.kind == "link":
                with suppress(ftplib.error_perm):  # It leads to a folder, or nowhere.
                    entry = entry._replace(kind="file", size=self._ftp.size(path) or 0, is_precise=False)
            if entry.kind in ("file", "folder"):
                found.append(_info(join(folder, entry.name), self._timed(path, entry)))
        return found

    def _entries(self, whole: str) -> list[Entry]:
        # Given a name, servers expand wildcards in it, and some list an absent or forbidden folder as empty.
        try:
            self._ftp.cwd(whole)
        except ftplib.error_perm:
            if self._stat(whole) is None:
                return []
            raise
        is_machine, data = "MLST" in self._ftp.features, bytearray()
        reply = self._ftp.retrbinary("MLSD" if is_machine else "LIST", data.extend, _BLOCK)
        if "failed to open" in reply:  # vsftpd's way to say "denied".
            raise ftplib.error_perm(reply)
        lines, now = map(self._ftp.decode, filter(None, bytes(data).splitlines())), datetime.now(UTC)
        entries = (machine_entry(line) if is_machine else listed_entry(line, now) for line in lines)
        return [entry for entry in entries if entry and entry.name not in ("", ".", "..") and "/" not in entry.name]

    def _download(self, path: str, to: Path) -> None:
        with to.open("wb") as file:
            self._on_file(path, lambda whole: self._ftp.retrbinary(f"RETR {whole}", file.write, _BLOCK))

    def _read(self, path: str, offset: int, length: int | None) -> bytes:
        if (info := self._stat(path)) is None:
            raise FileNotFoundError(path)
        wanted = max(info.size - offset, 0) if length is None else min(length, info.size - offset)
        if wanted <= 0:
            return b""
        try:
            channel = self._ftp.transfercmd(f"RETR {self._whole(path)}", offset or None)
            with channel, channel.makefile("rb") as stream:
                found = stream.read(wanted)
        finally:
            self.close()  # Servers differ in how many replies follow a transfer that is broken off.
        if len(found) < wanted:
            raise EOFError
        return found

    def _write(self, source: Path, path: str) -> None:
        with source.open("rb") as file:
            self._ftp.storbinary(f"STOR {self._whole(path)}", file, _BLOCK)

    def _rename(self, path: str, to: str) -> None:
        self._ftp.rename(self._whole(path), self._whole(to))

    def _mkdir(self, folder: str) -> None:
        self._ftp.voidcmd(f"MKD {self._whole(folder)}")

    def _delete(self, path: str) -> None:
        self._on_file(path, self._ftp.delete)

    def _on_file(self, path: str, command: Callable[[str], object]) -> None:
        try:
            command(self._whole(path))
        except ftplib.error_perm:
            if self._stat(path) is None:
                raise FileNotFoundError(path) from None
            raise

    def _explain(self, error: Exception) -> LoadbayError | None:
        match error:
            case ssl.SSLCertVerificationError():
                return ServiceError(
                    f"its certificate is not trusted ({error.verify_message}). Check the host's name, "
                    "or put the issuer's certificate in the connection's ca_certificate."
                )
            case ssl.SSLError() if error.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
                return ServiceError("the server did not start with TLS. Check the connection's port and implicit.")
            case ssl.SSLError() if re.search("ALERT_(.*CERTIFICATE|UNKNOWN_CA|HANDSHAKE)", error.reason or ""):
                return ServiceError(f"the server refuses our TLS ({error.reason}). Check the connection's cert_file.")
            case ftplib.error_perm():
                return ServiceError(f"the server says {str(error)!r}. Check the path and its permissions.")
            case ftplib.Error():
                return TransientError(f"the server says {str(error)!r}.")
            case OSError() | EOFError():
                return network_fault(error)
        return None


def _info(path: str, entry: Entry) -> FileInfo:
    stamp = str(entry.modified) if entry.is_precise else ""
    return FileInfo(path, entry.size, entry.modified, stamp, entry.kind == "folder")
