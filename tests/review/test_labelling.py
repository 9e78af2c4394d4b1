import json
import shutil

import pytest
from scipy.stats import binomtest

import grod
from grod.data import read_examples
from grod.review.screens import groups
from tests import tiny
from tests.review.reviews import MISLABELLED, UNKNOWN, Tab, reviewing, rows_of, truth


def test_a_group_is_labelled_without_its_strays(tab, output):
    stray, *others = tab.content["group"]["members"]
    tab.act("stray", id=stray["id"])
    tab.act("label", label="  arts ")
    assert [(row["text"], row["label"], row["origin"]) for row in rows_of(output)] == [
        (each["text"], "arts", "group") for each in others
    ]

    tab.go("groups", at=0)
    tab.act("stray", id=stray["id"])
    tab.act("stray", id=others[0]["id"])
    assert {row["text"] for row in rows_of(output)} == {e["text"] for e in [stray, *others[1:]]}
    tab.act("label", label="BILLING")
    assert [row["label"] for row in rows_of(output)] == ["billing"] * len(others)


def test_only_the_inputs_that_were_shown_are_labelled(monkeypatch, model, traffic, output):
    monkeypatch.setattr(groups, "PAGE_INPUTS", 1)
    with reviewing(model, traffic, output) as tab:
        group = tab.go("groups", at=0, pages=2)["group"]
        assert group["inputs"] > 2
        tab.act("label", label="arts")
    assert [row["text"] for row in rows_of(output)] == [each["text"] for each in group["members"]]


def test_a_suspect_is_accepted_or_dismissed(tab, output):
    suspect = tab.go("suspects")["suspect"]
    assert (suspect["input"]["text"], suspect["suggested"]) == (MISLABELLED, "delivery")
    tab.act("label", label="login")
    assert (rows_of(output), tab.state["progress"]["suspects"]["done"]) == ([], 1)
    assert tab.act("undo")["suspect"] == suspect
    tab.act("label", label="delivery")
    assert rows_of(output) == [
        {"text": MISLABELLED, "label": "delivery", "origin": "audit", "row": "121"}
    ]


def test_the_sample_draws_repeats_as_often_as_they_occur(model, tmp_path, output):
    texts = [*tiny.texts(20, seed=1)[0], *["zebra poem"] * 240]
    with reviewing(model, tiny.write_csv(tmp_path / "log.csv", texts), output) as tab:
        asked = tab.label_sample(20)
        drawn = rows_of(output)
        assert len(drawn) > 2 * len(asked)  # Repeats are filled in.
        assert (
            binomtest(sum(r["text"] == "zebra poem" for r in drawn), len(drawn), 0.8).pvalue > 0.01
        )
        tab.label_sample()
    assert sorted(int(row["row"]) for row in rows_of(output)) == list(range(1, 301))


def test_the_sample_passes_over_no_row_that_a_group_has_labelled(tab, output):
    members = {each["text"] for each in tab.content["group"]["members"]}
    tab.act("label", label="arts")
    asked = tab.label_sample()
    assert {each["input"]["text"] for each in asked if each["earlier"] == "arts"} == members
    rows = rows_of(output)
    assert sum(row["origin"] == "sample" for row in rows) == 40
    assert all(row["label"] == truth(row["text"]) for row in rows)  # The newest label won.


def test_the_chart_counts_what_the_model_does(tab, model):
    texts = [each["input"]["text"] for each in tab.label_sample(answer="billing")]
    routed = [p.label for p in grod.load(model).decide(texts) if not p.unknown]
    wrong, chart = sum(label != "billing" for label in routed), tab.content["chart"]
    low, high = binomtest(wrong, len(routed)).proportion_ci(method="wilson")
    expected = {"routed": len(routed) / 40, "wrong": wrong / len(routed), "low": low, "high": high}
    assert chart["now"] == pytest.approx(expected, abs=1e-4)
    assert chart["curve"][-1]["routed"] == 1


def test_texts_read_back_unchanged_and_no_cell_is_a_formula(model, tmp_path, output):
    texts = ["=1+1", "'=quoted", "a;=SUM(A1)", ' two\n"lines", ', "@all 退款 🙂", "-5", "a.png"]
    log = tmp_path / "log.jsonl"
    log.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    with reviewing(model, log, output) as tab:
        tab.label_sample(answer="=evil")
    assert not any(cell[0] in "=@" or ";=" in cell for r in rows_of(output) for cell in r.values())
    read = read_examples(output)
    assert (sorted(read.inputs), set(read.labels)) == (sorted(texts), {"=evil"})
    with reviewing(model, log, output) as tab:
        assert (tab.go("sample")["question"], tab.state["new_classes"]) == (None, ["=evil"])


def test_update_takes_every_label_and_calibrate_only_the_sample(tab, model, output, grod_cli):
    tab.act("label", label=UNKNOWN)
    tab.label_sample(30)
    assert len(rows_of(output)) > 30
    updated = grod_cli("update", model, output)
    assert "Added as unknown" in updated.out, updated.err
    assert list(grod.load(model).classes_) == list(tiny.TOPICS)
    calibrated = grod_cli("calibrate", model, output, "--max-error", 0.2, "--json")
    assert json.loads(calibrated.out)["rows"] == 30


def test_a_tab_that_is_behind_changes_nothing(tab, output):
    second = Tab(tab.client)
    second.go("sample")
    tab.label_sample(1)
    before = output.read_bytes()
    assert second.send("label", label="login").status_code == 409
    assert second.send("undo").status_code == 409
    assert output.read_bytes() == before


@pytest.mark.parametrize("label", ["", " \u200b", "x" * 1001], ids=["empty", "blank", "long"])
def test_a_class_needs_a_name(tab, output, label):
    assert "needs a name" in tab.send("label", label=label).json()["detail"]
    assert not output.exists()


def test_labelled_photos_outlive_the_log(photo_model, photos, output, grod_cli):
    with reviewing(photo_model, photos, output) as tab:
        labelled = len(tab.content["group"]["members"])
        tab.act("label", label="white")
    shutil.rmtree(photos)
    assert f"Added: {labelled} examples" in grod_cli("update", photo_model, output).out
