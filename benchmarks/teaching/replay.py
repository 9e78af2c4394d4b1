"""A `/chat/completions` endpoint on loopback that answers with a function of the input."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

TOKENS_PER_CALL = 10


class ChatServer(ThreadingHTTPServer):
    """`answer(text)` gives a label, a dict for the whole message, or a status with a body."""

    request_queue_size = 256

    def __init__(self, answer: Callable[[str], Any]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer, self.texts, self.last = answer, [], {}

    def handle_error(self, *_: Any) -> None:
        """A client may stop waiting."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    server: ChatServer

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.last = {**request, "path": self.path, "headers": str(self.headers)}
        self.server.texts.append(text := request["messages"][-1]["content"])
        found = self.server.answer(text)
        if not isinstance(found, tuple):
            message = (
                found if isinstance(found, dict) else {"content": json.dumps({"label": found})}
            )
            usage = {"total_tokens": TOKENS_PER_CALL}
            found = 200, {"choices": [{"message": message}], "usage": usage}
        body = json.dumps(found[1]).encode()
        with suppress(OSError):
            self.send_response(found[0])
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


@contextmanager
def chat_server(answer: Callable[[str], Any]) -> Iterator[ChatServer]:
    with ChatServer(answer) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
