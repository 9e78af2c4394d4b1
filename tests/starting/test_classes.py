"""Models whose classes are names and descriptions."""

import json
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

import grod
from grod.data.class_file import read_classes
from grod.errors import InputError
from grod.serving.reloading import ModelFolder
from grod.storage.saved import open_model
from tests import tiny
from tests.review.reviews import reviewing
from tests.serving.fakes import labels, metric, post, serving_folder

TEXTS, LABELS = tiny.texts(20)
CLEAR = ["refund the invoice fee", "courier parcel late", "password reset locked"]


@pytest.fixture
def model(embed):
    return grod.Classifier(embed, verbose=False).fit(classes=tiny.TOPICS)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, backbone):
    path = tmp_path_factory.mktemp("declared") / "model"
    grod.Classifier(backbone("bert"), verbose=False).fit(classes=tiny.TOPICS).save(path)
    return path


def test_descriptions_alone_route_and_reject(model):
    assert model.predict([*CLEAR, "zebra violin comet"]) == [*tiny.TOPICS, None]
    assert model.promised_rate_ is None
    assert model.evaluate(TEXTS, LABELS)["accuracy"] > 0.9
    assert model.decide(CLEAR, explain=True)[0].nearest == []


def test_names_alone_route(embed):
    model = grod.Classifier(embed, verbose=False).fit(classes=["LateParcel", "card_refund"])
    assert model.predict(["late parcel", "refund card"]) == ["LateParcel", "card_refund"]


def test_it_has_no_guarantee_until_enough_rows_are_labelled(embed, capsys):
    model = grod.Classifier(embed).fit(classes=tiny.TOPICS)
    for rows in (slice(0), slice(1), slice(1, 8)):
        if TEXTS[rows]:
            model.update(TEXTS[rows], LABELS[rows])
        said = capsys.readouterr().err
        assert "no guarantee" in said and "Accuracy" not in said
        assert model.predict([*CLEAR, "zebra violin comet"]) == [*tiny.TOPICS, None]
    model.update(TEXTS[8:], LABELS[8:])
    said = capsys.readouterr().err
    assert "no guarantee" not in said and "Accuracy" in said
    assert model.promised_rate_ == 0.05


@pytest.mark.parametrize("target", [{}, {"max_error": 0.1}])
def test_calibrating_replaces_the_provisional_threshold(model, target):
    calibration = model.calibrate(TEXTS, labels=LABELS, **target)._model.calibration
    assert calibration.provisional is None and calibration.rows == len(TEXTS)


def test_a_reject_rate_of_zero_rejects_nothing_and_can_be_undone(model):
    assert model.calibrate(reject_rate=0).predict(["zebra violin comet"]) != [None]
    assert model.calibrate(reject_rate=0.05).predict(["zebra violin comet"]) == [None]


def test_declared_classes_outlast_updates_and_follow_renames(model):
    billing = [text for text, label in zip(TEXTS, LABELS, strict=True) if label == "billing"]
    model.update(billing[:5], ["billing"] * 5).update(billing[:5], [None] * 5)
    assert list(model.classes_) == list(tiny.TOPICS)
    model.update(rename_classes={"login": "C7"}, remove_classes=["billing"])
    expected = {"delivery": tiny.TOPICS["delivery"], "C7": tiny.TOPICS["login"]}
    assert model._model.info.descriptions == expected
    assert model.predict(CLEAR[1:]) == ["delivery", "C7"]


def test_a_name_that_becomes_a_code_stays_as_the_description(embed):
    model = grod.Classifier(embed, verbose=False).fit(classes=["late_parcel", "refund"])
    assert model.update(rename_classes={"late_parcel": "17"}).predict(["late parcel"]) == ["17"]


@pytest.mark.parametrize("rows", [4, 60])
def test_a_described_class_stands_beside_labelled_rows(embed, rows):
    classes = {"BILLING": None, "art": "violin opera poem"}
    model = grod.Classifier(embed, verbose=False).fit(TEXTS[:rows], LABELS[:rows], classes=classes)
    assert list(model.classes_) == ["BILLING", "art", "delivery", "login"]
    assert model.predict(["violin opera poem art", TEXTS[0]]) == ["art", "BILLING"]


@pytest.mark.parametrize("rows", [0, 60])
def test_typos_are_mended_toward_the_descriptions(embed, rows):
    classes = {**tiny.TOPICS, "bedding": "questions about the Snoozella mattress"}
    data = (TEXTS[:rows], LABELS[:rows]) if rows else ()
    model = grod.Classifier(embed, verbose=False).fit(*data, classes=classes)
    assert (
        model.decide(["the snoozela mattress"], explain=True)[0].read_as == "the snoozella mattress"
    )


def test_the_language_is_judged_by_what_the_user_wrote(backbone, monkeypatch):
    from grod.training import defaults, pretrained

    text = replace(defaults.DEFAULTS["text"], backbone=backbone("bert"))
    monkeypatch.setitem(defaults.DEFAULTS, "text", text)
    monkeypatch.setattr(pretrained, "MULTILINGUAL_BACKBONE", backbone("roberta"))
    for names, kind in [(["refund", "parcel"], "bert"), (["Erstattung", "Paket"], "roberta")]:
        model = grod.Classifier(verbose=False).fit(classes=names)
        assert model._model.info.options.backbone == backbone(kind)


def test_numbers_stay_numbers(embed):
    model = grod.Classifier(embed, verbose=False).fit(classes=dict(enumerate(tiny.TOPICS.values())))
    assert model.predict(CLEAR) == [0, 1, 2]


def test_the_command_trains_and_says_that_nothing_is_guaranteed(grod_cli, backbone, tmp_path):
    table, out = tmp_path / "classes.csv", tmp_path / "model"
    pd.DataFrame(tiny.TOPICS.items(), columns=["label", "description"]).to_csv(table, index=False)
    result = grod_cli("train", "--classes", table, "-o", out, "--backbone", backbone("bert"))
    assert result.status == 0 and result.err.count("no guarantee") == 1
    assert "no guarantee" in (out / "README.md").read_text()
    assert open_model(out).info.descriptions == tiny.TOPICS
    data = tiny.write_csv(tmp_path / "data.csv", TEXTS, LABELS)
    report = grod_cli("evaluate", out, data, "--json", "--report", tmp_path / "report.html")
    assert json.loads(report.out)["accuracy"] > 0.5
    assert "no guarantee" in (tmp_path / "report.html").read_text()
    assert grod_cli("discover", out, data).status == 0
    assert "too few rows" in grod_cli("audit", out).err
    few = tiny.write_csv(tmp_path / "few.csv", TEXTS[:5], LABELS[:5])
    assert "still has no guarantee" in grod_cli("calibrate", out, few).out
    assert "no guarantee" not in grod_cli("update", out, data).err
    assert "--classes" in grod_cli("train", "-o", tmp_path / "other").err


def test_it_is_served_with_no_stated_rate_and_no_alarm_about_drift(folder):
    with serving_folder(ModelFolder(folder, partial(open_model, to_serve=True))) as client:
        inputs = [*TEXTS, *tiny.off_topic()]
        assert labels(post(client, *inputs)) == grod.load(folder).predict(inputs)
        drift = client.get("/health").json()["drift"]
        assert drift["unknown_share"] > 0 and not drift["drifting"]
        assert metric(client, "grod_unknown_share") == drift["unknown_share"]
        for name in ("reject_rate", "expected_unknown_share"):
            assert drift[name] is None and metric(client, f"grod_{name}") is None


def test_a_review_gives_it_its_first_labels(folder, tmp_path):
    model = shutil.copytree(folder, tmp_path / "model")
    log = tiny.write_csv(tmp_path / "log.csv", [*TEXTS, *tiny.off_topic(10)])
    with reviewing(model, log, tmp_path / "labels.csv") as tab:
        tab.go("suspects")
        tab.label_sample(3)
        assert "no guarantee" in tab.act("preview")["promise"]
        tab.label_sample(40)
        tab.act("apply")
    assert open_model(model).calibration.provisional is None


@pytest.mark.parametrize("int8", [False, True])
def test_an_export_answers_alike_and_learns(folder, tmp_path, int8):
    model, inputs = grod.load(folder), [*TEXTS, *tiny.off_topic()]
    model.export(tmp_path / "export", int8=int8)
    export = grod.load(tmp_path / "export")
    same = np.equal(np.array(export.predict(inputs)), np.array(model.predict(inputs)))
    assert same.mean() >= (0.9 if int8 else 1)
    assert export._model.calibration.provisional is not None
    export.update(TEXTS[:2], LABELS[:2]).update(TEXTS, LABELS).save(tmp_path / "later")
    assert grod.load(tmp_path / "later").promised_rate_ == 0.05


def test_an_export_without_examples_decides_but_does_not_learn(folder, tmp_path):
    grod.load(folder).export(tmp_path / "export", examples=False)
    export = grod.load(tmp_path / "export")
    assert export.predict(TEXTS) == grod.load(folder).predict(TEXTS)
    with pytest.raises(InputError, match="without its examples"):
        export.update(TEXTS, LABELS)


@pytest.mark.parametrize(
    ("name", "content", "described"),
    [
        ("a.csv", "label,description\nrefund,money back\n\nlate parcel,\n", "money back"),
        ("a.csv", "Description;Intent\nmoney back;refund\n;late parcel\n", "money back"),
        ("a.csv", "id,label\n1,refund\n2,late parcel\n", ""),
        ("a.csv", "refund,money back\nlate parcel,\n", "money back"),
        ("a.csv", "label\nrefund\nlate parcel\n", ""),
        ("a.txt", "refund\nlate parcel\n", ""),
        ("a.json", '["refund", "late parcel"]', ""),
        ("a.jsonl", '{"label": "refund", "description": "x"}\n{"label": "late parcel"}\n', "x"),
    ],
)
def test_class_files_are_read(tmp_path, name, content, described):
    (tmp_path / name).write_text(content)
    assert read_classes(tmp_path / name)[1] == {"refund": described, "late parcel": ""}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("label\nrefund\nlate\nRefund\n", "'Refund' twice, in rows 1 and 3"),
        (
            "label,description\nA1,\nB2,money back\nclass_3,\nclass_4,\n",
            "'A1', 'class_3', 'class_4'",
        ),
        ("label,description\nrefund,\n,money back\n", "row 2 of .*: the label is empty"),
        ("label\nrefund\n(unknown)\n", "Row 2 .* is no class"),
        ("label,description\nrefund,money, back\nlate,\n", "row 1 .* put quotes"),
        ("label\nrefund\n", "at least two classes"),
        ("label,description\n", "lists no class"),
        ("text,label\nwhere is it,late\nmoney back,refund\n", "has 'text', 'label'"),
    ],
)
def test_a_bad_class_file_gets_one_message(embed, tmp_path, content, message):
    (tmp_path / "classes.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        grod.Classifier(embed).fit(classes=tmp_path / "classes.csv")


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({"epochs": 2}, (), "epochs is for fine-tuning"),
        ({"method": "grod"}, (), "is for fine-tuning"),
        ({"score": "knn"}, (TEXTS, LABELS), "only the votes"),
        ({}, (np.eye(4), list("abab")), "work only for text"),
    ],
)
def test_what_names_cannot_do_is_refused(options, data, message):
    with pytest.raises(InputError, match=message):
        grod.Classifier(**options).fit(*data, classes=tiny.TOPICS)
