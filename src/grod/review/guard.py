"""Keep other sites from reading or driving the page through the person's own browser."""

from __future__ import annotations

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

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


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        app = self.app
        if scope["type"] == "http" and (reason := _refusal(scope)):
            app = JSONResponse({"detail": reason}, 403)
        await app(scope, receive, send_with_headers)


def _refusal(scope: Scope) -> str | None:
    headers, reads = Headers(scope=scope), scope["method"] in ("GET", "HEAD")
    host, origin = headers.get("host", ""), headers.get("origin")
    if not LOOPBACK_HOST.fullmatch(host):
        return "This page answers only at 127.0.0.1 or localhost."
    if origin != f"http://{host}" and not (reads and origin is None):
        return "Only the review page itself may send this request."
    # A link from elsewhere may open the page, and do no more.
    if (
        headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
        and scope["path"] != "/"
    ):
        return "Only the review page itself may send this request."
    return None
