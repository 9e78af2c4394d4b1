"""Serve a package's pages, which load nothing from any other server."""

from collections.abc import Awaitable, Callable
from importlib.resources import files
from importlib.resources.abc import Traversable

from fastapi import FastAPI, Request, Response

MEDIA_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css"}
HEADERS = {"Content-Security-Policy": "default-src 'self'; img-src data: blob:"}


def add_pages(app: FastAPI, package: str, *more: Traversable) -> None:
    """Its static files, the shared style and `more`. docs.html is /docs, and index.html is /."""
    own = (files(package) / "static").iterdir()
    for file in (*own, files("grod._util") / "style.css", *more):
        if media_type := MEDIA_TYPES.get(file.name.rpartition(".")[2]):
            route = "/" + file.name.removesuffix("index.html").removesuffix(".html")
            app.add_route(route, _page(file.read_bytes(), media_type), include_in_schema=False)


def _page(content: bytes, media_type: str) -> Callable[[Request], Awaitable[Response]]:
    async def page(_: Request) -> Response:
        return Response(content, media_type=media_type, headers=HEADERS)

    return page
