"""Turns a template into a page that escapes every value and may load nothing."""

import secrets
from datetime import UTC, datetime
from typing import Any

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader

from loadbay.ui.links import page_url, tab_url
from loadbay.ui.verdict import plural

_POLICY = (
    "default-src 'none'; style-src 'nonce-{0}'; script-src 'nonce-{0}'; connect-src 'self'; "
    "frame-ancestors 'self'; base-uri 'none'; form-action 'none'"
)


def _ago(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    for length, unit in ((86400, "day"), (3600, "hour"), (60, "minute")):
        if seconds >= length:
            return f"{plural(int(seconds // length), unit)} ago"
    return "just now"


def _duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


_templates = Environment(loader=PackageLoader("loadbay.ui"), autoescape=True, trim_blocks=True, lstrip_blocks=True)
_templates.filters |= {"ago": _ago, "duration": _duration, "number": "{:,}".format, "plural": plural}
_templates.globals.update(page_url=page_url, tab_url=tab_url)


def page(template: str, **values: Any) -> HTMLResponse:
    nonce = secrets.token_urlsafe()
    headers = {"Content-Security-Policy": _POLICY.format(nonce), "Cache-Control": "no-store"}
    return HTMLResponse(_templates.get_template(template).render(nonce=nonce, **values), headers=headers)
