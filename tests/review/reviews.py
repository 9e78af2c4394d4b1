"""A review on a real server, and a client that acts as one tab of its page does."""

import csv
import hashlib
import json
import re
import subprocess
import threading
from contextlib import contextmanager
from functools import partial

import uvicorn

from grod.embedders import Access
from grod.model.bank_rows import label_of
from grod.options import Options
from grod.review.app import create_app
from grod.review.opening import open_founding, open_session
from grod.serving.server import bound_socket
from grod.storage.saved import open_model
from grod.training.starting import frozen_embedder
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

    def get(self, path, **params):
        return self.client.get(f"/api/{path}", params=params).raise_for_status().json()

    def alerts(self):
        """After a pulse, by their kinds."""
        return {each["kind"]: each["text"] for each in self.get("pulse")["alerts"]}

    def texts(self, view, **place):
        return [row["text"] for row in self.go(view, **place)["rows"]]

    def id_of(self, text):
        rows = self.go("messages", words=text)["rows"]
        return next(row["id"] for row in rows if row["text"] == text)

    def give(self, text, label):
        return self.act("give", ids=[self.id_of(text)], label=label)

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
def reviewing(model, data, output, opening=open_session, **options):
    with (
        bound_socket("127.0.0.1", 0) as listener,
        opening(model, str(data), output, **options) as session,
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


def founding(model, data, output, backbone=None, **options):
    """A review with no model, as the command opens it."""
    options = Options(backbone=backbone, method="frozen", keep_examples=True, **options)
    embedder_for = partial(frozen_embedder, options=options, access=Access())
    return reviewing(model, data, output, open_founding, embedder_for=embedder_for)


def logged(text, number, decision, best_guess=None, kind="text"):
    """A line of a server's log."""
    fields = {
        "time": f"2026-01-05T09:{number % 60:02}:00.000Z",
        "id": f"run-{number}",
        "model": "m",
    }
    return (
        json.dumps(
            fields | {kind: text, "decision": decision, "best_guess": best_guess or decision}
        )
        + "\n"
    )


def given(text, number, label, origin):
    fields = {"time": "2026-01-05T10:00:00.000Z", "id": f"run-{number}", "text": text}
    return json.dumps(fields | {"label": label, "origin": origin}) + "\n"


def learnt(model):
    """The label of each of the model's examples, by its digest."""
    bank = open_model(model).detector.bank
    return {int(key): label_of(bank, row) for row, key in enumerate(bank.digests)}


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
