"""Looking over the labels, taking them back, and a model that follows."""

import pytest

import grod
from grod.storage.saved import open_model
from tests import tiny
from tests.review.reviews import MISLABELLED, UNKNOWN, given, learnt, reviewing, rows_of

KNOWN, ODD = tiny.texts(3, 1)[0], tiny.off_topic(3)


def test_a_label_is_found_changed_withdrawn_and_brought_back(model, traffic, output):
    with reviewing(model, traffic, output) as tab:
        text = tab.label_sample(1, "login")[0]["input"]["text"]
        tab.give(ODD[0], "arts")
        assert tab.texts("labels") == [ODD[0], text]
        assert tab.texts("labels", label="arts") == tab.texts("labels", words=ODD[0]) == [ODD[0]]
        (row,) = tab.go("labels", by="sample")["rows"]
        tab.act("give", ids=[row["id"]], label="billing")
        changed = output.read_bytes()
        assert [(x["label"], x["origin"]) for x in rows_of(output)] == [
            ("billing", "sample"),
            ("arts", "search"),
        ]
        tab.act("withdraw", ids=[row["id"]])
        assert tab.go("sample")["question"]["input"]["text"] == text  # It cannot be skipped so.
        for _ in range(3):
            tab.act("undo")
    with reviewing(model, traffic, output) as tab:
        tab.act("redo")
        tab.act("redo")
        assert output.read_bytes() == changed
        tab.give(ODD[1], "arts")
        assert tab.state["redo"] is None


@pytest.mark.parametrize("taking_back", ["undo", "withdraw"])
def test_the_model_forgets_what_is_taken_back(model, traffic, output, taking_back):
    before, texts = learnt(model), tiny.off_topic(8, seed=3)
    decisions = grod.load(model).predict(texts)
    with reviewing(model, traffic, output) as tab:
        tab.act("label", label="arts")
        tab.act("apply")
    with reviewing(model, traffic, output) as tab:
        ids = [row["id"] for row in tab.go("labels")["rows"]]
        tab.act(taking_back, ids=ids)
        assert tab.go("apply")["differences"] == {"new": 0, "changed": 0, "withdrawn": len(ids)}
        assert tab.act("preview")["emptied_classes"] == ["arts"]
        assert (tab.act("apply")["waiting"], tab.state["classes"]) == (0, list(tiny.TOPICS))
    assert (learnt(model), grod.load(model).predict(texts)) == (before, decisions)


def test_an_example_gets_its_own_label_back(tab, model):
    before, key = learnt(model), tab.go("suspects")["suspect"]["input"]["id"]
    for label in ("delivery", "billing"):
        tab.act("give", ids=[key], label=label)
        tab.act("apply")
        assert learnt(model)[int(key)] == label
    tab.act("withdraw", ids=[key])
    assert (tab.act("apply")["waiting"], learnt(model)) == (0, before)
    suspect = tab.go("suspects")["suspect"]
    assert (suspect["input"]["text"], suspect["row"]) == (MISLABELLED, 121)


def test_a_withdrawn_sample_row_no_longer_sets_the_threshold(tab, model):
    ids = [each["input"]["id"] for each in tab.label_sample(30)]
    tab.act("apply", max_error=0.2)
    tab.act("withdraw", ids=ids[:2])
    tab.act("apply")
    assert open_model(model).calibration.traffic.rows == 28
    tab.act("withdraw", ids=ids[2:])
    assert tab.act("apply")["max_error"] is None
    assert open_model(model).detector.calibration_set is None


def test_a_new_file_of_labels_withdraws_nothing(model, traffic, output):
    with reviewing(model, traffic, output) as tab:
        tab.act("label", label="arts")
        tab.act("apply")
    output.unlink()
    with reviewing(model, traffic, output) as tab:
        tab.label_sample(1)
        assert tab.go("apply")["differences"]["withdrawn"] == 0


def test_feedback_and_the_teachers_labels_are_listed_and_taught(model, log, output):
    with log.open("a") as file:
        file.write(given(KNOWN[0], 0, "login", "feedback") + given(ODD[0], 9, "billing", "teacher"))
        file.write(given(KNOWN[1], 1, "delivery", "check") + given(ODD[1], 10, "login", "teacher"))
    with reviewing(model, log, output) as tab:
        rows = tab.go("labels")["rows"]
        assert [(row["text"], row["by"], row["others"]) for row in rows] == [
            (ODD[0], "teacher", [{"by": "model", "label": "login"}]),
            (KNOWN[0], "feedback", [{"by": "model", "label": "billing"}]),
            (ODD[1], "teacher", []),
            (KNOWN[1], "teacher", []),
        ]
        disputed, feedback, agreed, _ = (int(row["id"]) for row in rows)
        tab.act("apply")
        assert (learnt(model)[feedback], agreed in learnt(model)) == ("login", False)
        tab.act("take", by="teacher", taught=True)
        tab.act("give", ids=[disputed], label=UNKNOWN)
        tab.act("withdraw", ids=[feedback])
        assert tab.go("labels")["counts"] == {"you": 1, "teacher": 2, "disputed": 0}
        assert tab.act("apply")["waiting"] == 0
    assert [learnt(model).get(key) for key in (disputed, feedback, agreed)] == [
        UNKNOWN,
        None,
        "login",
    ]


@pytest.mark.parametrize("typed", ["out of scope", "Unknown", "Out-of-Scope!", "OOS"])
def test_no_class_is_named_out_of_scope(tab, output, typed):
    tab.label_sample(1, typed)
    assert (rows_of(output)[0]["label"], tab.state["new_classes"]) == (UNKNOWN, [])


def test_a_group_never_overwrites_a_label_by_hand(tab, output):
    member = tab.content["group"]["members"][0]
    tab.give(member["text"], "login")
    tab.go("groups", at=0)
    tab.act("label", label="arts")
    tab.act("stray", id=member["id"])
    assert [x["label"] for x in rows_of(output) if x["text"] == member["text"]] == ["login"]


def test_a_new_class_is_offered_in_the_sample(tab):
    tab.act("label", label="arts")
    assert "arts" in tab.go("sample")["question"]["classes"]


def test_a_labelled_table_brings_its_teachers_labels(model, tmp_path, output):
    rows = ["text,label,origin", f"{KNOWN[0]},login,Teacher", f"{KNOWN[1]},login,model", "zebra,x,"]
    (data := tmp_path / "labelled.csv").write_text("\n".join(rows))
    with reviewing(model, data, output) as tab:
        assert tab.texts("labels", by="disputed") == tab.texts("labels") == [KNOWN[0]]
        assert tab.texts("messages", label="login", by="model")[-1] == KNOWN[1]
