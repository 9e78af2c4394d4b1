"""`quality="best"`, and classes with few examples."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

import grod
from grod._util.processes import ProcessGroup
from grod.data import examples_from_lists
from grod.encoders import TextEncoder
from grod.encoders.source import Source
from grod.model.class_names import names_as_text
from grod.options import Options
from grod.training import backbones, choosing
from grod.training.defaults import DEFAULTS
from grod.training.gain import Gain
from tests import tiny


@pytest.fixture
def offer(monkeypatch, backbone):
    """Make two tiny backbones the usual and the larger default."""

    def with_larger(larger, usual="bert", modality="text"):
        recipe = replace(DEFAULTS[modality], backbone=backbone(usual))
        monkeypatch.setitem(DEFAULTS, modality, recipe)
        monkeypatch.setitem(backbones.LARGER_BACKBONES, backbone(usual), larger)
        return larger

    return with_larger


def chosen(folder):
    options = json.loads((folder / "grod.json").read_text())["info"]["options"]
    return options["backbone"], options["method"]


def test_best_tells_its_time_first_and_the_model_does_everything(
    offer, backbone, grod_cli, tmp_path
):
    larger, folder = offer(backbone("mpnet")), tmp_path / "model"
    data = tiny.write_csv(tmp_path / "train.csv", *tiny.texts(20))
    said = grod_cli("train", data, "-o", folder, "--quality", "best").err.splitlines()[1:]
    assert re.fullmatch(
        r"--quality best will take about \d+ seconds?, or .* fine-tuning\.", said[0]
    )
    assert "each left out in turn" in said[1] and chosen(folder) == (larger, "frozen")

    model, (texts, labels) = grod.load(folder), tiny.texts(30, seed=1)
    poems = tiny.off_topic(30)
    model.update(poems[:20], ["poem"] * 20).calibrate(texts, labels=labels, max_error=0.1)
    answers = model.predict(texts + poems[20:])
    assert np.mean(np.array(answers) == labels + ["poem"] * 10) > 0.9
    model.export(tmp_path / "export")
    assert grod.load(tmp_path / "export").predict(texts + poems[20:]) == answers


@pytest.mark.parametrize("windows", [1, 3])
def test_the_time_counts_every_window_and_the_pretrained_copy(
    windows, offer, backbone, monkeypatch, caplog
):
    larger = offer(backbone("mpnet"))
    encoder = TextEncoder.load(Source(larger), pooling=None, size=None)
    words = (encoder.max_length - 2) * windows
    vocabulary = sorted({word for text in tiny.texts(20)[0] for word in text.split()})
    vocabulary = [word for word in vocabulary if len(encoder.token_ids(word, False)) == 1]
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(vocabulary, words)) for _ in range(30)]
    monkeypatch.setattr(backbones.Pace, "measure", lambda *_: backbones.Pace(1, 1))
    monkeypatch.setattr(backbones, "duration", lambda seconds: f"{seconds:g} passes")
    monkeypatch.setattr(backbones, "fine_tuning_passes", lambda *_, **__: 1000)
    data = examples_from_lists(texts, ["a", "b"] * 15)
    options = Options(quality="best", train_layers=1, raw_text=True)
    with caplog.at_level("INFO", "grod"):
        backbones.choose_backbone(data, options, ProcessGroup.join("cpu"))
    copy = 1 / len(encoder.blocks)
    frozen, tuned = 30 + 30 * windows, 60 + 1000 + 30 * (windows * (1 + copy) - 1)
    assert f"about {frozen} passes, or {tuned:g} passes if" in caplog.text


def test_a_larger_backbone_that_is_clearly_worse_is_not_chosen(offer, backbone, tmp_path):
    import transformers

    blind = tiny.save_backbone("bert", tmp_path / "blind")
    network = transformers.AutoModel.from_pretrained(blind)
    network.embeddings.word_embeddings.weight.data[:] = 0
    network.save_pretrained(blind)
    offer(str(blind))
    grod.Classifier(quality="best").fit(*tiny.texts(20)).save(tmp_path / "model")
    assert chosen(tmp_path / "model") == (backbone("bert"), "frozen")


def test_best_fine_tunes_mixed_classes_but_not_for_size(offer, backbone, monkeypatch, tmp_path):
    larger, (texts, labels) = offer(backbone("mpnet")), tiny.texts(20)
    monkeypatch.setattr(Gain, "pays", True)
    monkeypatch.setattr(choosing, "MIXED_FINE_TUNING_ROWS", 60)
    for given, method in ((labels, "frozen"), (sorted(labels), "grod")):
        grod.Classifier(quality="best", pooling="mean").fit(texts, given).save(tmp_path / method)
        assert chosen(tmp_path / method) == (larger, method)


def test_best_works_on_images(offer, backbone, tmp_path):
    larger = offer(backbone("dinov2"), "vit", "image")
    grod.Classifier(quality="best").fit(*tiny.images(10)).save(tmp_path / "model")
    assert chosen(tmp_path / "model") == (larger, "frozen")


def test_fast_and_a_named_backbone_never_fetch_the_larger_one(offer, backbone, caplog):
    offer("/no/such/backbone")
    grod.Classifier().fit(*tiny.texts(10))
    grod.Classifier(backbone("bert"), quality="best").fit(*tiny.texts(10))
    assert "keeps the backbone that was named" in caplog.text


def test_another_quality_is_refused():
    with pytest.raises(grod.InputError, match="quality must be fast or best, not 'good'"):
        grod.Classifier(quality="good").fit(*tiny.texts(5))


def test_the_sample_changes_no_embedding_and_no_count(backbone, monkeypatch, caplog, tmp_path):
    texts, labels = tiny.texts(20)
    monkeypatch.setattr(backbones, "TRIAL_ROWS", 15)
    model = grod.Classifier(backbone("bert"), max_length=4).fit(texts, labels)
    assert [x for x in caplog.messages if "truncated" in x] == [
        "60 of 60 texts are longer than the model's max_length and were truncated."
    ]
    nearest = [each.nearest[0] for each in model.decide(texts, explain=True)]
    assert [each["similarity"] for each in nearest] == pytest.approx([1] * 60, abs=1e-5)
    assert np.mean([each["row"] for each in nearest] == np.arange(1, 61)) > 0.7


def test_names_are_read_as_words_and_codes_are_not():
    labels = ["CardArrival", "TOP_UP-failed", "2fa/reset", "退款", "17", "B2", "plan_1", "plan_2"]
    assert names_as_text(labels) == {
        "CardArrival": "card arrival",
        "TOP_UP-failed": "top up failed",
        "2fa/reset": "2fa reset",
        "退款": "退款",
    }


def test_a_small_class_is_known_by_its_name_through_saving_and_renaming(backbone, tmp_path):
    texts, labels = tiny.texts(4)
    names = {"billing": "violin_opera", "delivery": "CometGlacier", "login": "7"}
    model = grod.Classifier(backbone("bert"), verbose=False, reject_rate=0)
    model.fit(texts, [names[label] for label in labels]).save(tmp_path / "model")
    model = grod.load(tmp_path / "model")
    asked = ["violin opera", "comet glacier", "zebra cactus"]
    assert model.predict(asked[:2]) == ["violin_opera", "CometGlacier"]
    assert model.audit()["classes"]["violin_opera"]["rows"] == 4
    model.update(rename_classes={"violin_opera": "zebra cactus"})
    names["billing"] = "zebra cactus"
    fresh = grod.Classifier(backbone("bert"), verbose=False, reject_rate=0)
    fresh.fit(texts, [names[label] for label in labels])
    assert model.predict(asked[2:]) == ["zebra cactus"]
    ours, theirs = ([each.ood_score for each in m.decide(asked)] for m in (model, fresh))
    assert ours == pytest.approx(theirs, abs=1e-3)


def test_a_large_classs_name_is_not_encoded(backbone, monkeypatch):
    seen, prepare = [], TextEncoder.prepare
    monkeypatch.setattr(TextEncoder, "prepare", lambda s, x: seen.extend(x) or prepare(s, x))
    texts, labels = tiny.texts(40)
    grod.Classifier(backbone("bert"), verbose=False).fit([*texts, "poem"], [*labels, "verse"])
    assert "verse" in seen and "billing" not in seen
