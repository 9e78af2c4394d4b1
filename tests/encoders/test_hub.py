"""Backbones by name, from a stand-in for the hub that runs in this process."""

import hashlib
import http.server
import json
import os
import threading
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
from huggingface_hub import hf_api
from safetensors.numpy import save

from grod import Classifier, InputError
from grod.encoders import TextEncoder
from grod.encoders.source import Source
from tests import tiny

NAME, OLD, NEW = "team/encoder", "a" * 40, "b" * 40


class Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        hub, body = self.server.hub, b""
        hub.asked.append(self.path)
        status, headers = 404, {"X-Error-Code": "EntryNotFound"}
        if "/resolve/" in self.path:
            revision, name = self.path.split("/", 5)[4:]
            commit = {"main": NEW, "v1": OLD}.get(revision, revision)
            if name in hub.failures:
                status, headers = hub.failures[name]
            elif commit not in hub.commits:
                headers = {"X-Error-Code": "RevisionNotFound"}
            elif name in hub.commits[commit]:
                status, body = 200, hub.commits[commit][name]
                headers = {"ETag": hashlib.sha1(body).hexdigest(), "X-Repo-Commit": commit}
            else:
                headers = {} if hub.is_mirror else headers | {"X-Repo-Commit": commit}
        self.send_response(status)
        for header in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(*header)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(backbone, monkeypatch, tmp_path):
    """The tag v1 is a plain BERT, and main is a sentence embedder that pools by the mean."""
    plain = {path.name: path.read_bytes() for path in Path(backbone("bert")).iterdir()}
    modules = [{"type": "Transformer", "path": ""}, {"type": "Pooling", "path": "1_Pooling"}]
    embedder = plain | {
        "modules.json": json.dumps(modules).encode(),
        "1_Pooling/config.json": b'{"pooling_mode": "mean"}',
    }
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        commits = {OLD: plain, NEW: embedder}
        server.hub = SimpleNamespace(commits=commits, failures={}, asked=[], is_mirror=False)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        settings = {
            "ENDPOINT": endpoint,
            "HUGGINGFACE_CO_URL_TEMPLATE": endpoint + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": False,
        }
        for name, value in settings.items():
            monkeypatch.setattr(huggingface_hub.constants, name, value)
        # These clients keep the endpoint that they were made with.
        monkeypatch.setattr(hf_api.api, "endpoint", endpoint)
        monkeypatch.setattr("transformers.utils.hub._hf_api", None)
        yield server.hub
        server.shutdown()


def load(revision=None, pooling=None):
    return TextEncoder.load(Source(NAME, revision), pooling=pooling, size=None)


@pytest.mark.parametrize("is_mirror", [False, True])
def test_a_revision_is_followed_and_resolved_online_and_from_the_cache(hub, is_mirror):
    hub.is_mirror = is_mirror
    for _ in ("online", "from the cache"):
        assert (Source(NAME).revision, load().pooling) == (NEW, "mean")
        assert (Source(NAME, "v1").revision, load("v1").pooling) == (OLD, "cls")
        hub.failures["config.json"] = (503, {})


def test_a_revision_that_does_not_apply_is_refused(hub, backbone):
    with pytest.raises(InputError, match="no branch, tag or commit 'v2'"):
        Source(NAME, "v2")
    with pytest.raises(InputError, match="revision is for hub models"):
        Source(backbone("bert"), "v1")


@pytest.mark.parametrize("name", ["modules.json", "1_Pooling/config.json"])
def test_a_pooling_that_cannot_be_fetched_is_refused(hub, name, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # between the client's retries
    hub.failures[name] = (429, {})
    with pytest.raises(InputError, match=f"{name} is not cached.*set pooling"):
        load()
    assert load(pooling="last").pooling == "last"
    hub.failures["config.json"] = (503, {})
    with pytest.raises(InputError, match=r"1_Pooling/config\.json is not cached"):
        load()


def test_a_folder_named_like_the_owner_does_not_hide_the_model(hub, monkeypatch, tmp_path):
    (tmp_path / "team").mkdir()
    monkeypatch.chdir(tmp_path)
    assert Source(NAME).revision == NEW


def test_being_told_to_stay_offline_is_named(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="HF_HUB_OFFLINE forbids a download"):
        Source(NAME)


def test_a_gated_model_says_how_to_get_access(hub):
    hub.failures["config.json"] = (403, {"X-Error-Code": "GatedRepo"})
    with pytest.raises(InputError, match=r"gated.*hf auth login"):
        Source(NAME)


def test_pickled_weights_are_neither_fetched_nor_sent_for_conversion(hub, monkeypatch):
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    hub.commits[NEW]["pytorch_model.bin"] = hub.commits[NEW].pop("model.safetensors")
    with pytest.raises(InputError, match="safetensors"):
        load()
    assert os.environ["DISABLE_SAFETENSORS_CONVERSION"] == "1"
    assert not [path for path in hub.asked if path.endswith(".bin") or "discussions" in path]


def test_a_static_model_records_the_commit_that_it_came_from(hub, tmp_path):
    modules = json.dumps([{"type": "StaticEmbedding", "path": "."}]).encode()
    table = np.random.default_rng(0).normal(size=(999, 16)).astype(np.float32)
    files = {"modules.json": modules, "model.safetensors": save({"embeddings": table})}
    hub.commits[OLD] = hub.commits[OLD] | files
    Classifier(NAME, revision="v1", verbose=False).fit(*tiny.texts(5)).save(tmp_path / "model")
    assert OLD in (tmp_path / "model/README.md").read_text()
