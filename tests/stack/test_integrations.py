import json
import os
import re
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from langchain_core.language_models.fake_chat_models import ParrotFakeChatModel
from langchain_core.runnables import RunnableLambda

import grod
from examples import with_langchain
from tests import tiny

TEXTS = tiny.texts(90, seed=1)[0] + tiny.off_topic(20)
NODE_CLIENT = Path(with_langchain.__file__).with_name("with_node.mjs")


@pytest.fixture(scope="module")
def expected(export):
    labels = grod.load(export).predict(TEXTS)
    assert set(labels) == {*tiny.TOPICS, None}
    return labels


def test_an_mlflow_model_stands_alone_and_holds_no_pickle(export, expected, run, tmp_path):
    run("with_mlflow.py", shutil.copytree(export, tmp_path / "export"), "saved")
    shutil.rmtree(tmp_path / "export")
    saved = (tmp_path / "saved").rename(tmp_path / "moved")
    files = [path for path in saved.rglob("*") if path.is_file()]
    assert not [path for path in files if re.match(rb"\x80[\x02-\x05]", path.read_bytes())]
    assert (saved / "code/grod/classifier.py") in files
    assert "onnxruntime" in (saved / "requirements.txt").read_text()

    model = mlflow.pyfunc.load_model(saved)
    found = model.predict(pd.DataFrame({"text": [*TEXTS, None, ""]}))
    assert found["label"].tolist() == [*expected, None, None]
    assert found["error"].tolist() == [None] * len(TEXTS) + ["the text is empty"] * 2
    assert model.predict(pd.DataFrame({"text": [None]}))["error"].tolist() == ["the text is empty"]


def test_langchain_falls_back_on_unknown_texts_and_classes_with_no_chain(export, expected):
    chains = {name: RunnableLambda(f"{name}: {{}}".format) for name in ("billing", "login")}
    router = with_langchain.make_router(grod.load(export), chains, ParrotFakeChatModel())
    *replies, refused = router.batch([*TEXTS, " "], return_exceptions=True)
    for text, label, reply in zip(TEXTS, expected, replies, strict=True):
        assert reply == (f"{label}: {text}" if label in chains else text)
    assert "the text is empty" in str(refused)


def node(url, texts, key="secret"):
    env = os.environ | {"GROD_API_KEY": key}
    lines = "".join(f"{text}\n" for text in texts)
    command = ["node", NODE_CLIENT, url]
    return subprocess.run(command, input=lines, env=env, capture_output=True, text=True, timeout=60)


def test_node_calls_the_server(export, expected):
    command = [sys.executable, "-m", "grod", "serve", export, "--port", "0"]
    env = os.environ | {"GROD_API_KEY": "secret"}
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(found[0] for x in server.stderr if (found := re.search(r"http://\S+", x)))
            done, refused = node(url, ["", *TEXTS]), node(url, TEXTS, key="wrong")
        finally:
            server.terminate()
    bad, *rows = map(json.loads, done.stdout.splitlines())
    assert bad == {"text": "", "label": None, "unknown": True, "error": "the text is empty"}
    assert [(row["text"], row["label"]) for row in rows] == list(zip(TEXTS, expected, strict=True))
    assert refused.returncode == 1
    assert "grod answered 401" in refused.stderr


def test_node_tries_a_busy_server_again():
    statuses = [503, 200]

    class BusyOnce(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(statuses.pop(0))
            self.end_headers()
            self.wfile.write(b'{"predictions": [{"label": "billing"}]}')

    with HTTPServer(("127.0.0.1", 0), BusyOnce) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        done = node(f"http://127.0.0.1:{server.server_port}/", ["fee"])
        server.shutdown()
    assert not statuses
    assert json.loads(done.stdout) == {"text": "fee", "label": "billing"}
