"""A model with known answers, and a real server around it."""

import io
import json
import socket
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from grod.errors import GrodError
from grod.model import Prediction
from grod.serving.app import open_app
from grod.serving.reloading import ModelFolder
from grod.serving.server import create_server, run_server
from grod.serving.settings import Settings
from grod.storage.destination import claim
from grod.storage.manifest import read_manifest, write_manifest

BLUE = "<b>blue</b>"


class ColourModel:
    """Knows "red" and "blue", as words, pixels or vectors of RGB, and is torn over "purple".

    "crash" raises, "refused" fails at its endpoint, as does all while `outage` is set, and "wait"
    blocks on `gate`.
    """

    multi_label = False
    columns, info = (None, None), SimpleNamespace(descriptions={"red": "warm", BLUE: ""})

    def __init__(self, modality="text", red="red", fails=False, dimension=3, **calibration):
        self.embedder, self.outage = SimpleNamespace(dimension=dimension), None
        self.modality, self.labels, self.fails = modality, [red, BLUE], fails
        usual = {"stated_rate": 0.05, "expected_unknown_share": 0.05, "max_error": None}
        self.calibration = SimpleNamespace(rows=99, bound=None, **usual | calibration)
        self.batches = []
        self.entered, self.gate = threading.Event(), threading.Event()

    def stream(self, records, explain=False):
        records = list(records)
        words = [self.read(record.input) for record in records]
        self.batches.append(words)
        if "wait" in words:
            self.block()
        if self.outage or "refused" in words:
            raise self.outage or GrodError("The endpoint refused an input.")
        if "crash" in words or self.fails:
            raise RuntimeError("secret internals")
        for record, word in zip(records, words, strict=True):
            fields = {"error": record.error} if record.error else self.answer(word, explain)
            yield record, Prediction(row=record.row, **fields)

    def read(self, item):
        if item is None or isinstance(item, str):
            return item
        colour = tuple(item) if isinstance(item, np.ndarray) else item.load().getpixel((0, 0))
        return {(255, 0, 0): "red", (0, 0, 255): "blue", (1, 2, 3): "wait"}.get(colour, "other")

    def answer(self, word, explain):
        best, second = self.labels[::-1] if word == "blue" else self.labels
        known, torn = word in ("red", "blue"), word == "purple"
        confidence = 0.55 if torn else 0.9
        answer = {
            "label": best if known else None,
            "unknown": not known,
            "best_guess": best,
            "confidence": confidence,
            "ood_score": 0.5 if known or torn else 2.0,
            "p_value": 0.5 if known or torn else 0.01,
            "alternatives": [second] if torn else [],
            "also": self.labels if word == "red and blue" else [],
            "truncated": len(word) > 100,
        }
        if explain:
            shares = ((best, confidence), (second, 1 - confidence))
            answer["top_classes"] = [{"label": name, "probability": p} for name, p in shares]
            answer["margin"] = {"red": 2.0, "blue": 0.2, "purple": -1.0}.get(word, -3.0)
            answer["words"] = [{"word": word[:20], "weight": 1.0}]
            answer["nearest"] = [{"label": best, "text": "a private training example"}]
        return answer

    def block(self):
        self.entered.set()
        assert self.gate.wait(60)


class PipedModel(ColourModel):
    """For a server in another process: it blocks until a line comes on standard input."""

    def block(self):
        print("running", flush=True)
        sys.stdin.readline()


def save(path, **options):
    """Replace a folder, as training does, with one for `open_colours`. Returns its digest."""
    with claim(path, overwrite=True) as destination, destination.staging() as folder:
        (folder / "weights.json").write_text(json.dumps(options))
        write_manifest(folder, "model", {})
    return json.loads((path / "grod.json").read_text())["checksum"][:12]


def open_colours(path):
    read_manifest(path)
    return ColourModel(**json.loads((path / "weights.json").read_text()))


@contextmanager
def folder_of(model):
    with tempfile.TemporaryDirectory() as temporary:
        save(path := Path(temporary, "model"))
        folder = ModelFolder(path, lambda _: model)
        model.batches.clear()  # of the check that it answers
        yield folder


@contextmanager
def serving(model, **settings):
    with folder_of(model) as folder, serving_folder(folder, **settings) as client:
        yield client


@contextmanager
def serving_folder(folder, **options):
    """An HTTP client of a real Uvicorn on a free loopback port."""
    settings = Settings(**options)
    with socket.create_server(("127.0.0.1", 0)) as listener, open_app(folder, settings) as app:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = create_server(app, settings)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            with client_of(f"http://127.0.0.1:{listener.getsockname()[1]}") as client:
                wait_until(lambda: server.started)
                yield client
        finally:
            server.should_exit = True
            thread.join(60)


def connect(client):
    return socket.create_connection(("127.0.0.1", client.base_url.port), timeout=60)


def start_upload(client, length, sent):
    connection = connect(client)
    head = f"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n"
    connection.sendall(head.encode() + sent)
    return connection


def client_of(url):
    # Loading certificates for plain HTTP would be most of a test's time.
    return httpx.Client(base_url=url, timeout=60, trust_env=False, verify=False)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)


def post(client, *inputs, **options):
    return client.post("/predict", json={"inputs": inputs}, **options)


def labels(response):
    """Each input's label, None for unknown, or "error"."""
    assert response.status_code == 200, response.text
    return ["error" if "error" in p else p["label"] for p in response.json()["predictions"]]


def metric(client, name, **wanted):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return next((s.value for s in samples if s.name == name and s.labels == wanted), None)


def logged(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def png(colour):
    buffer = io.BytesIO()
    Image.new("RGB", (8, 8), colour).save(buffer, "PNG")
    return buffer.getvalue()


if __name__ == "__main__":
    import logging

    logging.basicConfig(level=logging.INFO, stream=sys.stdout)
    with folder_of(PipedModel()) as piped:
        settings = Settings(log=Path(sys.argv[1]), upload_seconds=3600)
        run_server(lambda: piped, settings, "127.0.0.1", 0)
    assert "torch" not in sys.modules
