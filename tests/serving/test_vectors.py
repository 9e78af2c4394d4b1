import json

import numpy as np
import pytest

from grod.data import read_examples
from grod.errors import InputError
from grod.serving.reloading import ModelFolder
from tests.serving.fakes import BLUE, ColourModel, labels, open_colours, post, save, serving

RED = [255, 0, 0]


@pytest.fixture(scope="module")
def client():
    with serving(ColourModel("vector"), max_inputs=2) as client:
        yield client


def test_a_request_holds_one_vector_or_several(client):
    assert labels(post(client, RED, [0, 0, 255.0])) == ["red", BLUE]
    assert labels(post(client, *RED)) == ["red"]
    assert labels(post(client, 255, None, 0)) == ["error"]
    assert labels(post(client)) == []
    assert post(client, RED, RED, RED).status_code == 422


@pytest.mark.parametrize(
    ("vector", "reason"),
    [
        ("[1, 2]", "has 2 values, and the model takes 3"),
        ("[]", "has 0 values"),
        ("[1, NaN, 3]", "NaN"),
        ("[1, 1e999, 3]", "infinite"),
        ("[1, 1e39, 3]", "too large"),
        (f"[1, {10**400}, 3]", "not a real number"),
        ("[0, 0.0, -0.0]", "all zeros"),
        *((each, "flat list of 3") for each in ("[1, [2], 3]", "[1, null, 3]", "[true, 2, 3]")),
        *((each, "flat list of 3") for each in ('["1", "2", "3"]', '"[1, 2, 3]"', "7", "null")),
    ],
    ids=lambda value: value[:20],
)
def test_an_unusable_vector_gets_its_reason_and_spares_the_rest(client, vector, reason):
    response = client.post("/predict", content=f'{{"inputs": [{vector}, {RED}]}}')
    assert labels(response) == ["error", "red"]
    assert reason in response.json()["predictions"][0]["error"]


def test_the_server_says_what_it_takes(client):
    health = client.get("/health").json()
    assert (health["modality"], health["dimension"]) == ("vector", 3)
    assert "takes vectors of 3 numbers" in client.post("/predict", json=RED).json()["detail"]
    operation = client.get("/openapi.json").json()["paths"]["/predict"]["post"]
    request = operation["requestBody"]["content"]["application/json"]
    assert request["schema"]["properties"]["inputs"]["items"]["minItems"] == 3
    assert labels(client.post("/predict", json=request["example"])) == [None]


def test_the_log_reads_back_exactly_and_holds_one_dimension(tmp_path):
    log, rng = tmp_path / "traffic.jsonl", np.random.default_rng(0)
    sent = (rng.normal(size=(200, 3)) * 10.0 ** rng.integers(-9, 9, (200, 3))).astype("float32")
    for part in np.split(sent, 2):
        with serving(ColourModel("vector"), log=log) as client:
            post(client, *part.tolist(), [1, 2], [0.1, 0.2, 0.3])
    read = read_examples(log, labelled=False)
    assert read.modality == "vector"
    np.testing.assert_array_equal(np.delete(read.inputs, [100, 201], axis=0), sent)
    assert json.loads(log.read_text().splitlines()[-1])["vector"] == [0.1, 0.2, 0.3]
    wider = serving(ColourModel("vector", dimension=4), log=log)
    with pytest.raises(InputError, match="log of vectors of 4 numbers"), wider:
        pass


def test_a_reload_keeps_the_dimension(tmp_path, caplog):
    save(path := tmp_path / "model", modality="vector")
    folder = ModelFolder(path, open_colours)
    for dimension, name in ((4, "red"), (3, "crimson")):
        save(path, modality="vector", dimension=dimension, red="crimson")
        for _ in range(2):
            folder.poll()
        assert folder.current.model.labels[0] == name
    assert "clients send vectors of 3 numbers" in caplog.text
