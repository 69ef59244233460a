"""Connects through PyMySQL, and turns its errors into ours. The server's words can hold row values."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import pymysql

from loadbay.destinations.base import Refused
from loadbay.options.errors import LoadbayError, OptionError, ServiceError, TransientError
from loadbay.records.codes import Code

URL_OPTIONS = ("ssl_ca", "ssl_cert", "ssl_key", "ssl_verify_identity", "unix_socket")
_CODES = {
    Code.CHECK: (3819, 4025),
    Code.FOREIGN_KEY: (1216, 1217, 1451, 1452),
    Code.UNIQUE: (1062, 1586),
    Code.MISSING: (1048, 1263, 1364),
    Code.TRUNCATION: (1406,),
    Code.CONVERSION: (1264, 1265, 1292, 1300, 1365, 1366, 1367, 1411, 1416, 1690, 3140, 3141, 3157, 3854, 3988),
    # SIGNAL, no partition, and a trigger's query with too many rows or none.
    Code.REFUSED: (1172, 1242, 1329, 1339, 1526, 1643, 1644, 1748),
}
_TRANSIENT = (1021, 1040, 1053, 1114, 1180, 1203, 1205, 1213, 1317, 1614, 1927, 1969, 2002, 2003, 2006, 2013, 2014)
_NOT_ABOUT_ROWS = (
    1005, 1044, 1045, 1046, 1049, 1050, 1052, 1054, 1059, 1060, 1071, 1103, 1117, 1118, 1130, 1136, 1137, 1142, 1143,
    1146, 1166, 1227, 1288, 1290, 1305, 1318, 1370, 1442, 1449, 1471, 1665, 1698, 1792, 1836,
)  # fmt: skip
_COMMITS_IN_XA, _SYNTAX = 1399, 1064


def open_connection(url: str, **options: Any) -> "pymysql.Connection[Any]":
    parts = urlsplit(url)
    given: dict[str, Any] = dict(parse_qsl(parts.query))
    given.pop("charset", None)
    if set(given) - set(URL_OPTIONS):
        raise OptionError(f"A MySQL URL has an unknown option. Choose from: {', '.join(URL_OPTIONS)}.")
    if "ssl_ca" in given or "ssl_verify_identity" in given:
        is_named = given.get("ssl_verify_identity", "true").lower() not in ("false", "0", "no")
        given |= {"ssl_verify_cert": True, "ssl_verify_identity": is_named}
    given |= {"user": unquote(parts.username or ""), "password": unquote(parts.password or "").encode()}
    given |= {"host": parts.hostname, "port": parts.port or 3306, "database": unquote(parts.path[1:]) or None}
    with translated():
        return pymysql.connect(charset="utf8mb4", connect_timeout=30, **given | options)


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except pymysql.MySQLError as error:
        number, words = error.args[:2] if len(error.args) > 1 else (0, "")
        raise translate(number, words) from None


def translate(number: int, words: str) -> LoadbayError:
    if not number or number in _TRANSIENT:
        return TransientError(f"MySQL: {words or 'the connection is closed'} ({number}).")
    if number == _COMMITS_IN_XA:
        return OptionError(
            "The procedure would commit the file's transaction. Remove its COMMIT, TRUNCATE, CREATE, ALTER or DROP."
        )
    if number == _SYNTAX:
        return ServiceError(f"MySQL: the SQL has a syntax error ({number}).")
    if number in _NOT_ABOUT_ROWS or 2000 <= number < 3000:
        return ServiceError(f"MySQL: {words} ({number}).")
    if any(number in numbers for numbers in _CODES.values()):
        return refusal(number, words)
    return ServiceError(f"MySQL refuses a statement with error {number}. Its words may hold values and are not shown.")


def refusal(number: int, words: str) -> Refused:
    code = next((code for code, numbers in _CODES.items() if number in numbers), Code.REFUSED)
    pattern = r".* for key '([^']*)'\Z" if code is Code.UNIQUE else r".*?(?i:constraint) [`']([^`']*)"
    if code in (Code.CHECK, Code.FOREIGN_KEY, Code.UNIQUE) and (name := re.match(pattern, words, re.DOTALL)):
        return Refused(code, f"it breaks the constraint {name[1]}", words)
    return Refused.for_error(code, f"error {number}", words)
