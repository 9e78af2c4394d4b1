"""Ordinary steps that once made a model's figures false, on vectors and on a bag of words."""

import json
import logging
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import grod
from tests import tiny
from tests.embedders.servers import bag_of_words
from tests.export.graph import decided_by_the_graph
from tests.product.test_released import RELEASED
from tests.traffic.test_claims_hold import traffic

NAMES = np.array(["billing", "fraud", "login", None, None])


def embed(texts):
    return bag_of_words([text.replace(".", "").replace(",", "") for text in texts])


def labelled(rows, seed):
    texts, topics = traffic(rows, seed)
    return texts, NAMES[topics].tolist()


def known(rows, seed):
    pairs = [pair for pair in zip(*labelled(rows, seed), strict=True) if pair[1]]
    return [list(each) for each in zip(*pairs, strict=True)]


SAMPLE, POOL = labelled(400, 1), labelled(2000, 2)


@pytest.fixture
def model():
    return grod.Classifier(embed).fit(*known(300, 0))


def error(model):
    return model.evaluate(*POOL)["traffic"]["wrong_among_routed"]


def write(path, texts, labels, **columns):
    frame = {"vector": embed(texts).tolist(), "label": [x or "(unknown)" for x in labels]}
    pd.DataFrame(frame | columns).to_csv(path, index=False)


@pytest.fixture
def files(tmp_path, monkeypatch, grod_cli):
    monkeypatch.chdir(tmp_path)
    write("train.csv", *known(300, 0))
    write("sample.csv", *SAMPLE)
    assert grod_cli("train", "train.csv", "-o", "model").status == 0
    return tmp_path


@pytest.mark.parametrize("style", ["{}.", "Hi team, {}", "{} order 48213"])
@pytest.mark.parametrize("order", ["update first", "calibrate first", "both"])
def test_near_copies_of_the_calibration_rows_do_not_void_the_bound(model, style, order):
    texts = [f"{text} order 11111" for text in SAMPLE[0]] if "order" in style else SAMPLE[0]
    copies = [style.format(text) for text in SAMPLE[0]]
    if order != "calibrate first":
        model.update(texts if order == "both" else copies, SAMPLE[1])
    model.calibrate(texts, labels=SAMPLE[1], max_error=0.1)
    if order != "update first":
        model.update(copies, SAMPLE[1])
    assert 0.04 < error(model) < 0.16


def test_near_copies_count_once_in_the_summary_and_the_audit(model, caplog):
    texts, labels = known(300, 0)
    labels[0] = "login" if labels[0] != "login" else "fraud"
    caplog.clear()
    doubled = grod.Classifier(embed).fit(texts + [f"{text}." for text in texts], labels * 2)
    assert f"on {len(texts)} rows, each left out" in caplog.text
    assert doubled.predict(known(1000, 3)[0]).count(None) < 0.1 * 600
    assert {1, len(texts) + 1} <= {each["row"] for each in doubled.audit()["suspects"]}


def test_near_copies_of_what_was_fine_tuned_on_never_calibrate(text_model, caplog):
    model, fresh = grod.load(text_model), tiny.texts(10, seed=4)[0]
    bank = model._model.detector.bank
    taught = [tiny.texts()[0][row["row"] - 1] for row in np.array(bank.previews)[bank.trained]]
    model.calibrate([*fresh, *(f"Hello, {text}!" for text in taught)])
    assert "(30 calibration rows)" in caplog.text and "near-copies" in caplog.text


def test_a_model_of_format_2_says_when_it_cannot_know_near_copies(caplog):
    grod.load(RELEASED / "format-2/text-bounded").update(*tiny.texts(2, seed=9))
    assert "near-copies of them are not recognised" in caplog.text


def test_repeats_count_in_a_calibration_set_that_the_user_gives(model):
    texts = [*known(400, 4)[0], *["zebra comet opera"] * 60]
    assert model.calibrate(texts).predict(texts).count(None) <= 0.05 * len(texts)


def test_a_target_is_not_called_a_guarantee(model, caplog):
    def said(**options):
        caplog.clear()
        model.calibrate(SAMPLE[0], labels=SAMPLE[1], max_error=0.1, **options)
        return caplog.text

    assert "at most" not in said().lower() and "95% interval" in said()
    assert "At most 10% of routed inputs are wrong, with 90% confidence" in said(confidence=0.9)
    model.update(SAMPLE[0][:5], SAMPLE[1][:5])
    assert "at most" not in said(confidence=0.9).lower()


def test_a_target_on_few_rows_is_warned_of(model, caplog):
    model.calibrate(SAMPLE[0][:50], labels=SAMPLE[1][:50], max_error=0.1)
    assert "rests on only" in caplog.text
    caplog.clear()
    model.calibrate(SAMPLE[0], labels=SAMPLE[1], max_error=0.1)
    assert "rests on only" not in caplog.text


def test_before_and_after_are_printed_and_a_loosening_is_warned_of(files, grod_cli):
    def calibrate(share):
        done = grod_cli("calibrate", "model", "sample.csv", "--max-error", share, "--json")
        return json.loads(done.out), done.err

    strict, said = calibrate("10%")
    assert strict["max_error"] == 0.1 and not strict["guaranteed"] and "loosened" not in said
    loose, said = calibrate(0.3)
    assert loose["before"] == strict["after"] and "loosened" in said
    measured = json.loads(grod_cli("evaluate", "model", "sample.csv", "--json").out)
    for key in ("routed", "wrong_among_routed"):
        assert loose["after"][key] == pytest.approx(measured["traffic"][key])
    assert loose["after"]["caught"] == pytest.approx(measured["ood"]["(unknown)"]["caught"])
    assert f"After: it routes {loose['after']['routed']:.0%}" in said


def test_a_class_that_is_newer_than_the_calibration_set_is_said_to_be_uncovered(model, caplog):
    model.calibrate(known(300, 4)[0])
    caplog.clear()
    model.update(tiny.off_topic(20), ["poem"] * 20).update(rename_classes={"poem": "verse"})
    assert "does not cover 'verse'" in caplog.text and "at most" not in caplog.text
    model.calibrate(known(300, 4)[0] + tiny.off_topic(20, seed=1))
    assert "at most 5%" in caplog.text


def test_a_class_bound_is_stricter_there_and_changes_no_other_class(model):
    plain = model.calibrate(SAMPLE[0], labels=SAMPLE[1], max_error=0.25).decide(POOL[0])
    before = model.evaluate(*POOL)["classes"]
    bounded = model.calibrate(class_max_error={"FRAUD": 0.05}).decide(POOL[0])
    changed = [(a.label, b.label) for a, b in zip(plain, bounded, strict=True) if a != b]
    assert set(changed) == {("fraud", None)}
    after = model.evaluate(*POOL)["classes"]
    assert before["fraud"]["precision"] < 0.85 < 0.9 < after["fraud"]["precision"]
    assert after["login"] == before["login"]
    assert model.calibrate(class_max_error={"fraud": 1}).decide(POOL[0]) == plain


@pytest.mark.parametrize("int8", [False, True])
def test_a_class_bound_lives_through_update_and_export(backbone, tmp_path, int8):
    model = grod.Classifier(backbone("bert"), verbose=False).fit(*known(300, 0))
    model.calibrate(SAMPLE[0], labels=SAMPLE[1], max_error=0.3, class_max_error={"fraud": 0.1})
    model.update(*known(40, 5), rename_classes={"fraud": "theft"}, remove_classes=["billing"])
    model.export(tmp_path / "export", int8=int8)
    export = grod.load(tmp_path / "export").update(*known(40, 6), rename_classes={"theft": "fraud"})
    export.save(tmp_path / "export", overwrite=True)
    found = grod.load(tmp_path / "export").decide(POOL[0][:300])
    assert [x for x, _ in decided_by_the_graph(tmp_path / "export", POOL[0][:300])] == [
        each.unknown for each in found
    ]
    without = export.calibrate(class_max_error={"fraud": 1}).predict(POOL[0][:300])
    assert {(a.label, b) for a, b in zip(found, without, strict=True) if a.label != b} == {
        (None, "fraud")
    }


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("--max-error 0.2 --class-max-error theft=0.01", "no such class"),
        ("--max-error 0.2 --class-max-error fraud=0.001", "at least 999 rows routed to that class"),
        ("--max-error 0.2 --class-max-error fraud=0.001", "more labelled rows could reach it"),
        ("--max-error 0.2 --confidence 0.9 --class-max-error fraud=1%", "at least 230 rows"),
        ("--max-error 0.2 --class-max-error fraud", "CLASS=SHARE"),
        ("--max-error 0.2 --class-max-error fraud=2", "--class-max-error for 'fraud'"),
        ("--max-error 0.2 --class-max-error fraud=low", "not a share"),
        ("--class-max-error fraud=0.1", "needs --max-error"),
    ],
)
def test_a_bad_class_bound_gets_one_message_and_changes_nothing(files, grod_cli, arguments, named):
    before = (files / "model/grod.json").read_bytes()
    done = grod_cli("calibrate", "model", "sample.csv", *arguments.split())
    assert done.status == 2 and named in done.err.splitlines()[-1]
    assert (files / "model/grod.json").read_bytes() == before


def test_evaluate_gives_each_class_after_rejection(model):
    given, truth = np.array(model.predict(POOL[0])), np.array(POOL[1])
    right = ((given == "fraud") & (truth == "fraud")).sum()
    rows, routed = (truth == "fraud").sum(), (given == "fraud").sum()
    assert model.evaluate(*POOL)["classes"]["fraud"] == pytest.approx(
        {"rows": rows, "routed": routed, "precision": right / routed, "recall": right / rows}
    )


@pytest.mark.parametrize("command", ["update", "calibrate", "evaluate", "audit", "train"])
def test_a_models_own_answers_are_never_used(files, grod_cli, command):
    write("own.csv", *SAMPLE, Origin="MODEL")
    arguments = {"audit": ["own.csv"], "train": ["own.csv", "-o", "new"]}
    done = grod_cli(command, *arguments.get(command, ["model", "own.csv"]))
    assert done.status == 2 and "'model'" in done.err


@pytest.mark.parametrize("origin", ["Group", "audit", "search", "feedback", "teacher", "check"])
def test_picked_rows_teach_and_back_no_bound(files, grod_cli, origin):
    write("mixed.csv", *SAMPLE, ORIGIN=[origin, "sample", "", "my own"] * 100)
    done = grod_cli("calibrate", "model", "mixed.csv", "--max-error", 0.2, "--json")
    assert json.loads(done.out)["rows"] == 300
    assert "not those of traffic" in grod_cli("evaluate", "model", "mixed.csv").err
    assert grod_cli("update", "model", "mixed.csv").status == 0
    assert grod.load("model")._model.detector.bank.origins.count(origin.lower()) == 100


def test_a_persons_label_outranks_the_teachers(files, grod_cli):
    def taught(*rows):
        write(
            "more.csv", ["fee late"] * len(rows), [x for x, _ in rows], origin=[x for _, x in rows]
        )
        assert grod_cli("update", "model", "more.csv").status == 0
        (nearest, *_) = grod.load("model").decide(embed(["fee late"]), explain=True)[0].nearest
        return nearest["label"], nearest.get("origin")

    assert taught(("fraud", "teacher")) == ("fraud", "teacher")
    assert taught(("login", "check")) == ("login", "check")
    assert taught(("fraud", "teacher"), ("login", "feedback")) == ("login", "feedback")
    assert taught(("fraud", "teacher")) == ("login", "feedback")


def test_exporting_over_a_calibrated_or_updated_export_warns(text_model, tmp_path, caplog):
    grod.load(text_model).export(tmp_path / "export")
    texts, labels = tiny.texts(10, seed=4)
    export = grod.load(tmp_path / "export").update(*tiny.texts(1, seed=5))
    export.calibrate(texts, labels=labels, max_error=0.2).save(tmp_path / "export", overwrite=True)
    grod.load(text_model).export(tmp_path / "export", overwrite=True)
    assert "was calibrated with max_error=0.2" in caplog.text
    assert "had 3 examples that the new one lacks" in caplog.text


def test_the_report_says_first_that_the_model_has_learnt_the_rows(files, grod_cli):
    assert grod_cli("evaluate", "model", "train.csv", "--report", "report.html").status == 0
    page = (files / "report.html").read_text()
    assert page.index("own examples or near-copies") < page.index('class="tiles"')


def test_a_bounded_export_without_examples_asks_for_traffic(tmp_path, grod_cli):
    folder = shutil.copytree(RELEASED / "format-2/text-bare-export", tmp_path / "export")
    done = grod_cli("calibrate", folder, "--max-error", 0.2)
    assert done.status == 2 and "needs a labelled random sample" in done.err


def test_rows_of_a_renamed_classs_old_name_start_a_new_class(model):
    model.update(tiny.off_topic(20), ["billing"] * 20, rename_classes={"billing": "billing_old"})
    assert model.predict([*tiny.off_topic(1), "invoice charge refund fee"]) == [
        "billing",
        "billing_old",
    ]


@pytest.mark.parametrize("method", ["update", "calibrate", "evaluate", "discover"])
def test_a_misspelt_argument_is_a_type_error(model, method):
    with pytest.raises(TypeError, match="max_eror"):
        getattr(model, method)(None if method == "update" else SAMPLE[0], max_eror=0.1)


def test_updates_from_several_threads_all_count(model):
    texts = tiny.off_topic(8)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda i: model.update([texts[i]], [f"class {'abcdefgh'[i]}"]), range(8)))
    assert len(model.classes_) == 3 + 8


def test_odd_class_names_are_pointed_out_or_refused(model, caplog):
    model.update(tiny.off_topic(2), ["fraud.", "ｌｏｇｉｎ"])
    assert "'fraud.' looks like 'fraud'" in caplog.text and "looks like 'login'" in caplog.text
    with pytest.raises(grod.InputError, match="characters"):
        model.update(rename_classes={"fraud": "x" * 100_000})


def test_without_verbose_not_even_a_warning_is_printed(backbone, capsys, monkeypatch):
    monkeypatch.setattr(logging.getLogger("grod"), "propagate", False)  # pytest has a handler there
    model = grod.Classifier(backbone("bert"), verbose=False).fit(*tiny.texts(2))
    capsys.readouterr()
    model.update(["fee " * 999], ["Billing"]).predict(["fee " * 999])
    assert capsys.readouterr().err == ""
