"""psycopg's errors as ours. The server's words can hold row values, so most are not passed on."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg

from loadbay.destinations.base import Refused
from loadbay.options.errors import LoadbayError, OptionError, ServiceError, TransientError
from loadbay.records.codes import Code

_CODES = {
    "23514": Code.CHECK,
    "23503": Code.FOREIGN_KEY,
    "23505": Code.UNIQUE,
    "23502": Code.MISSING,
    "22001": Code.TRUNCATION,
}
_TRANSIENT = ("08", "40", "53", "55P03", "57", "58", "25P03")
_NOT_ABOUT_ROWS = ("0A", "25", "26", "28", "2B", "2D", "3B", "3D", "3F", "42", "55", "XX")
_LOGIN_FAULTS = ("authentication failed", "does not exist", "no pg_hba.conf entry", "no password supplied")


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        raise _translate(error) from None


def _translate(error: psycopg.Error) -> LoadbayError:
    state, diagnosis = error.sqlstate, error.diag
    if state is None:
        if not isinstance(error, psycopg.OperationalError):
            return ServiceError(f"The PostgreSQL driver refused the call ({type(error).__name__}). Check the URL.")
        kind = ServiceError if any(fault in str(error) for fault in _LOGIN_FAULTS) else TransientError
        return kind(f"PostgreSQL: {str(error).splitlines()[0]}")
    is_raised = diagnosis.source_function == "exec_stmt_raise"
    words = "raised by a function" if is_raised else diagnosis.message_primary
    if state.startswith(_TRANSIENT):
        return TransientError(f"PostgreSQL: {words} ({state}).")
    if state == "2D000":
        return OptionError("The procedure runs in the file's transaction. Remove its COMMIT or ROLLBACK.")
    if state.startswith(_NOT_ABOUT_ROWS):
        return ServiceError(f"PostgreSQL: {words} ({state}).")
    detail = ". ".join(filter(None, [diagnosis.message_primary, diagnosis.message_detail]))
    code = _CODES.get(state, Code.CONVERSION if state.startswith("22") else Code.REFUSED)
    if name := diagnosis.constraint_name:
        return Refused(code, f"it breaks the constraint {name}", detail, diagnosis.column_name)
    return Refused.for_error(code, type(error).__name__, detail, diagnosis.column_name)
