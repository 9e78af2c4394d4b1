"""A review on a real server, and a client that acts as one tab of its page does."""

import csv
import hashlib
import re
import subprocess
import threading
from contextlib import contextmanager

import uvicorn

from grod.review.app import create_app
from grod.review.opening import open_session
from grod.serving.server import bound_socket
from tests import tiny
from tests.serving.fakes import client_of, wait_until

UNKNOWN = "(unknown)"
# The training file gives this parcel the label "login".
MISLABELLED = "parcel courier late tracking shipped box"


class Tab:
    def __init__(self, client):
        self.client, self.url = client, str(client.base_url).rstrip("/")
        self.go("groups")

    @property
    def content(self):
        return self.state["content"]

    def go(self, view, **place):
        response = self.client.get("/api/state", params={"view": view, **place})
        assert response.status_code == 200, response.text
        self.state = response.json()
        return self.content

    def send(self, action, **body):
        pages = (self.content.get("group") or {}).get("pages", 1)
        place = {"view": self.state["view"], "at": self.content.get("at"), "pages": pages}
        body = {"revision": self.state["revision"], "place": place, **body}
        return self.client.post(f"/api/{action}", json=body, headers={"Origin": self.url})

    def act(self, action, **body):
        response = self.send(action, **body)
        assert response.status_code == 200, response.text
        if action == "preview":
            return response.json()
        self.state = response.json()
        return self.content

    def label_sample(self, rows=None, answer=None):
        """Label this many rows, or all, truly unless `answer` is given. Returns the questions."""
        asked = []
        self.go("sample")
        while (question := self.content["question"]) and len(asked) != rows:
            asked.append(question)
            self.act("label", label=answer or truth(question["input"]["text"]))
        return asked


@contextmanager
def reviewing(model, data, output, **options):
    with (
        bound_socket("127.0.0.1", 0) as listener,
        open_session(model, str(data), output, **options) as session,
    ):
        server = uvicorn.Server(uvicorn.Config(create_app(session), log_config=None))
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            wait_until(lambda: server.started)
            with client_of(f"http://127.0.0.1:{listener.getsockname()[1]}") as client:
                yield Tab(client)
        finally:
            server.should_exit = True
            thread.join(60)


@contextmanager
def running(command):
    """A client of the server that this command starts. The exit kills it."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            lines = ""
            while not (url := re.search(r"http://127\.0\.0\.1:\d+", lines)):
                line = process.stderr.readline()
                assert line, lines
                lines += line
            with client_of(url[0]) as client:
                yield client
        finally:
            process.kill()


def truth(text):
    words = set(text.split())
    return next((k for k, own in tiny.TOPICS.items() if words & set(own.split())), UNKNOWN)


def rows_of(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): hashlib.sha256(path.read_bytes()).digest() for path in files}
