"""Receive request bodies within a bounded amount of memory and time."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from grod.serving.settings import Settings

DISCARD_SECONDS = 2


def busy() -> HTTPException:
    return HTTPException(503, "The queue is full. Try again shortly.", {"Retry-After": "1"})


class BodyReader:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._free_bytes = settings.max_body_bytes * settings.max_held_bodies

    @asynccontextmanager
    async def hold(self, request: Request) -> AsyncIterator[bytearray]:
        """The body, which counts against the server's memory budget until the exit."""
        body = bytearray()
        try:
            await self._receive(request, body)
            yield body
        finally:
            self._free_bytes += len(body)

    async def _receive(self, request: Request, body: bytearray) -> None:
        self._check_size(int(request.headers.get("content-length", 0)))
        seconds = self._settings.upload_seconds
        try:
            async with asyncio.timeout(seconds):
                async for chunk in request.stream():
                    self._check_size(len(body) + len(chunk))
                    if len(chunk) > self._free_bytes:
                        raise busy()
                    self._free_bytes -= len(chunk)
                    body += chunk
        except TimeoutError:
            message = f"The body did not arrive within {seconds:g} seconds."
            raise HTTPException(408, message, {"Connection": "close"}) from None
        except ClientDisconnect:
            raise HTTPException(400, "The connection closed before the body ended.") from None

    def _check_size(self, size: int) -> None:
        if size > (limit := self._settings.max_body_bytes):
            raise HTTPException(413, f"The body is larger than the limit of {limit:,} bytes.")


async def discard_body(request: Request) -> None:
    """Let a refused client finish sending, or it may see a broken pipe in place of the reason."""
    if request.headers.get("expect", "").lower() == "100-continue":
        return
    # RuntimeError: the body has been read to its end already.
    with suppress(TimeoutError, ClientDisconnect, RuntimeError):
        async with asyncio.timeout(DISCARD_SECONDS):
            async for _ in request.stream():
                pass
