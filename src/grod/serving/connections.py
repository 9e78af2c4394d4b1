"""Close the connections that Uvicorn would wait on for ever."""

import asyncio

from uvicorn.protocols.http.h11_impl import H11Protocol

STOPPING_SECONDS = 2


class Connection(H11Protocol):
    """Uvicorn's own idle timer starts only after a first answer, and any byte cancels it."""

    _idle_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect_request()

    def on_response_complete(self) -> None:
        self._expect_request()  # First, since the next line may start a pipelined request.
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        super().connection_lost(exc)

    def shutdown(self) -> None:
        super().shutdown()
        self.loop.call_later(STOPPING_SECONDS, self._close_if_stalled)

    def _should_upgrade(self) -> bool:
        """Java's client offers HTTP/2 with each request. Uvicorn would warn twice at each."""
        return False

    def _expect_request(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        self._idle_timer = self.loop.call_later(
            self.timeout_keep_alive, self._close_if_idle, self.cycle
        )

    def _close_if_idle(self, last_request: object) -> None:
        if self.cycle is last_request:
            self.transport.abort()

    def _close_if_stalled(self) -> None:
        """A stopping server waits for its model, but not for a client to send or to read."""
        if self not in self.connections:
            return
        if (self.cycle and self.cycle.more_body) or self.transport.get_write_buffer_size():
            self.transport.abort()
        else:
            self.loop.call_later(STOPPING_SECONDS, self._close_if_stalled)
