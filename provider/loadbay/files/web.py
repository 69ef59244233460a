"""HTTP and HTTPS. A URL names one file; there are no listings."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urljoin

import requests
import urllib3

from loadbay.files.location import FileInfo
from loadbay.files.remote import TIMEOUT, Remote, network_fault
from loadbay.files.web_addresses import Addresses, origin
from loadbay.options.errors import LoadbayError, OptionError, ServiceError, TransientError

_BLOCK = 1 << 20
_ABSENT = (404, 410)
_TRANSIENT = (202, 408, 425, 429, 500, 502, 503, 504)


class Web(Remote):
    def __init__(
        self, base: str, session: requests.Session | None = None, timeout: float = TIMEOUT, upload_method: str = "PUT"
    ) -> None:
        """`session` holds the credentials, and is used for the origin of `base` alone."""
        super().__init__()
        self._addresses, self._timeout, self._upload_method = Addresses(base), timeout, upload_method
        self._session, self._stranger = session or requests.Session(), requests.Session()
        self._stranger.proxies, self._stranger.trust_env = self._session.proxies, self._session.trust_env
        self._sizes: dict[str, int] = {}

    def serves(self, url: str) -> bool:
        return origin(url) == self._addresses.origin

    def accept(self, media_types: str) -> None:
        """Ask for this representation from now on."""
        self._session.headers["Accept"] = self._stranger.headers["Accept"] = media_types

    def uri(self, path: str) -> str:
        return self._addresses.public(path)

    def close(self) -> None:
        self._session.close()
        self._stranger.close()

    def _stat(self, path: str) -> FileInfo | None:
        url = self._addresses.url(path)
        try:
            response = self._request("HEAD", url)
        except (LoadbayError, FileNotFoundError):
            # Signed URLs and many APIs answer nothing but GET.
            try:
                response = self._request("GET", url)
            except FileNotFoundError:
                return None
        with response:
            headers = response.headers
        size = self._sizes[url] = int(length) if (length := headers.get("Content-Length", "")).isdecimal() else 0
        modified, tag = _modified(response), headers.get("ETag", "")
        version = tag if tag.startswith('"') else modified
        # The same name with another query is another file.
        stamp = hashlib.sha256(f"{version} {url.partition('?')[2]}".encode()).hexdigest()[:32] if version else ""
        return FileInfo(self._addresses.handle(path), size, modified, stamp, given_name=self._addresses.name(path))

    def _list(self, folder: str) -> list[FileInfo]:
        raise OptionError("URLs have no listing. Name each file, and keep backups on another connection.")

    def _download(self, path: str, to: Path) -> None:
        url = self._addresses.url(path)
        with self._request("GET", url) as response, to.open("wb") as file:
            file.writelines(_body(response))
            # Such a body ends where the connection does, so only an earlier answer can show that it was cut off.
            is_open_ended = not {"content-length", "transfer-encoding"} & {name.lower() for name in response.headers}
            if is_open_ended and file.tell() < self._sizes.get(url, 0):
                raise urllib3.exceptions.ProtocolError

    def _read(self, path: str, offset: int, length: int | None) -> bytes:
        span = f"bytes={offset}-{'' if length is None else offset + length - 1}"
        found = bytearray()
        with self._request("GET", self._addresses.url(path), also=(206, 416), Range=span) as response:
            skip = offset if response.status_code == 200 else 0
            for chunk in () if response.status_code == 416 else _body(response):
                found += chunk[skip:]
                skip = max(skip - len(chunk), 0)
                if length is not None and len(found) >= length:
                    break
        return bytes(found[:length])

    def upload(self, source: Path, path: str) -> None:
        self._addresses.take_literally(path)
        super().upload(source, path)

    def _upload(self, source: Path, path: str) -> None:
        headers = {"Content-Type": "application/octet-stream"}
        self._request(self._upload_method, self._addresses.url(path), source, (201, 202, 204), **headers).close()

    def _move(self, path: str, to: str) -> None:
        with TemporaryDirectory() as folder:
            self._download(path, copy := Path(folder, "copy"))
            self._upload(copy, to)
        self._delete(path)

    def _delete(self, path: str) -> None:
        self._request("DELETE", self._addresses.url(path), also=(202, 204)).close()

    def _request(
        self, method: str, url: str, body: Path | None = None, also: tuple[int, ...] = (), **headers: str
    ) -> requests.Response:
        """Follows redirects itself, since requests would carry a connection's headers to any host."""
        is_home = True
        for _ in range(self._session.max_redirects + 1):
            response = self._send(self._session if is_home else self._stranger, method, url, body, headers)
            if response.status_code in (200, *also):
                return response
            response.close()
            if not response.is_redirect:
                raise _refusal(response.status_code)
            target = urljoin(url, self._session.get_redirect_target(response))
            is_home = is_home and not self._session.should_strip_auth(url, target)
            if url.startswith("https:") and not target.startswith("https:"):
                raise ServiceError("it redirects from HTTPS to an unprotected address. Ask the server's owner.")
            if method not in ("GET", "HEAD") and not (is_home and response.status_code in (307, 308)):
                raise ServiceError(f"the server redirects the {method} ({response.status_code}). Give the final URL.")
            url = self._addresses.with_credentials(target) if is_home else target
        raise ServiceError("it redirects in a circle. Check the URL and the login.")

    def _send(
        self, session: requests.Session, method: str, url: str, body: Path | None, headers: dict[str, str]
    ) -> requests.Response:
        with ExitStack() as stack:
            # requests would send an empty file in chunks, which many servers refuse.
            data = stack.enter_context(body.open("rb")) if body and body.stat().st_size else None
            return session.request(
                method, url, data=data, headers={"Accept-Encoding": "identity", **headers}, stream=True,
                allow_redirects=False, timeout=self._timeout, verify=self._session.verify,
            )  # fmt: skip

    def _explain(self, error: Exception) -> LoadbayError | None:
        match error:
            case requests.exceptions.SSLError() if "CERTIFICATE_VERIFY_FAILED" in str(error):
                return ServiceError("its certificate is not trusted. Name its issuer's file in the extra verify.")
            case requests.Timeout() | urllib3.exceptions.TimeoutError():
                return network_fault(TimeoutError())
            case urllib3.exceptions.ProtocolError():
                return TransientError("the body was cut off.")
            case ValueError():
                return OptionError(f"{type(error).__name__}. Check the URL, and that the connection's extras are text.")
            case OSError() | urllib3.exceptions.HTTPError():
                return network_fault(error)
        return None


def _body(response: requests.Response) -> Iterator[bytes]:
    # gzip stays as it came: it may be the file's own, and unwrapping checks its end and limits its size.
    is_gzip = "gzip" in response.headers.get("Content-Encoding", "").lower()
    yield from response.raw.stream(_BLOCK, decode_content=not is_gzip)


def _modified(response: requests.Response) -> float | None:
    modified, now = (parsedate_tz(response.headers.get(name, "")) for name in ("Last-Modified", "Date"))
    if modified is None:
        return None
    # A page that is made for each request gives the present time, and would never look complete.
    is_uncached = any(word in response.headers.get("Cache-Control", "") for word in ("no-cache", "no-store"))
    return None if is_uncached and now and abs(mktime_tz(now) - mktime_tz(modified)) <= 1 else mktime_tz(modified)


def _refusal(status: int) -> Exception:
    if status in _ABSENT:
        return FileNotFoundError()
    if status in _TRANSIENT:
        return TransientError(f"the server answers {status}.")
    return ServiceError(f"the server answers {status}. Check the URL, the login and its rights.")
