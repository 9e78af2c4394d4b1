"""Reviewing a model that gives a row several labels."""

import pytest

import grod
from grod.data.label_sets import label_set, names_in
from grod.serving.reloading import ModelFolder
from grod.storage.saved import open_model
from tests import tiny
from tests.multi_label import tagged
from tests.review.reviews import UNKNOWN, founding, learnt, reviewing, rows_of
from tests.serving.fakes import post, serving_folder

TEXTS, NAMES = tagged.texts(50, seed=1)
TRUTH = dict(zip(TEXTS, NAMES, strict=True))


@pytest.fixture
def traffic(tmp_path):
    return tiny.write_csv(tmp_path / "traffic.csv", [*TEXTS, *tiny.off_topic(16)])


def answer(tab, view, count):
    for _ in range(count):
        asked = tab.go(view)["question"]["input"]
        tab.act("label", label=TRUTH.get(asked["text"], [UNKNOWN]), seen=[asked["id"]])


def test_sets_are_shown_filtered_given_and_taught(tagging_model, traffic, output):
    found = dict(zip(TEXTS, grod.load(tagging_model).decide(TEXTS), strict=True))
    with reviewing(tagging_model, traffic, output) as tab:
        listed = set(tab.texts("messages", label="login"))
        assert listed & set(TEXTS) == {text for text, x in found.items() if "login" in x.labels}
        several = next(text for text, x in found.items() if len(x.labels) > 1)
        why = tab.get(f"inputs/{tab.id_of(several)}")["why"]
        assert why["decision"].split("|") == sorted(found[several].labels)
        for names, words in ((["login", "unknown"], "one or the other"), (["a|b"], "in its name")):
            assert words in tab.send("give", ids=[tab.id_of(several)], label=names).text
        tab.give(TEXTS[0], ["urgent", "LOGIN"])
        tab.give(TEXTS[1], [])
        tab.act("class", kind="rename", name="login", value="access")
        assert [row["label"] for row in rows_of(output)] == ["access|urgent", "(none)"]
        assert tab.act("apply")["waiting"] == 0
        key = int(tab.id_of(TEXTS[0]))
        assert learnt(tagging_model)[key] == "access|urgent"
        tab.act("class", kind="remove", name="urgent")
        assert tab.act("apply")["waiting"] == 0
        assert learnt(tagging_model)[key] == "access"


def test_the_sample_counts_wrong_labels_as_the_bound_does(tagging_model, traffic, output):
    with reviewing(tagging_model, traffic, output) as tab:
        answer(tab, "sample", 50)
        after = tab.act("preview", max_error=0.2)["sample"][1]
        tab.act("apply", max_error=0.2)
        counts, now = (
            open_model(tagging_model).calibration.traffic,
            tab.go("sample")["chart"]["now"],
        )
        assert (after["routed"], after["wrong"]) == (counts.given, counts.wrong)
        expected = counts.routed / counts.rows, counts.wrong / counts.given
        assert (now["routed"], now["wrong"]) == pytest.approx(expected, abs=1e-4)
        assert sum(each["routed"] for each in tab.go("classes")["classes"]) == counts.given


def test_a_model_of_sets_is_made_from_nothing(backbone, traffic, output, tmp_path):
    with founding(
        model := tmp_path / "new", traffic, output, backbone("bert"), multi_label=True
    ) as tab:
        answer(tab, "teach", 40)
        assert tab.content["history"]
        assert tab.act("apply")["waiting"] == 0
    assert open_model(model).multi_label and open_model(model).labels == list(tiny.TOPICS)
    assert {row["label"] for row in rows_of(output)} == set(learnt(model).values())


def test_a_servers_log_of_sets_is_followed_with_its_feedback(tagging_model, tmp_path, output):
    (log := tmp_path / "log.jsonl").touch()
    with reviewing(tagging_model, log, output) as tab:
        with serving_folder(ModelFolder(tagging_model, open_model), log=log) as client:
            answers = post(client, *TEXTS[:9]).json()["predictions"]
            feedback = [{"id": answers[0]["id"], "label": ["login", "delivery", "billing"]}]
            client.post("/feedback", json={"feedback": feedback}).raise_for_status()
        tab.get("pulse")
        first, *rows = tab.go("messages")["rows"][::-1]
        assert (first["by"], first["outcome"]) == ("feedback", "billing|delivery|login")
        expected = [UNKNOWN if x["unknown"] else label_set(x["labels"]) for x in answers[1:]]
        assert [row["outcome"] for row in rows] == [row["now"] for row in rows] == expected


def test_a_suspect_set_is_corrected(tagging_model, traffic, output):
    text = "invoice refund charge password account locked"
    with reviewing(tagging_model, tiny.write_csv(traffic, [text]), output) as tab:
        tab.give(text, ["delivery"])
        tab.act("apply")
        suspect = tab.go("suspects")["suspect"]
        assert (suspect["input"]["text"], suspect["label"]) == (text, "delivery")
        tab.act("label", label=names_in(suspect["suggested"]))
    assert {row["label"] for row in rows_of(output)} == {suspect["suggested"]} != {"delivery"}
