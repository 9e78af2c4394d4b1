import base64
import json
import random
import socket
import urllib.error
import urllib.request

import pytest

from tests.serving.fakes import (
    BLUE,
    ColourModel,
    labels,
    metric,
    png,
    post,
    serving,
    start_upload,
    wait_until,
)


@pytest.fixture(scope="module")
def text():
    with serving(ColourModel(), max_inputs=8, max_body_bytes=200_000) as client:
        yield client


@pytest.fixture(scope="module")
def image():
    with serving(ColourModel("image"), max_inputs=8) as client:
        yield client


def test_predictions_follow_the_contract(text):
    guess = {"best_guess": "red", "confidence": 0.9, "alternatives": []}
    answer = post(text, "red", "weather").json()
    assert len({each.pop("id") for each in answer["predictions"]}) == 2
    assert answer == {
        "predictions": [
            {"row": 1, "label": "red", "unknown": False, **guess, "ood_score": 0.5, "p_value": 0.5},
            {"row": 2, "label": None, "unknown": True, **guess, "ood_score": 2.0, "p_value": 0.01},
        ]
    }
    assert post(text).json() == {"predictions": []}


def test_unusable_inputs_get_error_entries_in_place(text):
    body = json.dumps({"inputs": ["", None, "red", 7, ["red"], "crash", "\ud83d", "blue"]})
    response = text.post("/predict", content=body)
    assert labels(response) == ["error", "error", "red", "error", "error", "error", None, BLUE]
    assert [p["row"] for p in response.json()["predictions"]] == list(range(1, 9))
    assert "secret internals" not in response.text


def test_a_model_that_fails_on_everything_is_a_server_error(text):
    assert post(text, "crash").status_code == 500


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"red",
        b'["red"]',
        b'{"inputs": "red"}',
        b'{"inputs": ["red"], "explain": true}',
        b'{"inputs": ["\xff"]}',
        pytest.param(b"[" * 100_000, id="nested"),
        json.dumps({"inputs": ["red"] * 9}).encode(),
    ],
)
def test_a_malformed_or_overfull_request_is_422(text, body):
    response = text.post("/predict", content=body)
    assert response.status_code == 422
    assert "inputs" in response.json()["detail"]


def test_a_text_model_explains_itself_to_an_image_upload(text):
    response = text.post("/predict", files={"inputs": png("red")})
    assert response.status_code == 422 and "takes texts" in response.text


def test_the_body_limit_is_exact_with_and_without_a_declared_length(text):
    body = b'{"inputs": ["red"]}'.ljust(200_000)
    assert labels(text.post("/predict", content=body)) == ["red"]
    assert text.post("/predict", content=body + b" ").status_code == 413
    assert text.post("/predict", content=iter([body, b" "])).status_code == 413


def test_a_client_that_sends_everything_before_reading_still_sees_the_413(text):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="413"):
        opener.open(str(text.base_url.join("/predict")), bytes(10_000_000))


def test_a_stalled_upload_times_out():
    with (
        serving(ColourModel(), upload_seconds=0.05) as client,
        start_upload(client, 100, b"{") as connection,
    ):
        assert connection.recv(12) == b"HTTP/1.1 408"


def test_bodies_held_at_once_are_bounded_and_given_back():
    with serving(ColourModel(), max_body_bytes=100, max_held_bodies=1) as client:
        with start_upload(client, 100, b" " * 99):
            wait_until(lambda: post(client, "red").status_code == 503)
        wait_until(lambda: post(client, "red").status_code == 200)
        assert all(post(client, "red").status_code == 200 for _ in range(10))


def test_images_come_as_uploads_base64_or_the_whole_body(image):
    files = [("inputs", png("red")), ("file", b"not an image"), ("inputs", png("green"))]
    assert labels(image.post("/predict", files=files)) == ["red", "error", None]
    encoded = base64.b64encode(png("blue")).decode()
    forms = encoded, f"data:image/png;base64,{encoded}", base64.encodebytes(png("red")).decode()
    assert labels(post(image, *forms)) == [BLUE, BLUE, "red"]
    whole = image.post("/predict", content=png("red"), headers={"Content-Type": "image/png"})
    assert labels(whole) == ["red"]


def test_too_many_uploads_are_422(image):
    assert image.post("/predict", files=[("inputs", png("red"))] * 9).status_code == 422


def test_a_damaged_upload_is_never_a_server_error_or_a_lost_input(image):
    request = image.build_request("POST", "/predict", files=[("inputs", png("red"))] * 2)
    body, headers = request.read(), {"Content-Type": request.headers["Content-Type"]}
    rng = random.Random(0)
    for _ in range(40):
        at = rng.randrange(len(body) - 2)
        cut = image.post("/predict", content=body[:at], headers=headers)
        assert cut.status_code == 422
        changed = body[:at] + rng.randbytes(1) + body[at + 1 :]
        assert image.post("/predict", content=changed, headers=headers).status_code in (200, 422)


def test_a_path_or_url_in_a_request_is_never_opened(text, image, tmp_path):
    path = tmp_path / "red.png"
    path.write_bytes(png("red"))
    (tmp_path / "red.txt").write_text("red")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/red.png"
        encoded_path = base64.b64encode(bytes(path)).decode()
        named = str(path), path.as_uri(), url, {"path": str(path)}, encoded_path
        assert labels(post(image, *named)) == ["error"] * 5
        upload = image.post("/predict", data={"inputs": str(path)}, files={"f": (str(path), b"")})
        assert labels(upload) == ["error"] * 2
        assert labels(post(text, str(tmp_path / "red.txt"), url)) == [None, None]
        assert image.post("/predict", json={"inputs": str(tmp_path)}).status_code == 422
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_the_api_key_guards_predictions_and_metrics_but_not_health():
    with serving(ColourModel(), api_key="sesame") as client:
        for wrong in ({}, {"Authorization": "Bearer sesam"}, {"X-API-Key": "sésame".encode()}):
            assert post(client, "red", headers=wrong).status_code == 401
            assert client.get("/metrics", headers=wrong).status_code == 401
        for right in ({"Authorization": "Bearer sesame"}, {"X-API-Key": "sesame"}):
            assert labels(post(client, "red", headers=right)) == ["red"]
            assert client.get("/metrics", headers=right).status_code == 200
        assert client.get("/health").json()["needs_api_key"] is True


def test_a_probe_may_ask_with_head():
    with serving(ColourModel(), api_key="sesame") as client:
        assert (client.head("/health").status_code, client.head("/health").content) == (200, b"")
        assert client.head("/metrics").status_code == 401
        assert client.head("/metrics", headers={"X-API-Key": "sesame"}).status_code == 200


def test_an_offer_to_upgrade_is_passed_over_in_silence(text, caplog):
    java = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAEAAEAA"}
    for _ in range(2):
        assert labels(post(text, "red", headers=java)) == ["red"]
    assert not caplog.text


def test_each_documented_status_has_a_series_from_the_start():
    with serving(ColourModel(), api_key="sesame") as client:
        client.headers["X-API-Key"] = "sesame"
        statuses = client.get("/openapi.json").json()["paths"]["/predict"]["post"]["responses"]
        assert {"500", "503"} <= statuses.keys()
        assert {metric(client, "grod_requests_total", status=each) for each in statuses} == {0}


def test_health_and_metrics_count_outcomes_and_signal_drift(caplog):
    with serving(ColourModel()) as client:
        post(client, *["red"] * 57, *["weather"] * 3, *[""] * 40)
        client.post("/predict", content=b"?")
        shares = dict.fromkeys(("unknown_share", "expected_unknown_share", "reject_rate"), 0.05)
        calm = {"drifting": False, "recent_inputs": 60, **shares}
        assert client.get("/health").json()["drift"] == calm
        for outcome, count in {"known": 57, "unknown": 3, "error": 40}.items():
            assert metric(client, "grod_predictions_total", outcome=outcome) == count
        assert metric(client, "grod_requests_total", status="422") == 1
        assert metric(client, "grod_request_seconds_count") == 2
        assert metric(client, "grod_drift") == 0

        post(client, *["weather"] * 140)
        health = client.get("/health").json()
        assert health["status"] == "ok" and health["drift"]["drifting"]
        assert metric(client, "grod_drift") == 1
        assert metric(client, "grod_unknown_share") == 143 / 200
    assert caplog.text.count("Drift:") == 1


def test_drift_is_judged_against_the_calibration_traffic():
    with serving(ColourModel(expected_unknown_share=0.6)) as client:
        post(client, *["red"] * 35, *["weather"] * 65)
        drift = client.get("/health").json()["drift"]
        assert not drift["drifting"]
        assert (drift["expected_unknown_share"], drift["reject_rate"]) == (0.6, 0.05)
        assert metric(client, "grod_expected_unknown_share") == 0.6
        post(client, *["weather"] * 250)
        assert metric(client, "grod_drift") == 1


def test_an_explanation_never_holds_training_examples(text):
    response = post(text, "red", params={"explain": True})
    (prediction,) = response.json()["predictions"]
    assert [entry["label"] for entry in prediction["top_classes"]] == ["red", BLUE]
    assert prediction["words"] == [{"word": "red", "weight": 1.0}]
    assert "private" not in response.text


def test_a_bad_parameter_is_refused_in_the_usual_shape(text):
    response = post(text, "red", params={"trial": "perhaps"})
    assert response.status_code == 422
    assert response.json() == {"detail": '"trial" must be true or false.'}


def test_openapi_describes_what_is_really_sent(text, image):
    api = text.get("/openapi.json").json()
    operation = api["paths"]["/predict"]["post"]
    request = operation["requestBody"]["content"]["application/json"]
    example = operation["responses"]["200"]["content"]["application/json"]["example"]
    answer = text.post("/predict", json=request["example"]).json()
    assert list(map(set, example["predictions"])) == list(map(set, answer["predictions"]))
    assert request["schema"]["properties"]["inputs"]["maxItems"] == 8
    assert "200,000 bytes" in operation["responses"]["413"]["description"]
    operation = image.get("/openapi.json").json()["paths"]["/predict"]["post"]
    assert "multipart/form-data" in operation["requestBody"]["content"]
    assert {"200", "413", "422", "503"} <= operation["responses"].keys()


def test_an_object_is_read_by_the_columns_of_training():
    model = ColourModel()
    model.columns = (["subject", "body"], "label")
    inputs = [{"body": "blue", "subject": "red"}, {"body": "red"}, {"text": "red"}, {"body": ""}]
    with serving(model) as client:
        answers = client.post("/predict", json={"inputs": inputs}).json()["predictions"]
        assert '"subject"' in client.get("/openapi.json").text
    assert model.batches[0][:2] == ["red\nblue", "red"] and answers[1]["label"] == "red"
    assert "'subject' + 'body'" in answers[2]["error"] and "empty" in answers[3]["error"]
