"""Keeps queries and credentials out of the URLs that reach logs, XCom and the ledger."""

import hashlib
from itertools import count
from urllib.parse import quote, unquote, urlsplit

from loadbay.options.errors import OptionError

_PORTS = {"http": 80, "https": 443}
_TAG = "query-"


def origin(url: str) -> tuple[str, str | None, int | None]:
    try:
        parts = urlsplit(url)
        return parts.scheme, parts.hostname, parts.port or _PORTS.get(parts.scheme)
    except ValueError:
        raise OptionError("A URL's host or port is not valid. In a password, write / as %2F and # as %23.") from None


class Addresses:
    """The URLs of one origin."""

    def __init__(self, base: str) -> None:
        self.origin, self._base = origin(base), base
        self._credentials = ""
        self._literals: dict[str, str] = {}
        self._queries: dict[str, str] = {}
        self._names: dict[tuple[str, str], str] = {}

    def url(self, path: str) -> str:
        """What is requested."""
        parts = urlsplit(self._literals.get(path) or self._whole(path))
        user, at, host = parts.netloc.rpartition("@")
        if user.startswith(_TAG) and ":" not in user:
            parts = parts._replace(query=self._queries.get(user, ""))
        elif user:
            self._credentials = user + at
        return parts._replace(netloc=self._credentials + host, fragment="").geturl()

    def public(self, path: str, tag: str = "") -> str:
        parts = urlsplit(self.url(path))
        return f"{parts.scheme}://{tag}{parts.netloc.rpartition('@')[2]}{parts.path}"

    def handle(self, path: str) -> str:
        """A path that may be stored. A tag before the host stands for the query, which its side files thus share."""
        if not (query := urlsplit(self.url(path)).query):
            return self.public(path)
        tag = _TAG + hashlib.sha256(query.encode()).hexdigest()[:12]
        self._queries[tag] = query
        return self.public(path, f"{tag}@")

    def name(self, path: str) -> str:
        """URLs that differ only in their query are different files, and get different names."""
        public, handle = self.public(path), self.handle(path)
        stem, dot, endings = unquote(public.rstrip("/").rpartition("/")[2]).partition(".")
        names = (f"{stem}{f'~{turn}' * (turn > 1)}{dot}{endings}" for turn in count(1))
        return next(name for name in names if self._names.setdefault((public, name), handle) == handle)

    def take_literally(self, path: str) -> None:
        """The path is a folder's URL, which may have a query, and then a file's plain name."""
        folder, _, name = path.rpartition("/")
        address, mark, query = self._whole(folder).partition("?")
        self._literals[path] = f"{address.rstrip('/')}/{quote(name)}{mark}{query}"

    def with_credentials(self, url: str) -> str:
        parts = urlsplit(url)
        return url if "@" in parts.netloc else parts._replace(netloc=self._credentials + parts.netloc).geturl()

    def _whole(self, path: str) -> str:
        is_url = path.startswith(("http://", "https://"))
        return path if is_url else f"{self._base.rstrip('/')}/{path.lstrip('/')}"
