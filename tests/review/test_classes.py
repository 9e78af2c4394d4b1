from collections import Counter

import pytest

from grod.storage.saved import open_model
from tests import tiny
from tests.review.reviews import MISLABELLED, UNKNOWN, learnt, reviewing, rows_of


def change(tab, kind, name, value=None):
    return tab.act("class", kind=kind, name=name, value=value)


def test_a_class_shows_its_size_its_errors_and_its_examples(tab):
    asked = tab.label_sample(answer="billing")
    routed = Counter(each["decision"] for each in asked)
    classes = {each["name"]: each for each in tab.go("classes")["classes"]}
    assert [classes[name]["examples"] for name in tiny.TOPICS] == [80, 40, 41]
    assert (classes["billing"]["traffic"], classes["billing"]["wrong"]) == (40, 0)
    assert classes["login"]["wrong"] == classes["login"]["routed"] == routed["login"]
    found = tab.go("classes", label="login")
    missed = found["rows"][: found["class"]["missed"]]
    assert MISLABELLED in [row["text"] for row in missed]
    assert all((row["now"] != "login") == (row in missed) for row in found["rows"])


def test_a_renaming_reaches_the_labels_the_page_and_the_model(model, traffic, output):
    before = learnt(model)
    with reviewing(model, traffic, output) as tab:
        tab.label_sample(1, "billing")
        change(tab, "rename", "billing", "money")
        assert tab.go("messages", label="money")["total"] > 1
        tab.label_sample(1, "Billing")
        assert [row["label"] for row in rows_of(output)] == ["money"] * 2
    with reviewing(model, traffic, output) as tab:
        assert tab.go("apply")["edits"] == ["Renamed billing to money"]
        assert tab.act("apply")["waiting"] == 0
        assert open_model(model).labels == ["money", "delivery", "login"]
        for _ in range(3):
            tab.act("undo")
        assert tab.act("apply")["waiting"] == 0
    assert learnt(model) == before


def test_two_classes_swap_names(tab, model):
    before, swap = learnt(model), {"billing": "login", "login": "billing"}
    for old, new in (("billing", "spare"), ("login", "billing"), ("spare", "login")):
        change(tab, "rename", old, new)
    tab.act("apply")
    tab.label_sample(1)
    assert (tab.act("apply")["edits"], tab.state["waiting"]) == ([], 0)
    assert {k: swap.get(x, x) for k, x in before.items()}.items() <= learnt(model).items()


@pytest.mark.parametrize(
    ("kind", "value", "sizes", "labels"),
    [
        ("merge", "login", {"delivery": 40, "login": 82}, ["login"]),
        ("merge", UNKNOWN, {"delivery": 40, "login": 41, UNKNOWN: 41}, [UNKNOWN]),
        ("remove", None, {"delivery": 40, "login": 41}, []),
    ],
)
def test_a_class_is_merged_or_removed(tab, model, output, kind, value, sizes, labels):
    tab.label_sample(1, "billing")
    change(tab, kind, "billing", value)
    assert [row["label"] for row in rows_of(output)] == labels
    assert tab.act("apply")["waiting"] == 0
    assert Counter(learnt(model).values()) == sizes
    assert "Go back to the previous model" in tab.send("undo").json()["detail"]
    tab.act("back")
    tab.act("undo")
    assert ([row["label"] for row in rows_of(output)], tab.content["edits"]) == (["billing"], [])


def test_a_description_follows_its_class(tab, model):
    tab.act("label", label="arts")
    change(tab, "describe", "arts", " poems  and operas")
    change(tab, "describe", "login", "cannot get in")
    change(tab, "rename", "login", "access")
    tab.act("apply")
    assert open_model(model).info.descriptions == {
        "arts": "poems and operas",
        "access": "cannot get in",
    }
    change(tab, "describe", "arts", "")
    tab.act("apply")
    assert open_model(model).info.descriptions == {"access": "cannot get in"}


def test_a_class_gets_a_bound_of_its_own(model, tmp_path, output):
    data = tiny.write_csv(tmp_path / "log.csv", tiny.texts(16, seed=4)[0])
    with reviewing(model, data, output) as tab:
        tab.label_sample()
        assert "whole model first" in tab.send("class", kind="bound", name="login", value=0.1).text
        tab.act("apply", max_error=0.2)
        assert tab.go("classes", label="billing")["class"]["targets"] == [0.1, 0.2]
        change(tab, "bound", "billing", 0.01)
        assert "The target for 'billing' cannot" in tab.act("preview")["problem"]
        change(tab, "bound", "billing", 0.1)
        tab.act("apply")
        assert open_model(model).calibration.bound.classes["billing"].max_error == 0.1
        change(tab, "bound", "billing")
        tab.act("apply")
    assert open_model(model).calibration.bound.classes == {}


def test_a_change_that_makes_no_sense_is_refused(tab):
    for kind, name, value, words in [
        ("rename", "billing", "LOGIN", "Merge the two"),
        ("rename", "billing", "out of scope", "in no class"),
        ("rename", "billing", " ", "needs a name"),
        ("merge", "billing", "nothing", "another class"),
        ("remove", "nothing", None, "no class"),
    ]:
        assert words in tab.send("class", kind=kind, name=name, value=value).json()["detail"]
    change(tab, "remove", "login")
    assert "at least two" in tab.send("class", kind="remove", name="billing").json()["detail"]
