import io
import json
import socket

import pytest
from PIL import Image

from benchmarks import serve_load
from grod.serving.reloading import ModelFolder
from grod.storage.saved import open_model
from tests.serving.fakes import post, serving_folder


def predicted(grod_cli, model, data):
    result = grod_cli("predict", model, data, "--format", "jsonl")
    assert result.status == 0, result.err
    return [json.loads(line) for line in result.out.splitlines()]


def assert_same(response, expected):
    """`expected` lacks the first input, which is unusable and so not logged."""
    unusable, *served = response.json()["predictions"]
    assert "error" in unusable
    for prediction, same in zip(served, expected, strict=True):
        same.pop("path", None)
        del prediction["id"]
        assert prediction.pop("alternatives") == same.pop("alternatives")
        assert prediction.pop("ood_score") == pytest.approx(same.pop("ood_score"), 1e-3, 1e-3)
        assert prediction == pytest.approx(same | {"row": same["row"] + 1}, abs=1e-4)


def test_served_texts_are_decided_as_predict_decides_their_log(text_model, grod_cli, tmp_path):
    log = tmp_path / "traffic.jsonl"
    texts = ["", "where is my parcel", "返金 🙂", "two\nlines", "very long " * 500]
    with serving_folder(ModelFolder(text_model, open_model), log=log) as client:
        response = post(client, *texts)
        explained = post(client, texts[1], params={"explain": True, "trial": True})
    assert_same(response, predicted(grod_cli, text_model, log))
    assert explained.json()["predictions"][0].keys() >= {"top_classes", "words"}


def test_served_images_are_decided_as_predict_decides_their_log(image_model, grod_cli, tmp_path):
    log = tmp_path / "traffic.jsonl"
    images = [b"not an image"]
    for mode, file_format in (("RGB", "JPEG"), ("L", "PNG"), ("RGBA", "WEBP")):
        buffer = io.BytesIO()
        Image.new(mode, (40, 25), "orange").save(buffer, file_format)
        images.append(buffer.getvalue())
    with serving_folder(ModelFolder(image_model, open_model), log=log) as client:
        response = client.post("/predict", files=[("inputs", image) for image in images])
    assert_same(response, predicted(grod_cli, image_model, log))


def test_the_real_command_serves_and_logs_64_clients_through_a_reload(text_model):
    result = serve_load.run(text_model, requests=320, reloads=1, log=True)
    assert result["outcomes"] == {"ok": 320}
    assert (result["reloads"], result["lost_log_lines"]) == (1, 0)
    assert result["mean_batch_size"] > 1
    assert result["exit_status"] == 0


def test_a_busy_port_or_a_missing_model_is_one_message_and_status_2(grod_cli, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        result = grod_cli("serve", tmp_path, "--port", other.getsockname()[1])
    assert result.status == 2 and "already in use" in result.err
    result = grod_cli("serve", tmp_path, "--port", 0)
    assert result.status == 2 and "not a grod model" in result.err
