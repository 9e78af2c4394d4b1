import json
from functools import partial

import numpy as np
import pytest

import grod
from benchmarks.teaching.replay import chat_server
from grod.serving.reloading import ModelFolder
from grod.serving.settings import Teaching
from grod.storage.saved import open_model
from grod.teacher.chat import label_in, request_for
from grod.teacher.questions import Question
from tests import tiny
from tests.multi_label import tagged
from tests.serving.fakes import metric, post, serving_folder, wait_until
from tests.teacher.topics import embed

BOTH, STRANGE = "my invoice refund card the parcel courier late is help", "zebra violin comet"
QUESTION = Question("x", {"a": None, "b": "bees"}, [("y", "a|b"), ("z", "(none)")], True)


def labels_of(text):
    if STRANGE in text:
        return None
    return [name for name, words in tiny.TOPICS.items() if {*words.split()} & {*text.split()}]


@pytest.fixture
def model():
    return grod.Classifier(embed, multi_label=True, verbose=False).fit(*tagged.texts(60))


def test_the_teacher_is_held_to_a_list_of_the_labels():
    request = request_for(QUESTION)
    schema = request["response_format"]["json_schema"]["schema"]["properties"]
    assert schema["labels"]["items"]["enum"] == ["a", "b", "(unknown)"]
    shown = [x["content"] for x in request["messages"] if x["role"] == "assistant"]
    assert [*map(json.loads, shown)] == [{"labels": ["a", "b"]}, {"labels": []}]


@pytest.mark.parametrize(
    ("content", "label"),
    [
        ('{"labels": ["B", "a", "a"]}', "a|b"),
        ('{"labels": []}', "(none)"),
        ('{"labels": ["(unknown)"]}', "(unknown)"),
        ('{"labels": ["(unknown)", "a"]}', "a"),
        ('{"label": "b"}', "b"),
        ('{"labels": ["a", "c"]}', None),
        ('{"labels": [["a"]]}', None),
        ('{"labels": ""}', None),
        (None, None),
    ],
)
def test_its_answers_are_read(content, label):
    assert label_in(content, QUESTION) == label


def test_label_gives_whole_sets_with_few_calls(model):
    texts = [*tagged.texts(600, seed=1)[0], STRANGE]
    found = model.label(texts, teacher=labels_of, max_error=0.1, learn=True)
    local = [i for i, origin in enumerate(found.origins) if origin == "model"]
    assert len(local) > 300 and found[-1] is None and [] in found
    assert np.mean([found[i] != labels_of(texts[i]) for i in local]) <= 0.1
    assert sorted(model.predict([BOTH])[0]) == ["billing", "delivery"]


def test_evaluate_judges_the_teacher_by_whole_sets(model):
    texts, labels = tagged.texts(50, seed=1)
    found = model.evaluate(texts, labels, teacher=lambda text: labels_of(text)[:1])["teacher"]
    assert found["teacher_error"] == np.mean([len(own) > 1 for own in labels])
    assert found["model_error"] == pytest.approx(1 - model.score(texts, labels))


def test_a_server_logs_label_sets_and_learns_from_feedback_and_the_teacher(model, tmp_path):
    model.save(tmp_path / "model")
    folder = ModelFolder(tmp_path / "model", partial(open_model, backbone=embed))
    log, settings = tmp_path / "log.jsonl", {"learn": True, "poll_seconds": 0.01}

    def answer(text):
        return ["login", "billing"] if text == STRANGE else labels_of(text)

    with (
        chat_server(answer) as chat,
        serving_folder(folder, log=log, teaching=Teaching(chat.url, "big"), **settings) as client,
    ):
        both, strange, broken = post(client, BOTH, STRANGE, "").json()["predictions"]
        assert sorted(both["labels"]) == ["billing", "delivery"] and broken["labels"] == []
        assert (strange["labels"], strange["decided_by"]) == (["billing", "login"], "teacher")
        wait_until(lambda: metric(client, "grod_checks_total", outcome="agreed") == 1)

        def feedback(**given):
            return client.post("/feedback", json={"feedback": [{"id": both["id"], **given}]})

        assert feedback(labels=["billing", "typo"]).status_code == 422
        assert feedback(labels=[]).json()["recorded"] == 1
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    assert [x["decision"] for x in lines if "decision" in x] == ["billing|delivery", None]
    for learnt in (grod.load(tmp_path / "model", backbone=embed), model.update(log)):
        found = learnt.decide([BOTH, STRANGE], explain=True)
        assert [each.nearest[0]["label"] for each in found] == ["(none)", "billing|login"]
