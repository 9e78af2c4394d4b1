"""Bind a port and run the app on it until a signal asks it to stop."""

import errno
import ipaddress
import logging
import os
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI

from grod.errors import InputError
from grod.serving.app import open_app
from grod.serving.connections import Connection
from grod.serving.reloading import ModelFolder
from grod.serving.settings import API_KEY_VARIABLE, Settings

log = logging.getLogger(__name__)


def run_server(load: Callable[[], ModelFolder], settings: Settings, host: str, port: int) -> None:
    """Serve until SIGTERM or Ctrl-C, then finish the requests in flight and return."""
    # Bind first, to report a busy port at once; listen last, when requests can be answered.
    with bound_socket(host, port) as listener, open_app(load(), settings) as app:
        address = listener.getsockname()[0]
        if settings.api_key is None and not ipaddress.ip_address(address).is_loopback:
            log.warning(
                f"Anyone who can reach this machine can use the model. Set {API_KEY_VARIABLE} "
                "to require a key."
            )
        run_until_stopped(create_server(app, settings), listener, "Serving on {}")


def run_until_stopped(server: uvicorn.Server, listener: socket.socket, news: str) -> None:
    """`news` is logged, with the server's address in it, once connections are accepted."""
    # Uvicorn raises the signal again once it has stopped; this makes that a clean exit.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: setattr(server, "should_exit", True))
    address, port = listener.getsockname()[:2]
    with _explaining(address, port):
        listener.listen(server.config.backlog)
    host = f"[{address}]" if ":" in address else address
    log.info(f"{news.format(f'http://{host}:{port}')} (Ctrl-C stops it)")
    server.run(sockets=[listener])


def create_server(app: FastAPI, settings: Settings) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        http=Connection,
        log_config=None,
        log_level="warning",
        access_log=False,
        timeout_keep_alive=settings.idle_seconds,
    )
    return uvicorn.Server(config)


@contextmanager
def bound_socket(host: str, port: int) -> Iterator[socket.socket]:
    with _explaining(host, port):
        choices = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, proto=socket.IPPROTO_TCP)
        # IPv4 first, since more clients reach "localhost" that way.
        family, kind, protocol, _, address = min(choices, key=lambda choice: choice[0])
        listener = socket.socket(family, kind, protocol)
    with listener:
        if os.name == "posix":  # on Windows this option would let two servers share the port
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        with _explaining(host, port):
            listener.bind(address)
        yield listener


@contextmanager
def _explaining(host: str, port: int) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            message = f"Port {port} on {host} is already in use. Choose another with --port."
        else:
            reason = getattr(error, "strerror", "not a host name")
            message = f"Cannot listen on --host {host!r} --port {port}: {reason}."
        raise InputError(message) from error
