"""Tiny models that were saved in each released format, with the answers that they gave."""

import json
import shutil
from pathlib import Path

import pytest

import grod
from grod.storage.manifest import FORMAT_VERSION
from grod.storage.saved import open_model
from tests import tiny

RELEASED = Path(__file__).with_name("released")
SAVED = sorted(path.parent for path in RELEASED.glob("*/*/grod.json"))
FORMAT_1 = RELEASED / "format-1"


def recorded(saved):
    """The inputs, and what the model said of them. An export shares its model's."""
    record = saved.with_name(f"{saved.name.removesuffix('-export')}.json")
    content = json.loads(record.read_text(encoding="utf-8"))
    is_image = saved.name.startswith("image")
    return [FORMAT_1 / x if is_image else x for x in content["inputs"]], content["predictions"]


def check_answers(folder, saved):
    inputs, predictions = recorded(saved)
    found = grod.load(folder).decide(inputs, explain=True)
    # Processors round differently, and these models' scores span from 0.002 to 10,000.
    scores = [expected.pop("ood_score") for expected in predictions]
    span = max(scores) - min(scores)
    assert [each.ood_score for each in found] == pytest.approx(scores, abs=1e-4 * span)
    for each, expected in zip(found, predictions, strict=True):
        assert [entry["row"] for entry in each.nearest] == expected.pop("nearest_rows")
        assert each.labels == expected.pop("labels", None)
        assert {key: getattr(each, key) for key in expected} == pytest.approx(expected, abs=1e-3)


def test_every_format_version_has_saved_models():
    versions = {json.loads((path / "grod.json").read_text())["format_version"] for path in SAVED}
    assert versions == set(range(1, FORMAT_VERSION + 1))


@pytest.mark.parametrize("saved", SAVED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_saved_model_decides_as_it_did_and_still_does_once_saved_again(saved, tmp_path):
    check_answers(saved, saved)
    grod.load(saved).save(tmp_path / "again")
    check_answers(tmp_path / "again", saved)


@pytest.mark.parametrize("name", ["text", "text-fused", "text-kept-head", "image-fused"])
def test_format_1_exports(name, tmp_path):
    grod.load(FORMAT_1 / name).export(tmp_path / "export")
    check_answers(tmp_path / "export", FORMAT_1 / name)


@pytest.mark.parametrize("name", ["text-fused", "text-export"])
def test_format_1_calibrates_and_says_to_train_again_before_an_update(name, grod_cli, tmp_path):
    folder = shutil.copytree(FORMAT_1 / name, tmp_path / "model")
    texts, labels = tiny.texts(20, seed=5)
    data = tiny.write_csv(tmp_path / "fresh.csv", texts, labels)
    refused = grod_cli("update", folder, data)
    assert refused.status == 2
    assert "Train again" in refused.err
    assert grod_cli("calibrate", folder, "--reject-rate", 0.2).status == 0
    assert grod.load(folder).promised_rate_ == 0.2
    assert grod_cli("calibrate", folder, data).status == 0
    assert grod.load(folder).predict(texts).count(None) == 11


def test_format_2_exports_score_embeddings_unless_their_graph_keeps_a_view_to_itself():
    energy, votes = (open_model(RELEASED / f"format-2/text-{x}-export") for x in ("energy", "int8"))
    texts = tiny.texts(2)[0]
    found = energy.detector.decide(energy.embedder.embed(texts))
    assert found.ood_scores == pytest.approx(energy.run(texts).ood_scores)
    with pytest.raises(grod.InputError, match="Export its model again"):
        votes.detector.decide(votes.embedder.embed(texts))


@pytest.mark.parametrize("name", ["text-frozen", "text-tuned"])
def test_format_2_can_be_updated(name):
    poems = [text + " opera" for text in tiny.off_topic(20, seed=7)]
    model = grod.load(RELEASED / "format-2" / name).calibrate(reject_rate=0)
    assert model.update(poems, ["poem"] * 20).predict(poems[:3]) == ["poem"] * 3


@pytest.mark.parametrize("name", ["text-frozen", "text-bounded-export", "text-tagger"])
def test_format_3_can_be_updated(name):
    poems = [text + " opera" for text in tiny.off_topic(20, seed=7)]
    model = grod.load(RELEASED / "format-3" / name).calibrate(reject_rate=0)
    found = model.update(poems, ["poem"] * 20).decide(poems[:3])
    assert [each.label for each in found] == ["poem"] * 3
