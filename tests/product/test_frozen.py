"""The default method, and what it chooses."""

import json

import numpy as np
import pytest
from safetensors.numpy import load_file

import grod
from grod.training import choosing
from tests import tiny


def trained_with(folder):
    manifest = json.loads((folder / "grod.json").read_text())
    return manifest["info"]["options"]["method"], manifest["score"]["name"]


@pytest.mark.parametrize("kind", ["bert", "gpt2", "vit", "swin"])
def test_frozen_changes_no_weight_and_calibrates_on_every_row(backbone, kind, tmp_path, caplog):
    data, strangers = (tiny.texts, tiny.off_topic())
    if kind in ("vit", "swin"):
        data, strangers = tiny.images, tiny.odd_images()
    grod.Classifier(backbone(kind), method="frozen").fit(*data(30)).save(tmp_path / "model")
    assert "90 calibration rows, each scored with itself left out" in caplog.text
    before = load_file(f"{backbone(kind)}/model.safetensors")
    after = load_file(tmp_path / "model/backbone/model.safetensors")
    assert all(np.array_equal(after[name], before[name]) for name in before)
    found = grod.load(tmp_path / "model").evaluate(*data(20, seed=1), ood={"odd": strangers})
    assert found["accuracy"] > 0.9 and found["ood"]["odd"]["auroc"] > 0.8


@pytest.mark.parametrize(
    ("flags", "chosen", "why"),
    [
        ([], ("frozen", "votes"), "--method frozen, because there are only 60 rows"),
        (["--epochs", 1], ("grod", "votes"), "--epochs is a fine-tuning option"),
        (["--method-option", "gamma=0.2"], ("grod", "votes"), "is a fine-tuning option"),
        (["--score", "knn"], ("grod", "knn"), "--score knn reads a trained head"),
        (["--method", "grod-paper", "--epochs", 1], ("grod-paper", "grod-vim"), ""),
    ],
)
def test_auto_says_what_it_chose(grod_cli, backbone, tmp_path, flags, chosen, why):
    data = tiny.write_csv(tmp_path / "train.csv", *tiny.texts(20))
    done = grod_cli("train", data, "-o", tmp_path / "m", "--backbone", backbone("bert"), *flags)
    assert why in done.err and ("Chose" in done.err) == bool(why)
    assert trained_with(tmp_path / "m") == chosen


def test_auto_fine_tunes_only_classes_that_are_mixed(backbone, monkeypatch, caplog):
    texts, labels = tiny.texts(20)
    monkeypatch.setattr(choosing, "MIXED_FINE_TUNING_ROWS", 60)
    grod.Classifier(backbone("bert")).fit(texts, sorted(labels))
    assert "'grod', because the pretrained encoder does not tell these classes apart" in caplog.text
    monkeypatch.setattr(choosing, "TOPICS_FROM", 0.1)
    grod.Classifier(backbone("bert")).fit(texts, labels)
    assert "'frozen', because the pretrained encoder already tells" in caplog.text
    monkeypatch.setattr(choosing, "MULTI_LABEL_FINE_TUNING_ROWS", 60)
    grod.Classifier(backbone("bert"), multi_label=True).fit(texts, [[x] for x in labels])
    assert "'grod', because auto fine-tunes on such data from 60 rows on" in caplog.text


def test_frozen_refuses_a_fine_tuning_option():
    with pytest.raises(grod.InputError, match="takes no epochs"):
        grod.Classifier(method="frozen", epochs=2).fit(*tiny.texts(5))


def test_the_summary_names_weak_classes_and_those_often_rejected(grod_cli, backbone, tmp_path):
    texts, labels = tiny.texts()
    scattered = [f"{word} {word}" for word in tiny.OFF_TOPIC.split()]
    first = tiny.write_csv(tmp_path / "first.csv", texts, ["login", *labels[1:]])
    second = tiny.write_csv(tmp_path / "second.csv", scattered, ["other"] * 8)
    done = grod_cli("train", first, second, "-o", tmp_path / "m", "--backbone", backbone("bert"))
    assert done.out == f"Saved a model of 4 classes to {tmp_path / 'm'}\n"
    assert "on 128 rows, each left out in turn" in done.err
    assert "would often be rejected as unknown, and more examples would help: 'other'" in done.err
    assert "'login' (40 of 41)" in done.err.partition("The weakest classes")[2]
    assert "--max-error" in done.err.splitlines()[-1]
    nearest = grod.load(tmp_path / "m").decide(scattered[2:3], explain=True)[0].nearest[0]
    assert (nearest["source"], nearest["row"]) == (str(second), 3)


@pytest.mark.parametrize("options", [{"method": "frozen"}, {"epochs": 1}])
def test_emoji_that_the_tokenizer_lacks_are_told_apart(backbone, tmp_path, options):
    texts = [a + b for pool in ("😀😁🙂", "😡😠🤬") for a in pool for b in pool]
    model = grod.Classifier(backbone("bert"), reject_rate=0, verbose=False, **options)
    model.fit(texts, ["glad"] * 9 + ["cross"] * 9).save(tmp_path / "model")
    model = grod.load(tmp_path / "model").update(["🚚📦", "📦📦", "🚚🚚"], ["parcel"] * 3)
    assert model.predict(["😁🙂😀", "🤬😡😡", "📦🚚"]) == ["glad", "cross", "parcel"]


@pytest.mark.parametrize("score", ["votes", "fused", "knn"])
def test_a_calibration_row_gets_one_answer_in_any_batch(backbone, score):
    fresh = tiny.texts(7, seed=3)[0][:19]  # The strangest of 19 is the threshold.
    model = grod.Classifier(backbone("bert"), score=score, **tiny.QUICK).fit(*tiny.texts())
    model.calibrate(fresh)
    assert None not in model.predict(fresh) + [model.predict([text])[0] for text in fresh]


@pytest.mark.parametrize("options", [{"method": "frozen"}, {"score": "knn", "epochs": 1}])
def test_repeats_count_in_the_rows_given_to_calibrate(backbone, caplog, options):
    fresh = tiny.texts(10, seed=3)[0]
    model = grod.Classifier(backbone("bert"), **options).fit(*tiny.texts())
    model.calibrate(fresh + [text.upper() for text in fresh[:5]] * 20)
    assert "(130 calibration rows)" in caplog.text


def test_overwriting_a_recalibrated_model_says_that_its_rate_is_lost(grod_cli, backbone, tmp_path):
    data = tiny.write_csv(tmp_path / "train.csv", *tiny.texts(10))
    command = ["train", data, "-o", tmp_path / "m", "--backbone", backbone("bert"), "--overwrite"]
    grod_cli(*command)
    assert "was calibrated with" not in grod_cli(*command).err
    grod_cli("calibrate", tmp_path / "m", "--reject-rate", 0.1)
    assert "was calibrated with --reject-rate 0.1" in grod_cli(*command).err


def test_explanations_show_the_words_that_decided(backbone):
    model = grod.Classifier(backbone("bert"), reject_rate=0, verbose=False).fit(*tiny.texts())
    (decision,) = model.decide(["please help with the invoice"], explain=True)
    assert (decision.label, decision.words[0]["word"]) == ("billing", "invoice")


def test_an_input_between_two_classes_offers_the_other(backbone):
    model = grod.Classifier(backbone("bert"), verbose=False).fit(*tiny.texts())
    pairs = zip(*(tiny.TOPICS[k].split() for k in ("billing", "delivery")), strict=True)
    texts = [" ".join(pair) for pair in pairs] + ["invoice refund fee price card the"]
    decisions = model.decide(texts)
    for each, probabilities in zip(decisions, model.predict_proba(texts), strict=True):
        assert set(each.alternatives) == set(model.classes_[probabilities >= 0.05]) - {
            each.best_guess
        }
    assert any(each.alternatives for each in decisions) and not decisions[-1].alternatives
