"""The options of a read from an SDMX REST service."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from loadbay.options.base import Options

_ID = r"[\w@$-]+"
_AGENCY, _VERSION = rf"{_ID}(?:\.{_ID})*", r"\w+(?:[.-]\w+)*"


def _flow_reference(text: str) -> str:
    text = re.sub(r"\((.*)\)\Z", r",\1", text.strip()).replace(":", ",")
    match = re.fullmatch(rf"(?:({_AGENCY}),)?({_ID})(?:,({_VERSION}))?", text)
    if not match:
        raise ValueError("write it as 'EXR', 'ECB,EXR', 'ECB,EXR,1.0' or 'ECB:EXR(1.0)'")
    return f"{match[1] or 'all'},{match[2]},{match[3] or 'latest'}"


def _codes(value: Any) -> Any:
    codes = [str(code) for code in value] if isinstance(value, list) else str(value).split("+")
    if not codes or not all(re.fullmatch(_ID, code) for code in codes):
        raise ValueError("give one code or a list of codes, of letters, digits and _ @ $ -")
    return codes


def _period(value: Any) -> str | None:
    text = value.isoformat() if hasattr(value, "isoformat") else str(value or "")
    if text and not re.fullmatch(r"[0-9]{4}(?:-[ASTQMWD0-9][0-9T:.Z+-]*)?", text):
        raise ValueError("write a period like 2024, 2024-Q1, 2024-01 or 2024-01-31")
    return text or None


Period = Annotated[str | None, BeforeValidator(_period)]


class DataflowQuery(Options):
    """What to ask an SDMX REST service."""

    conn_id: str
    """An `http` connection: the registry's URL as its host, with a login if it needs one."""
    dataflow: Annotated[str, AfterValidator(_flow_reference)]
    """`EXR`, `ECB,EXR`, `ECB,EXR,1.0` or `ECB:EXR(1.0)`. Default version: the latest."""
    filters: dict[str, Annotated[list[str], BeforeValidator(_codes)]] = {}
    """By dimension, the code or codes to take."""
    start_period: Period = None
    """The first period to take. Default: the earliest."""
    end_period: Period = None
    """The last period to take. Default: the latest."""
    entry_point: str = "ws/public/sdmxapi/rest"
    """The REST service's path below the connection's host. Empty where the host already names it."""
    structure_only: bool = False
    """Ask for no data: give only the columns and the structure."""
