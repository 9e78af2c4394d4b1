"""Keep other sites from reading or driving the page through the person's own browser."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from fastapi.responses import JSONResponse

# Any port, because an SSH tunnel may change it. A site's own name fails, whatever it resolves to.
LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; "
        "form-action 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    reason = _refusal(request)
    response = JSONResponse({"detail": reason}, 403) if reason else await answer(request)
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def _refusal(request: Request) -> str | None:
    headers, reads = request.headers, request.method in ("GET", "HEAD")
    host, origin = headers.get("host", ""), headers.get("origin")
    if not LOOPBACK_HOST.fullmatch(host):
        return "This page answers only at 127.0.0.1 or localhost."
    own = origin == f"http://{host}" or (reads and origin is None)
    linked = headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
    # A link from elsewhere may open the page, and do no more.
    if not own or (linked and request.scope["path"] != "/"):
        return "Only the review page itself may send this request."
    return None
