import csv
import json
from dataclasses import replace

import numpy as np
import pytest

import grod
from grod.data import read_examples
from grod.detector.routing import ClassBound, ErrorBound
from grod.errors import InputError
from grod.model.also import MOST_CHARACTERS, divisions
from grod.serving.reloading import ModelFolder
from grod.storage.saved import open_model
from tests import tiny
from tests.serving import fakes

BILLING, DELIVERY = "my invoice refund payment fee", "the parcel courier is late tracking"
LOGIN = "password reset account locked please"
TWO = f"{BILLING}. Also, {DELIVERY}?"
WORDS = " ".join([*tiny.TOPICS.values(), tiny.OFF_TOPIC]).split()


class Counts:
    """Embeds a text as the number of its words in each topic, and notes what it was asked."""

    def __init__(self):
        self.calls = []

    def __call__(self, texts):
        self.calls.append(list(texts))
        counts = np.array([[text.count(word) for word in WORDS] for text in texts])
        return counts.reshape(len(texts), 4, 8).sum(axis=2) @ np.eye(4, 36) + 0.1 * np.pad(
            counts + 0.01, ((0, 0), (4, 0))
        )


def classes(prediction):
    return {prediction.label, *prediction.also} - {None}


@pytest.fixture
def counting():
    embed = Counts()
    model = grod.Classifier(backbone=embed, verbose=False).fit(*tiny.texts())
    embed.calls.clear()
    return model, embed.calls


@pytest.mark.parametrize(
    ("text", "clauses"),
    [
        ("Where is my card? Also, reset my PIN.", ["Where is my card?", "reset my PIN."]),
        ("cancel it all, and also refund me", ["cancel it all", "refund me"]),
        ("card is lost, how do I pay", ["card is lost", "how do I pay"]),
        ("card is lost How do I pay", ["card is lost", "How do I pay"]),
        ("- lost card\n\n- late refund", ["- lost card", "- late refund"]),
        ("我的包裹到哪里了？我还想修改登录密码。", ["我的包裹到哪里了？", "我还想修改登录密码。"]),
        ("Hello. I paid 3.50 for salt and pepper", None),
        ("My Android phone has no butter", None),
    ],
)
def test_clauses(text, clauses):
    assert next(iter(divisions(text)), None) == clauses


def test_a_request_of_two_sentences_is_also_read_as_one():
    ways = divisions("I paid twice. Why is that? Reset my PIN.")
    assert ["I paid twice. Why is that?", "Reset my PIN."] in ways


def test_each_clause_gives_its_class_and_nothing_else_changes(counting):
    model, _ = counting
    texts = [TWO, f"{LOGIN}\n{BILLING}\n{DELIVERY}", f"{BILLING} and {BILLING}", LOGIN]
    two, three, same, one = found = model.decide(texts)
    assert classes(two) == {"billing", "delivery"} and classes(three) == set(tiny.TOPICS)
    assert all(each.label not in each.also for each in found)
    assert two.to_dict()["also"] == two.also and "also" not in same.to_dict() | one.to_dict()
    assert [replace(each, also=[]) for each in found] == model._fitted().decide(texts, also=False)


def test_a_clause_that_is_unknown_or_past_its_class_bound_gives_no_class(counting):
    model = counting[0]._fitted()
    assert model.decide([f"{BILLING}. zebra violin comet poem"])[0].also == []
    calibration, index = model.calibration, model.labels.index("delivery")
    for threshold, expected in ((np.inf, True), (-1e9, False)):
        bounds = {"delivery": ClassBound(0.01, index, threshold)}
        bounded = replace(
            calibration, bound=ErrorBound(0.1, None, 0, calibration.threshold, bounds)
        )
        changed = replace(model, detector=replace(model.detector, calibration=bounded))
        assert ("delivery" in classes(changed.decide([TWO])[0])) == expected


def test_the_cost_is_bounded_and_parts_share_a_call(counting):
    model, calls = counting
    model.decide([BILLING, LOGIN])
    model.predict([TWO])
    assert calls == [[BILLING, LOGIN], [TWO]]
    calls.clear()
    mail = " ".join(f"{BILLING} {i}. {DELIVERY} {i}." for i in range(300))
    model.decide([short := f"{LOGIN}. {TWO}", mail])
    _, parts = calls
    assert len(short) < sum(map(len, parts)) <= len(short) + MOST_CHARACTERS


def test_a_function_that_looks_its_vectors_up_is_asked_about_no_part():
    texts, labels = tiny.texts()
    known = dict(zip([*texts, TWO], Counts()([*texts, TWO]), strict=True))
    model = grod.Classifier(backbone=lambda batch: [known[x] for x in batch], verbose=False)
    assert model.fit(texts, labels).decide([TWO])[0].also == []


def test_integer_labels_come_back_as_integers():
    texts, labels = tiny.texts()
    numbers = [list(tiny.TOPICS).index(label) for label in labels]
    model = grod.Classifier(backbone=Counts(), verbose=False).fit(texts, numbers)
    assert classes(model.decide([TWO])[0]) == {0, 1}


def test_the_commands_the_server_and_an_export_show_it(text_model, grod_cli, tmp_path):
    (expected,) = grod.load(text_model).decide([TWO])
    assert expected.also and classes(expected) == {"billing", "delivery"}
    data = tiny.write_csv(tmp_path / "in.csv", [LOGIN, *[TWO] * 5])
    assert f"also: {', '.join(expected.also)}" in grod_cli("predict", text_model, data).out

    grod.load(text_model).export(tmp_path / "export")
    grod_cli("predict", tmp_path / "export", data, "-o", decided := tmp_path / "decided.csv")
    one, two, *_ = csv.DictReader(decided.read_text().splitlines())
    assert (one["also"], json.loads(two["also"])) == ("", expected.also)

    log = tmp_path / "log.jsonl"
    for _ in range(2):  # The second server takes over a log whose first line has the key.
        with fakes.serving_folder(ModelFolder(text_model, open_model), log=log) as client:
            answers = fakes.post(client, TWO, LOGIN).json()["predictions"]
    for two, one in (answers, fakes.logged(log)[2:]):
        assert two["also"] == expected.also and "also" not in one
    for file in (decided, log):
        assert set(read_examples(file, labelled=False).inputs) == {TWO, LOGIN}
        with pytest.raises(InputError, match="a model's decisions, and no labels"):
            read_examples(file)


def test_the_margin_is_positive_exactly_for_accepted_inputs(counting):
    model, _ = counting
    found = model.decide([*tiny.texts(5, seed=1)[0], *tiny.off_topic(5)], explain=True)
    assert {(each.unknown, each.margin < 0) for each in found} == {(True, True), (False, False)}
    assert "margin" not in model.decide([LOGIN])[0].to_dict()
    assert model.calibrate(reject_rate=0).decide([LOGIN], explain=True)[0].margin is None
