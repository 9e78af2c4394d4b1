import hashlib
import http.server
import json
import shutil
import socket
import threading

import huggingface_hub
import pytest
import torch
from safetensors.torch import load

import grod
from grod.storage.manifest import read_manifest, write_manifest
from tests import tiny


@pytest.fixture
def folder(text_model, tmp_path):
    return shutil.copytree(text_model, tmp_path / "model")


def point_hub_at(monkeypatch, port, cache):
    endpoint = f"http://127.0.0.1:{port}"
    template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(cache))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)


def test_a_moved_model_loads_with_no_network_and_no_backbone(backbone, tmp_path, monkeypatch):
    source = shutil.copytree(backbone("gpt2"), tmp_path / "backbone")
    model = grod.Classifier(source, **tiny.QUICK).fit(*tiny.texts())
    model.save(tmp_path / "first")
    shutil.rmtree(source)
    moved = shutil.move(tmp_path / "first", tmp_path / "with spaces é")
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("used the network"))
    inputs = tiny.texts(5, seed=1)[0] + tiny.off_topic(5)
    assert grod.load(moved).decide(inputs) == model.decide(inputs)
    assert {p.suffix for p in moved.rglob("*") if p.is_file()} == {".json", ".safetensors", ".md"}


def test_saving_never_overwrites_unasked(folder):
    model = grod.load(folder).calibrate(reject_rate=0.2)
    with pytest.raises(grod.InputError, match="overwrite"):
        model.save(folder)
    model.save(folder, overwrite=True)
    assert grod.load(folder).reject_rate == 0.2


def test_any_damaged_file_is_refused_by_name(folder):
    for path in folder.rglob("*"):
        if path.is_file() and path.name != "README.md":
            whole = path.read_bytes()
            path.write_bytes(whole[: len(whole) // 2])
            with pytest.raises(grod.InputError, match=path.name):
                grod.load(folder)
            path.write_bytes(whole)


def reseal(folder):
    manifest = json.loads((folder / "grod.json").read_text())
    content = {k: manifest[k] for k in manifest.keys() - {"format_version", "kind", "files"}}
    write_manifest(
        folder, "model", {k: v for k, v in content.items() if "sha256" not in k and k != "checksum"}
    )
    return read_manifest(folder)


def test_loading_never_runs_code_from_the_folder(folder, tmp_path):
    (folder / "backbone/custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    path = folder / "backbone/config.json"
    classes = {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"}
    path.write_text(
        json.dumps(json.loads(path.read_text()) | {"model_type": "custom", "auto_map": classes})
    )
    reseal(folder)
    with pytest.raises(grod.InputError, match="custom code"):
        grod.load(folder)
    assert not (tmp_path / "ran").exists()


def test_pickled_weights_are_never_read(folder):
    weights = load((folder / "backbone/model.safetensors").read_bytes())
    torch.save(weights, folder / "backbone/pytorch_model.bin")
    (folder / "backbone/model.safetensors").unlink()
    reseal(folder)
    with pytest.raises(grod.InputError, match="safetensors"):
        grod.load(folder)


def test_the_card_describes_the_model_and_shows_labels_as_text(backbone, tmp_path):
    inputs, labels = tiny.texts()
    labels = [{"login": "<b>a|b</b>"}.get(label, label) for label in labels]
    grod.Classifier(backbone("bert"), **tiny.QUICK).fit(inputs, labels).save(tmp_path / "model")
    card = huggingface_hub.ModelCard.load(tmp_path / "model/README.md")
    assert card.data.pipeline_tag == "text-classification"
    assert "about 5% of known inputs" in card.text
    assert "| billing |" in card.text
    assert "<b>" not in card.text


def test_an_unreachable_hub_gets_advice_about_a_local_folder(monkeypatch, tmp_path):
    with socket.socket() as deaf:  # Bound but not listening, so connections are refused.
        deaf.bind(("127.0.0.1", 0))
        point_hub_at(monkeypatch, deaf.getsockname()[1], tmp_path)
        with pytest.raises(grod.InputError, match=r"cannot be reached.*local folder"):
            grod.Classifier("team/encoder").fit(*tiny.texts())
        with pytest.raises(grod.InputError, match="cannot be reached"):
            grod.load("team/router")


def test_load_takes_a_hub_name(text_model, monkeypatch, tmp_path):
    files = {p.relative_to(text_model).as_posix(): p.read_bytes() for p in text_model.rglob("*.*")}
    commit = "a" * 40
    tree = [
        {"type": "file", "path": name, "size": len(body), "oid": hashlib.sha1(body).hexdigest()}
        for name, body in files.items()
    ]

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            if "/resolve/" in self.path:
                body = files[self.path.split("/", 5)[5]]
            elif "/tree/" in self.path:
                body = json.dumps(tree).encode()
            else:
                siblings = [{"rfilename": name} for name in files]
                body = json.dumps(
                    {"id": "team/router", "sha": commit, "siblings": siblings}
                ).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", hashlib.sha1(body).hexdigest())
            self.send_header("X-Repo-Commit", commit)
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    expected = grod.load(text_model).decide(["late parcel"])
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        point_hub_at(monkeypatch, server.server_port, tmp_path)
        try:
            assert grod.load("team/router").decide(["late parcel"]) == expected
        finally:
            server.shutdown()
    assert grod.load("team/router").decide(["late parcel"]) == expected  # from the cache
