import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest

import grod
from grod.data import read_examples
from grod.serving import calling, learner
from grod.serving.gate import Gate
from grod.serving.reloading import ModelFolder
from grod.serving.settings import Teaching
from grod.storage.destination import claim
from grod.storage.saved import open_model
from grod.teacher.learning import Lesson, as_examples, forgetting, taught
from tests.serving.fakes import metric, post, serving_folder, wait_until
from tests.teacher.topics import embed, from_names, from_rows, topic_of, traffic

SURE, STRANGE = "invoice charge refund payment card", "zebra violin comet"


@pytest.fixture
def serve(tmp_path, chat):
    @contextmanager
    def start(model=None, settings=(), **teaching):
        if model is not None:
            model.save(tmp_path / "model")
        folder = ModelFolder(tmp_path / "model", partial(open_model, backbone=embed))
        usual = {"teaching": Teaching(chat.url, "big", **teaching), "poll_seconds": 0.01}
        with serving_folder(folder, **usual | dict(settings)) as client:
            yield client

    return start


def decide(client, *texts, **options):
    answers = post(client, *texts, **options).json()["predictions"]
    assert all(each["unknown"] == (each["label"] is None) for each in answers)
    return [(each["label"], each.get("decided_by")) for each in answers]


def test_the_teacher_takes_the_rejected_inputs_and_its_labels_are_logged(serve, chat, tmp_path):
    chat.answer = lambda text: "login" if text == STRANGE else "(unknown)"
    with serve(from_rows(), {"log": tmp_path / "log.jsonl"}) as client:
        answers = decide(client, SURE, STRANGE, "", "opera")
        assert answers == [
            ("billing", "model"),
            ("login", "teacher"),
            (None, "model"),
            (None, "teacher"),
        ]
        wait_until(lambda: metric(client, "grod_checks_total", outcome="disagreed") == 1)
        assert metric(client, "grod_disagreement") == 1
        assert metric(client, "grod_local_share") == pytest.approx(1 / 3)
        assert decide(client, STRANGE.upper()) == [("login", "teacher")]
        assert decide(client, "cactus", params={"trial": True}) == [(None, "model")]
        assert (
            metric(client, "grod_teacher_calls_total", outcome="answered") == len(chat.texts) == 4
        )
    found = read_examples(tmp_path / "log.jsonl")
    assert dict(zip(found.inputs, found.labels, strict=True))[STRANGE] == "login"
    assert set(found.origins) == {"check"}


def test_a_check_never_delays_an_answer(serve, chat):
    with serve(from_rows(), seconds=600) as client:
        gate = threading.Event()
        chat.answer = lambda text: (text == STRANGE or gate.wait(60)) and "billing"
        sure = [" ".join([SURE] * n) for n in range(1, 41)]
        assert decide(client, *sure) == [("billing", "model")] * 40
        assert decide(client, STRANGE) == [("billing", "teacher")]
        gate.set()


def test_one_call_serves_every_request_for_a_text_and_shows_kept_examples(serve, chat):
    with serve(from_rows(keep_examples=True)) as client, ThreadPoolExecutor(4) as pool:
        chat.answer = lambda _: time.sleep(0.2) or "login"
        assert [*pool.map(partial(decide, client), [STRANGE] * 4)] == [[("login", "teacher")]] * 4
    assert chat.texts.count(STRANGE) == 1 and len(chat.last["messages"]) == 12


def test_the_checks_hold_a_fixed_model_to_the_target(serve, chat):
    """The model is sure of every login, and the teacher calls them all billing."""

    def truth(text):
        return "delivery" if topic_of(text) == "delivery" else "billing"

    def differ(answers, texts):
        return sum(label != truth(x) for (label, _), x in zip(answers, texts, strict=True))

    chat.answer, texts = truth, traffic(300, topics=["billing", "delivery", "login"])
    with serve(from_rows(), max_error=0.1) as client:
        before = decide(client, *texts[:100])
        wait_until(lambda: metric(client, "grod_teacher_calls_total", outcome="answered") == 101)
        after = decide(client, *texts[100:])
    assert differ(before, texts[:100]) > 15 and differ(after, texts[100:]) < 30


def test_old_checks_do_not_hide_a_change_in_traffic():
    gate = Gate(from_rows()._model, 0.1)
    answer = grod.Prediction(1, "login", False, "login", confidence=0.9, ood_score=-1.0)
    for label, count, passes in (("login", 900, True), ("(unknown)", 15, False)):
        for _ in range(count):
            gate.add_check(answer, label)
        assert gate.passes(answer) == passes


def test_a_model_without_labels_leaves_all_to_the_teacher_at_first(serve):
    with serve(from_names()) as client:
        assert decide(client, "invoice or charge") == [("billing", "teacher")]


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (lambda _: time.sleep(3), "timeout"),
        (lambda _: (429, {}), "rate_limited"),
        (lambda _: (500, {}), "down"),
        (lambda _: (401, {}), "misconfigured"),
        (lambda _: (400, {}), "unusable"),
        (lambda _: "weather", "unusable"),
    ],
)
def test_without_an_answer_the_model_decides(serve, chat, tmp_path, monkeypatch, answer, outcome):
    monkeypatch.setattr(calling, "REST_SECONDS", 600)
    with serve(from_rows(), {"log": tmp_path / "log.jsonl"}, seconds=1) as client:
        chat.answer = answer
        assert decide(client, "zebra", "violin", "comet") == [(None, "model")] * 3
        assert metric(client, "grod_teacher_calls_total", outcome=outcome) == 3
        assert decide(client, "poem") == [(None, "model")]
        assert metric(client, "grod_teacher_skips_total", outcome="resting") == (
            outcome != "unusable"
        )
    assert "origin" not in (tmp_path / "log.jsonl").read_text()


def test_the_budget_is_by_the_hour(serve, chat, monkeypatch):
    with serve(from_rows(), max_calls_per_hour=2) as client:
        assert [decide(client, x)[0][1] for x in ("zebra", "violin")] == ["teacher", "model"]
        assert metric(client, "grod_teacher_skips_total", outcome="over_budget") == 1
        assert len(chat.texts) == 2
        monkeypatch.setattr(calling, "HOUR", 0)
        assert decide(client, "violin") == [(None, "teacher")]


def test_a_wrong_key_stops_the_start_and_an_outage_does_not(serve, chat):
    chat.answer = lambda _: (401, {})
    with pytest.raises(grod.InputError, match="refused the key"), serve(from_rows()):
        pass
    chat.answer = lambda _: (503, {})
    with serve() as client:
        chat.answer = lambda _: "login"
        assert decide(client, STRANGE) == [("login", "teacher")]


@pytest.mark.parametrize(
    "options", [["--max-error", "0.1"], ["--teacher", "http://127.0.0.1:1/v1"]]
)
def test_the_options_go_together(grod_cli, options):
    done = grod_cli("serve", "model", *options)
    assert done.status == 2 and "--teacher-model" in done.err


LEARN = {"learn": True}


def test_it_learns_so_that_the_teachers_share_falls(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(learner, "REST_FACTOR", 0)
    texts, local, differs = traffic(750), [], []
    with serve(from_names(), LEARN, max_error=0.1) as client:
        for batch in np.reshape(texts, (5, -1)).tolist():
            old, answers = client.get("/health").json()["model"], decide(client, *batch)
            own = [
                a[0] != topic_of(x) for a, x in zip(answers, batch, strict=True) if a[1] == "model"
            ]
            local.append(len(own) / len(batch))
            differs += own
            if len(batch) - len(own) >= learner.ENOUGH_LESSONS:
                wait_until(lambda old=old: client.get("/health").json()["model"] != old)
        wait_until(lambda: client.get("/health").json()["max_error_against"] == "teacher")
        assert metric(client, "grod_updates_total", outcome="failed") == 0
    assert local[0] == 0 and local[-1] > 0.6 and np.mean(differs) < 0.2
    with serve(max_error=0.1) as client:  # After a restart, the stored checks go on counting.
        assert decide(client, SURE) == [("billing", "model")]


def test_feedback_is_learnt_outranks_the_teacher_and_waits_for_another_writer(
    serve, chat, tmp_path, monkeypatch
):
    monkeypatch.setattr(learner, "LONGEST_WAIT", 0.05)
    chat.answer = lambda _: "delivery"
    with serve(from_rows(), LEARN | {"log": tmp_path / "log.jsonl"}) as client:
        with claim(tmp_path / "model", overwrite=True):
            (answer,) = post(client, STRANGE).json()["predictions"]
            client.post("/feedback", json={"feedback": [{"id": answer["id"], "label": "login"}]})
            wait_until(lambda: metric(client, "grod_updates_total", outcome="failed"))
        wait_until(lambda: metric(client, "grod_reloads_total", outcome="loaded"))
        assert post(client, STRANGE).json()["predictions"][0]["best_guess"] == "login"
        post(client, "opera")  # The exit learns what is still waiting.
    bank = open_model(tmp_path / "model", backbone=embed).detector.bank
    assert bank.origins[90:] == ["feedback", "check"] and bank.labels[bank.classes[90]] == "login"


def test_only_the_newest_answers_are_kept_and_all_of_peoples():
    texts = traffic(300, topics=["billing", "delivery"])
    lessons = [Lesson(x, topic_of(x), "teacher" if i % 3 else "check") for i, x in enumerate(texts)]
    lessons.insert(0, Lesson("zebra zebra", "rare", "teacher"))
    model = taught(from_rows()._model, as_examples(lessons, "traffic"), 0.1)
    bank = forgetting(model, checks=20, answers=90).detector.bank
    assert Counter(bank.origins) == {"": 90, "check": 20, "teacher": 71}
    assert bank.digests[-1] == model.detector.bank.digests[-1] and bank.class_sizes.all()


def test_learning_needs_something_to_learn_from_and_a_folder(grod_cli, tmp_path):
    assert "--teacher" in grod_cli("serve", tmp_path, "--learn").err
    assert "not a folder" in grod_cli("serve", "a/b", "--learn", "--log", tmp_path / "x.jsonl").err
