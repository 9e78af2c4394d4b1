"""Ids, /classes, /feedback, and the log's labels as data."""

import base64
import json

import pytest

from grod.data import read_examples
from grod.data.decided import OnlyDecisions
from grod.serving import log_file
from tests.serving.fakes import BLUE, ColourModel, logged, metric, png, post, serving


def ids(response):
    return [each["id"] for each in response.json()["predictions"]]


def feedback(client, *pairs, **options):
    entries = [{"id": id, "label": label} for id, label in pairs]
    return client.post("/feedback", json={"feedback": entries}, **options)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "traffic.jsonl"


def test_classes_and_feedback_are_behind_the_key(log):
    with serving(ColourModel(), api_key="k", log=log) as client:
        assert client.get("/classes").status_code == feedback(client).status_code == 401
        answer = client.get("/classes", headers={"X-API-Key": "k"}).json()
    assert answer == {"classes": ["red", BLUE], "descriptions": {"red": "warm"}}


def test_labels_are_data_and_each_input_is_read_once(log):
    with serving(ColourModel(), log=log) as client:
        red, green, blue = ids(post(client, "red", "green", "blue"))
        assert len({red, green, blue, *ids(post(client, "red"))}) == 4
        assert feedback(client, (red, BLUE), (green, None)).json()["recorded"] == 2
        answer = feedback(client, (red, "RED"), ("gone", "red")).json()
        assert answer == {"recorded": 1, "not_found": ["gone"]}
        assert metric(client, "grod_feedback_total") == 3
    found = read_examples(log)
    assert (found.inputs, found.labels) == (["green", "red"], ["(unknown)", "red"])
    assert (found.origins, found.rows, found.skipped) == (["feedback"] * 2, [6, 7], [])
    traffic = read_examples(log, labelled=False)
    assert traffic.inputs == ["red", "green", "blue", "red"] and "label" not in traffic.columns


def test_labels_are_found_after_any_number_of_answers(log):
    line = {
        "time": "t",
        "id": "a",
        "model": "m",
        "text": "red",
        "decision": None,
        "best_guess": "x",
    }
    given = {"time": "t", "id": "a", "text": "red", "label": "red", "origin": "check"}
    log.write_text(f"{json.dumps(line)}\n" * 5100)
    with pytest.raises(OnlyDecisions):
        read_examples(log)
    by_hand = line | {"text": "blue", "label": "blue"}
    log.write_text(f"{log.read_text()}{json.dumps(given)}\n{json.dumps(by_hand)}\n")
    found = read_examples(log)
    assert (found.labels, found.origins) == (["red", "blue"], ["check", ""])


def test_an_answer_from_before_a_restart_is_found_anywhere_in_the_log(log, monkeypatch):
    monkeypatch.setattr(log_file, "SEARCHED_AT_ONCE", 97)
    released = {"time": "t", "model": "m", "text": "old", "decision": None, "best_guess": "red"}
    log.write_text(json.dumps(released) + "\n")
    texts = [f"{'x' * 20 * n} text\n" + '{"time": "t", "id": "fake"' for n in range(12)]
    with serving(ColourModel(), log=log) as client:
        earlier = ids(post(client, *texts))
    with serving(ColourModel(), log=log) as client:
        answer = feedback(client, *((id, "red") for id in [*earlier, "fake"])).json()
    assert answer["not_found"] == ["fake"] and read_examples(log).inputs == texts
    # A log whose older half has gone may begin with a label.
    log.write_text("".join(log.read_text().splitlines(keepends=True)[-3:]))
    with serving(ColourModel(), log=log) as client:
        assert feedback(client, (earlier[-1], None)).json()["recorded"] == 1


@pytest.mark.parametrize(
    ("modality", "sent"), [("image", base64.b64encode(png("red")).decode()), ("vector", [9, 0, 1])]
)
def test_images_and_vectors_take_feedback_too(log, modality, sent):
    with serving(ColourModel(modality), log=log) as client:
        assert feedback(client, (*ids(post(client, sent)), "red")).status_code == 200
    found = read_examples(log, modality=modality)
    assert (found.labels, found.origins) == (["red"], ["feedback"])


def test_bad_feedback_records_nothing(log):
    with serving(ColourModel(), log=log, max_inputs=2) as client:
        (id,), (trial,) = (ids(post(client, "red", params={"trial": x})) for x in (False, True))
        for answer, status, said in (
            (feedback(client, (id, "red"), (id, "rde")), 422, "'rde' of entry 2"),
            (feedback(client, *[(id, "red")] * 3), 422, "the limit is 2"),
            (feedback(client, (id, ["red"])), 422, "is no class"),
            (client.post("/feedback", json={"feedback": [{"id": id}]}), 422, "of the form"),
            (client.post("/feedback", content=b"\xff{"), 422, "of the form"),
            (feedback(client, (trial, "red")), 404, trial),
        ):
            assert answer.status_code == status and said in answer.json()["detail"]
    assert len(logged(log)) == 1
    with serving(ColourModel()) as client:
        answer = feedback(client, (*ids(post(client, "red")), "red"))
    assert answer.status_code == 409 and "--log" in answer.json()["detail"]
