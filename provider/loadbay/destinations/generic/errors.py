"""Any driver's errors as ours, by SQLSTATE or by the vendor's number. Words that can hold values are not passed on."""

import re

from loadbay.destinations.base import Refused
from loadbay.options.errors import LoadbayError, ServiceError, TransientError
from loadbay.records.codes import Code

_CODES = {
    Code.UNIQUE: r"\A23505|ORA-00001|Violation of \w+ KEY|duplicate key row",
    Code.FOREIGN_KEY: r"\A23503|ORA-0229[12]|(FOREIGN KEY|REFERENCE) (SAME TABLE )?constraint",
    Code.CHECK: r"\A2351[34]|ORA-02290|CHECK constraint",
    Code.MISSING: r"\A23502|ORA-0140[07]|does not allow nulls",
    Code.TRUNCATION: r"\A22001|ORA-12899|would be truncated",
    Code.CONVERSION: r"\A22|ORA-01438|ORA-01722|ORA-018\d\d|Conversion failed|Arithmetic overflow",
    Code.REFUSED: r"\A(23|P0|44|27|09)|ORA-20\d{3}|\b5\d{4}\) \(SQL|\(5\d{4}, ",
}
_TRANSIENT = r"\A(08|40|53|57|58|HYT)|deadlock|ORA-(00060|0311[34]|125\d\d)|DPY-(4011|6005)|\(200\d\d, "
_LOGIN_FAULT = r"(?i)\A28|authentication failed|login failed|does not exist|ORA-01017"
_ABOUT_SQL = r"\A(0A|28|3D|3F|42|IM|01)|ORA-0(09\d\d|1017|1031|6550)|Invalid (object|column) name|Incorrect syntax"


def translate(error: Exception) -> LoadbayError:
    error = getattr(error, "orig", None) or error
    first = str(error.args[0]) if error.args else ""
    is_odbc = len(error.args) == 2 and re.fullmatch(r"[0-9A-Z]{5}", first)
    state = first if is_odbc else getattr(error, "sqlstate", None) or getattr(error, "pgcode", None) or ""
    words = str(error.args[1] if is_odbc else error)
    headline = (words.splitlines() or [""])[0]
    text, kinds = f"{state} {headline}", {kind.__name__ for kind in type(error).__mro__}
    name = f"{type(error).__name__} {state}".strip()
    code = next((code for code, pattern in _CODES.items() if re.search(pattern, text)), None)
    if (code or kinds & {"IntegrityError", "DataError"}) and "(51205)" not in text:
        return Refused.for_error(code or Code.REFUSED, name, words)
    is_lost = re.search(_TRANSIENT, text) or (not state and kinds & {"OperationalError", "InterfaceError"})
    if is_lost and not re.search(_LOGIN_FAULT, text):
        return TransientError(f"The database is out of reach, or has ended the transaction ({name}).")
    if is_lost or re.search(_ABOUT_SQL, text):
        return ServiceError(f"The database refuses: {headline}")
    if re.search("(?i)connection|communication", headline):
        return TransientError(f"The connection to the database is lost ({name}).")
    return ServiceError(f"The database refuses a statement ({name}). Its own log has the reason.")
